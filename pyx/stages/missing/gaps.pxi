# The windows of a block that have too few cells or a NaN, and what their results become.

from libc.stdint cimport int64_t
from libc.string cimport memchr, memcpy

from core.cells cimport ABSENT, FLOAT64, INT64, UINT8, is_floating, size_of
from core.job cimport EQUALS_FILL, IS_NAN, NO_FAULT, Job, real_taps
from core.missing cimport bits_of, fill_of, nan_of, next_after, refuses_avoided
from core.operations cimport COUNT, EXTREMUM, MODE, SUM
from core.windows cimport has_only_full_windows
from stages.boxes cimport convert
from stages.missing.loading cimport NANS, PRESENCE
from stages.missing.marking cimport (
    FLAG_PRESENT, FOUND_MISSING, FOUND_NAN, FOUND_STAND_IN, REPLACE, Screen, flag_enough,
    replace_where, screen_cells, screen_of_nan, screen_of_value,
)

# From stages/missing/parts.pxi: Stage, entry_type, load, run, start_part


cdef void find_any(Stage* stage, int loading, char* flags, char* entries) noexcept nogil:
    """Whether each window has a cell of that kind, and which is the first."""
    start_part(stage, EXTREMUM, flags, UINT8, entries).options.minimum = False
    load(stage, loading, 0)
    run(stage)


cdef void count_cells(Stage* stage, char* counts, int type) noexcept nogil:
    start_part(stage, SUM, counts, type, NULL)
    load(stage, PRESENCE, 0)
    run(stage)


cdef const int64_t* counts_of(Stage* stage) noexcept nogil:
    if not stage.counted:
        count_cells(stage, <char*>stage.counts, INT64)
    stage.counted = True
    return stage.counts


cdef void find_gaps(Stage* stage) noexcept nogil:
    cdef int64_t least = stage.job.options.missing.min_count
    cdef char* enough = stage.enough
    stage.has_gaps = least > 0 and stage.loader.found & FOUND_MISSING != 0
    if least > 1 and not (has_only_full_windows(&stage.part) and real_taps(&stage.part) >= least):
        stage.has_gaps = True
    if stage.has_gaps and least == 1 and not stage.counted:
        find_any(stage, PRESENCE, enough, NULL)
    elif stage.has_gaps:
        stage.has_gaps = flag_enough(enough, counts_of(stage), stage.outputs, least)


cdef void take_rivals(Stage* stage, bint flagged) noexcept nogil:
    cdef int64_t at, size = size_of(entry_type(stage.job))
    for at in range(stage.outputs):
        if stage.chosen[at] == flagged:
            memcpy(stage.entries + at * size, stage.rivals + at * size, size)


cdef void spread_nan(Stage* stage) noexcept nogil:
    """For the operations that passed over the NaNs that are not missing."""
    if not stage.loader.found & FOUND_NAN:
        return
    find_any(stage, NANS, stage.chosen, NULL if stage.entries == NULL else stage.rivals)
    replace_where(
        stage.values, stage.job.target_type, stage.chosen, True, stage.outputs, nan_of(stage.job)
    )
    if stage.entries != NULL:
        take_rivals(stage, True)


cdef int flag_other_values(Stage* stage, int64_t value) noexcept nogil:
    cdef Screen test = screen_of_value(value, stage.job.target_type)
    return screen_cells(stage.chosen, stage.values, NULL, stage.outputs, &test, 0, FLAG_PRESENT)


cdef void replace_value(Stage* stage, int64_t value, int64_t replacement) noexcept nogil:
    cdef Screen test = screen_of_value(value, stage.job.target_type)
    screen_cells(stage.values, stage.values, NULL, stage.outputs, &test, replacement, REPLACE)


cdef void find_gaps_by_value(Stage* stage, int64_t stand_in) noexcept nogil:
    """For an operation that gives the stand-in only if a window has no other value."""
    cdef const Job* job = stage.job
    cdef bint ambiguous = stage.loader.found & FOUND_STAND_IN != 0
    if job.options.missing.min_count > 1:
        find_gaps(stage)
    elif job.mask_type == job.gaps_type == ABSENT and not ambiguous:
        if stage.loader.found & FOUND_MISSING and fill_of(job) != stand_in:
            replace_value(stage, stand_in, fill_of(job))
    elif stage.loader.found & FOUND_MISSING and flag_other_values(stage, stand_in) & FOUND_MISSING:
        stage.has_gaps = True
        stage.enough, stage.chosen = stage.chosen, stage.enough
        if ambiguous:
            find_gaps(stage)


cdef void refuse_first(Stage* stage, const char* accepted, int cause) noexcept nogil:
    """Makes the first output that is not flagged in `accepted` the block's fault."""
    cdef const char* first = <const char*>memchr(accepted, 0, stage.outputs)
    if first != NULL and stage.fault == NO_FAULT:
        stage.fault, stage.cause = first - accepted, cause


cdef void mark_gaps(Stage* stage, const Job* job, char* values) noexcept nogil:
    """Puts the job's fill in the gaps, after keeping the other values from looking like gaps."""
    cdef int type = job.target_type
    cdef int64_t avoided = job.options.missing.avoided, count = stage.outputs
    cdef Screen test = screen_of_value(avoided, type)
    if refuses_avoided(job):
        screen_cells(stage.chosen, values, NULL, count, &test, 0, FLAG_PRESENT)
        if stage.has_gaps:
            replace_where(stage.chosen, UINT8, stage.enough, False, count, 1)
        refuse_first(stage, stage.chosen, EQUALS_FILL)
    elif job.options.missing.avoids:
        screen_cells(values, values, NULL, count, &test, next_after(avoided, type), REPLACE)
    if stage.has_gaps:
        replace_where(values, type, stage.enough, False, count, fill_of(job))


cdef void round_values(Stage* stage) noexcept nogil:
    """Rounds the float64 values to the integer results, in which a NaN becomes a gap.

    A sum must be exact or fail, so it keeps the gaps that it has, where cells are too few.
    """
    cdef const Job* job = stage.given
    cdef Screen test = screen_of_nan(FLOAT64)
    cdef int64_t at, count = stage.outputs
    cdef int type = job.target_type
    if job.operation != SUM:
        stage.has_gaps = FOUND_MISSING & screen_cells(
            stage.enough, stage.values, NULL, count, &test, 0, FLAG_PRESENT
        )
    if stage.has_gaps and not job.options.missing.has_fill:
        refuse_first(stage, stage.enough, IS_NAN)
        return
    if stage.has_gaps:
        replace_where(stage.values, FLOAT64, stage.enough, False, count, 0)
    if convert(stage.results, type, stage.values, FLOAT64, count) and job.operation == SUM:
        for at in range(count):
            if convert(stage.results, type, stage.values + at * sizeof(double), FLOAT64, 1):
                stage.fault = at
                return
    mark_gaps(stage, job, stage.results)


cdef void finish_values(Stage* stage) noexcept nogil:
    cdef const Job* job = stage.job
    cdef int type
    if stage.filled and job.gaps_type == ABSENT and not stage.loader.found & FOUND_NAN:
        return
    if job.operation not in (EXTREMUM, MODE, COUNT):
        find_gaps(stage)
    if job.operation != COUNT and (job.operation != EXTREMUM or job.options.missing.has_nat):
        spread_nan(stage)
    mark_gaps(stage, job, stage.values)
    if stage.has_gaps and stage.entries != NULL:
        type = entry_type(job)
        replace_where(
            stage.entries, type, stage.enough, False, stage.outputs,
            bits_of(-1, type) if is_floating(type) else -1,
        )
