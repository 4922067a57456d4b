# What a thread keeps while it pools one block of a forward job, and the buffers for that block.

from libc.stdint cimport int32_t, int64_t, uintptr_t

from core.cells cimport ABSENT, FLOAT64, INT64, size_of
from core.edges cimport has_edges, needs_full_windows
from core.job cimport MASK, TARGET, Job, needs_128_bits, weighs_area, weighs_taps, window_weight
from core.missing cimport may_miss_cells, needs_missing_stage, rounds_floats, skips_cells
from core.operands cimport Operands
from core.operations cimport OPERATIONS, SORTS_LAST, SPARE_VALUE, Operation
from core.tiles cimport Tile, allocate_from, cells_in
from stages.missing.results cimport Results, place_in_result

# From stages/missing/parts.pxi: Parts, allocate_cell_buffers
# From stages/missing/totals.pxi: type_of_totals

cdef struct Stage:
    const Job* job  # with its real axes
    const Operands* operands  # NULL while the stage is only being planned
    Parts parts
    Results results
    # The rest have an entry for each output of the block, if the job needs them.
    double* counts
    bint counted  # `counts` are this block's
    double* spare
    char* entries  # of the mask
    char* other_entries
    # A quantile lies at `fractions` of the way from the `lower` cells to the `upper` ones.
    int32_t* ranks
    double* fractions
    char* lower
    char* upper


cdef inline bint names_padded_cells(const Job* job) noexcept nogil:
    """Whether a part's mask has indices in the padded plane, which must be translated."""
    if job.mask_type == ABSENT or job.compact_mask:
        return False
    return has_edges(job) or (job.missing.misses_padding and needs_full_windows(job))


cdef inline int entry_type(const Job* job) noexcept nogil:
    return INT64 if names_padded_cells(job) else job.mask_type


cdef inline bint pools_by_totals(const Job* job) noexcept nogil:
    """Whether this is a sum or a mean whose loop cannot count its cells."""
    if needs_128_bits(job) or weighs_taps(job) or job.weights_type != ABSENT:
        return True
    if job.missing.misses_padding and job.options.average.count_padding:
        return True
    return weighs_area(job) and (may_miss_cells(job) or skips_cells(job))


cdef int value_type_of(const Job* padded) noexcept nogil:
    """The type in which the values are computed, before the last step."""
    if needs_missing_stage(padded) and pools_by_totals(padded):
        return type_of_totals(padded, window_weight(padded))
    return FLOAT64 if rounds_floats(padded) else padded.target_type


cdef void allocate_mask_buffers(Stage* stage, uintptr_t* scratch) noexcept nogil:
    cdef int64_t size = stage.results.count * size_of(entry_type(stage.job))
    stage.entries = place_in_result(stage.job, stage.operands, MASK, &stage.parts.block.outputs)
    if stage.entries == NULL or names_padded_cells(stage.job):
        stage.entries = <char*>allocate_from(scratch, size)
    stage.other_entries = <char*>allocate_from(scratch, size)


cdef void allocate_quantile_buffers(Stage* stage, uintptr_t* scratch) noexcept nogil:
    cdef int64_t count = stage.results.count
    stage.ranks = <int32_t*>allocate_from(scratch, count * sizeof(int32_t))
    stage.fractions = <double*>allocate_from(scratch, count * sizeof(double))
    stage.lower = <char*>allocate_from(scratch, count * size_of(stage.job.cell_type))
    stage.upper = <char*>allocate_from(scratch, count * size_of(stage.job.cell_type))


cdef uintptr_t allocate_buffers(Stage* stage, uintptr_t scratch) noexcept nogil:
    """Allocates the buffers of the current block from `scratch`, and gives where they end."""
    cdef const Job* job = &stage.parts.padded
    cdef const Operation* row = &OPERATIONS[job.operation]
    cdef Results* results = &stage.results
    cdef const Tile* outputs = &stage.parts.block.outputs
    cdef int64_t count = cells_in(outputs), cell_size = size_of(job.cell_type)
    cdef bint has_missing = needs_missing_stage(job)
    if has_missing and row.stand_in == SPARE_VALUE and not row.sorts:
        cell_size = size_of(FLOAT64)  # the cells may have to be widened
    allocate_cell_buffers(&stage.parts, &scratch, cell_size)
    results.count, results.value_type = count, value_type_of(job)
    results.finished = place_in_result(stage.job, stage.operands, TARGET, outputs)
    if results.finished == NULL:
        results.finished = <char*>allocate_from(&scratch, count * size_of(job.target_type))
    results.values = results.finished
    if results.value_type != job.target_type:
        results.values = <char*>allocate_from(&scratch, count * size_of(results.value_type))
    stage.entries = NULL
    if job.mask_type != ABSENT:
        allocate_mask_buffers(stage, &scratch)
    if not has_missing:
        return scratch
    results.enough = <char*>allocate_from(&scratch, count)
    results.flags = <char*>allocate_from(&scratch, count)
    if job.missing.min_count > 1 or row.stand_in == SORTS_LAST or pools_by_totals(job):
        stage.counts = <double*>allocate_from(&scratch, count * sizeof(double))
    if pools_by_totals(job):
        stage.spare = <double*>allocate_from(&scratch, count * sizeof(double))
    if row.stand_in == SORTS_LAST:
        allocate_quantile_buffers(stage, &scratch)
    return scratch
