# Find the windows of a block that have too few cells, or a NaN that the loop passed over.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.cells cimport ABSENT, UINT8, size_of
from core.job cimport Job, real_taps
from core.missing cimport can_fill, fill_of, nan_in
from core.operations cimport EXTREMUM
from core.windows cimport has_only_full_windows
from stages.missing.loading cimport NANS, PRESENCE
from stages.missing.marking cimport (
    FOUND_NAN, FOUND_STAND_IN, CellTest, flag_other_cells, replace_where, test_for_value,
)
from stages.missing.results cimport Results, flag_gaps

# From stages/missing/parts.pxi: Parts, count_present_cells, drop_weights, found_missing, load, run,
#   start_part
# From stages/missing/stage.pxi: Stage, entry_type


cdef void find_any(Stage* stage, int loading, char* flags, char* entries) noexcept nogil:
    """Flags each window that has a cell of this kind. `entries`, unless NULL, names the first."""
    cdef Job* part = start_part(&stage.parts, EXTREMUM, flags, UINT8)
    part.options.extremum.minimum = False
    drop_weights(part)
    if entries != NULL:
        part.mask_type, stage.parts.arrays.mask = entry_type(stage.job), entries
    load(&stage.parts, loading, 0)
    run(&stage.parts)


cdef const double* counts_of(Stage* stage) noexcept nogil:
    if not stage.counted:
        count_present_cells(&stage.parts, stage.counts, False)
    stage.counted = True
    return stage.counts


cdef bint may_have_gaps(const Stage* stage) noexcept nogil:
    cdef const Job* part = &stage.parts.part.job
    cdef int64_t least = stage.job.missing.min_count
    if found_missing(&stage.parts):
        return least > 0
    return least > 1 and not (has_only_full_windows(part) and real_taps(part) >= least)


cdef void find_gaps_by_count(Stage* stage) noexcept nogil:
    cdef int64_t least = stage.job.missing.min_count
    stage.results.has_gaps = may_have_gaps(stage)
    if not stage.results.has_gaps:
        return
    if least == 1 and not stage.counted:  # a maximum of bytes is quicker than their sum
        find_any(stage, PRESENCE, stage.results.enough, NULL)
    else:
        flag_gaps(&stage.results, counts_of(stage), least)


cdef void find_gaps_by_value(Stage* stage, CellTest marker, bint only_gaps_have_it) noexcept nogil:
    """For a loop that gave each gap a known value. Cells are counted only if that is ambiguous."""
    cdef Results* results = &stage.results
    if may_have_gaps(stage):
        results.has_gaps = flag_other_cells(results.enough, results.values, results.count, marker)
    if results.has_gaps and not only_gaps_have_it:
        find_gaps_by_count(stage)


cdef void find_gaps_by_stand_in(Stage* stage, int64_t stand_in) noexcept nogil:
    """For a loop that gives the stand-in for a window that has nothing else."""
    cdef const Job* job = stage.job
    cdef bint unique = not stage.parts.loader.found & FOUND_STAND_IN
    cdef bint is_fill = can_fill(job) and stand_in == fill_of(job)
    if job.missing.min_count > 1:
        find_gaps_by_count(stage)
    elif not (unique and is_fill and job.mask_type == job.gaps_type == ABSENT):
        find_gaps_by_value(stage, test_for_value(stand_in, job.target_type), unique)


cdef void take_other_entries(Stage* stage, bint flagged) noexcept nogil:
    """Changes the mask entry of each output whose scratch flag is `flagged`."""
    cdef int64_t at, size = size_of(entry_type(stage.job))
    for at in range(stage.results.count):
        if stage.results.flags[at] == flagged:
            memcpy(stage.entries + at * size, stage.other_entries + at * size, size)


cdef void spread_nan(Stage* stage) noexcept nogil:
    """Makes NaN of each window that holds one, for the loops in which a NaN does not spread."""
    cdef Results* results = &stage.results
    if not stage.parts.loader.found & FOUND_NAN:
        return
    find_any(stage, NANS, results.flags, NULL if stage.entries == NULL else stage.other_entries)
    replace_where(
        results.values, results.value_type, results.flags, True, results.count,
        nan_in(stage.job, results.value_type),
    )
    if stage.entries != NULL:
        take_other_entries(stage, True)
