# A block of stages/missing/forward.pyx: its scratch, and the jobs that run on it.

from libc.stdint cimport int32_t, int64_t, uintptr_t

from core.cells cimport ABSENT, BOOL, FLOAT64, INT64, is_floating, size_of
from core.edges cimport has_edges, needs_full_windows
from core.job cimport (
    MASK, NO_MEMORY, TARGET, Buffers, Job, Task, needs_128_bits, prepare_part, run_part,
)
from core.missing cimport needs_screening, rounds_floats
from core.operations cimport AVERAGE, QUANTILE, SUM, VARIANCE
from core.tiles cimport carve, cells_in
from stages.block cimport Block, narrow_job
from stages.boxes cimport Operand, corner_of, lies_dense, operand_of
from stages.missing.loading cimport (
    NANS, PRESENCE, Loader, drop_missing, loaded_type, offer_cells, pad_job,
)

cdef enum:
    MOST_LOADED_CELLS = 256 * 1024  # beyond which they are made on demand
    # Blocks that only have edges are mostly read where they lie, and need not fit the first cache.
    EDGE_BLOCK_BYTES = 768 * 1024

cdef struct Stage:
    const Job* given
    const Job* job  # `given`, or `in_floats` if its results must be rounded to integers
    const Buffers* buffers
    Job in_floats  # the given job with a float64 target, whose gaps are NaN
    Job padded, part, waiting  # the last while other parts run
    Loader loader
    Block block
    Task deeper
    Buffers arrays  # of the part
    int64_t outputs, fault
    int cause  # of a fault that is a position
    bint dry  # it only prepares the main part
    bint counted  # `counts` are this block's
    bint filled  # the part has put in `fill` and avoided nodata
    bint has_gaps  # some of `enough` may be false
    # In scratch, for each cell. They are NULL if cells are made on demand.
    char* cells
    char* flags
    # For each output. The first three are in the results, if those have room for them.
    char* results  # of the given job
    char* values  # of `job`
    char* entries
    char* rivals  # other entries
    char* enough
    char* chosen  # flags for any purpose
    int64_t* counts
    char* pairs  # of 64 bits: wide sums, or the lower and then the upper cells of quantiles
    int32_t* ranks
    double* fractions


cdef inline bint names_padded_cells(const Job* job) noexcept nogil:
    return job.mask_type != ABSENT and has_edges(job) and not job.options.compact_mask


cdef inline int entry_type(const Job* job) noexcept nogil:
    return INT64 if names_padded_cells(job) else job.mask_type


cdef inline bint adds_wide(const Job* job) noexcept nogil:
    return job.operation in (AVERAGE, SUM) and needs_128_bits(job)


cdef char* place_of(const Stage* stage, int role) noexcept nogil:
    """Where the block's part of a result lies, if it is dense there."""
    cdef Operand operand = operand_of(stage.given, stage.buffers, role)
    if operand.type == ABSENT or not lies_dense(&operand, &stage.block.outputs):
        return NULL
    if stage.dry:
        return <char*>stage  # any place will do
    return corner_of(&operand, &stage.block.outputs)


cdef uintptr_t carve_rooms(Stage* stage, uintptr_t scratch) noexcept nogil:
    cdef const Job* job = &stage.padded
    cdef int64_t cells = cells_in(&stage.block.cells), outputs = stage.outputs
    cdef int64_t screened = outputs * needs_screening(job), size = size_of(job.cell_type)
    cdef int64_t ranked = outputs * (job.operation == QUANTILE)
    cdef bint loads = cells <= MOST_LOADED_CELLS or needs_full_windows(job)
    if screened and job.operation in (AVERAGE, SUM, VARIANCE) and not is_floating(job.cell_type):
        size = 8
    stage.cells = stage.flags = NULL
    if loads:
        stage.cells = <char*>carve(&scratch, cells * size)
        stage.flags = <char*>carve(&scratch, cells if screened else 0)
    stage.results, stage.entries = place_of(stage, TARGET), place_of(stage, MASK)
    if stage.results == NULL:
        stage.results = <char*>carve(&scratch, outputs * size_of(stage.given.target_type))
    stage.values = stage.results
    if rounds_floats(stage.given):
        stage.values = <char*>carve(&scratch, outputs * sizeof(double))
    if job.mask_type != ABSENT and (stage.entries == NULL or names_padded_cells(stage.job)):
        stage.entries = <char*>carve(&scratch, outputs * 8)
    stage.rivals = <char*>carve(&scratch, outputs * 8 * (job.mask_type != ABSENT))
    stage.enough = <char*>carve(&scratch, outputs * needs_screening(stage.given))
    stage.chosen = <char*>carve(&scratch, outputs * needs_screening(stage.given))
    cdef bint counts = job.options.missing.min_count > 1 or adds_wide(job) or ranked
    stage.counts = <int64_t*>carve(&scratch, screened * counts * sizeof(int64_t))
    stage.pairs = <char*>carve(&scratch, 16 * screened if adds_wide(job) else 2 * size * ranked)
    stage.ranks = <int32_t*>carve(&scratch, ranked * sizeof(int32_t))
    stage.fractions = <double*>carve(&scratch, ranked * sizeof(double))
    return scratch


cdef void start_stage(Stage* stage, const Job* given) noexcept nogil:
    cdef Job* in_floats = &stage.in_floats
    stage.given = stage.job = given
    if rounds_floats(given):
        in_floats[0] = given[0]
        in_floats.target_type = FLOAT64
        # Only a sum needs to tell its gaps from other NaNs: see round_values in gaps.pxi.
        in_floats.gaps_type = BOOL if given.operation == SUM else ABSENT
        in_floats.options.missing.has_fill = in_floats.options.missing.avoids = False
        stage.job = in_floats
    pad_job(&stage.padded, stage.job)


cdef Job* start_part(
    Stage* stage, int operation, char* target, int target_type, char* entries
) noexcept nogil:
    """A job on the block that knows of no missing cells."""
    cdef Job* part = &stage.part
    narrow_job(part, &stage.padded, &stage.block)
    drop_missing(part)
    part.operation, part.target_type = operation, target_type
    part.mask_type = ABSENT if entries == NULL else entry_type(stage.job)
    if operation == SUM:
        part.options.divisor = 1
    stage.arrays.target, stage.arrays.mask = target, entries
    return part


cdef void load(Stage* stage, int loading, int64_t stand_in) noexcept nogil:
    """Gives the part its source."""
    stage.loader.loading, stage.loader.stand_in = loading, stand_in
    if stage.dry:
        stage.part.source_type = stage.part.cell_type = loaded_type(loading, stage.job.cell_type)
        return
    stage.arrays.source = offer_cells(
        &stage.loader, &stage.block.cells, &stage.part,
        stage.flags if loading in (PRESENCE, NANS) else stage.cells,
    )


cdef void run(Stage* stage) noexcept nogil:
    if stage.fault == NO_MEMORY:
        return
    if not prepare_part(&stage.part):
        stage.fault = NO_MEMORY
    elif not stage.dry and not run_part(&stage.part, &stage.arrays, &stage.deeper, False):
        stage.fault = NO_MEMORY
