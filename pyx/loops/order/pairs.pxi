# Modes of small windows, by comparing each tap with the earlier ones, across the lanes.
#
# That gives each cell's count so far. It needs no table and no branch, and a 2x2 window takes six
# comparisons, so the loop runs at the speed of memory.

from libc.stdint cimport int64_t, uintptr_t

from core.job cimport Job, input_pixels, real_taps
from core.operands cimport Operands
from core.schedule cimport Schedule, Task
from core.tiles cimport allocate_from
from loops.order.keys cimport Keying, keying_for, keys_of, nodata_key
from platform.interrupt cimport count_work
from simd.vector cimport (
    LANES, LANE_BYTES, i_all, i_and, i_below, i_equal, i_not, i_or, i_subtract, integer_t,
    v_load_lanes, v_select, v_store_lanes, vec,
)

# From loops/order/phases.pxi: Phases, allocate_phases, allocate_places, list_tap_offsets,
#   pack_results, phases_of, split_phases

cdef struct Pairs:
    Phases phases
    int64_t* offsets  # of the taps
    vec* window  # the keys of a vector of windows, and then their presence flags
    integer_t* keys
    integer_t* flags  # for each cell; all bits are set if it is present
    integer_t* present  # those flags, split into phases
    integer_t* results


cdef uintptr_t allocate_pairs(const Job* job, Pairs* loop, uintptr_t scratch) noexcept nogil:
    loop.phases = phases_of(job)
    loop.offsets = <int64_t*>allocate_from(&scratch, real_taps(job) * sizeof(int64_t))
    loop.window = <vec*>allocate_from(&scratch, 2 * real_taps(job) * sizeof(vec))
    loop.keys = allocate_phases(&loop.phases, &scratch)
    loop.results = allocate_places(&loop.phases, &scratch)
    if job.has_presence:
        loop.flags = <integer_t*>allocate_from(
            &scratch, job.outer * input_pixels(job) * job.inner * LANE_BYTES
        )
        loop.present = allocate_phases(&loop.phases, &scratch)
    return scratch


cdef inline void compare_pairs(
    const Job* job, const Pairs* loop, vec* keys, int taps, bint has_presence
) noexcept nogil:
    """Writes the mode of every window to loop.results.

    `keys` is scratch memory for the taps, and for their flags if `has_presence`.
    """
    cdef vec prefers_smaller = i_all(0 if job.options.mode.first_tie else -1)
    cdef vec nodata = i_all(nodata_key(job)), skips = i_all(-1 if job.missing.has_nodata else 0)
    cdef vec key, count, best, most, wins, same
    cdef Keying keying = keying_for(job)
    cdef vec* present = keys + taps
    cdef int64_t place = 0, work = 0, places = loop.phases.places
    cdef int tap, earlier
    while place < places:
        best, most = nodata, i_all(0)
        for tap in range(taps):
            keys[tap] = key = v_load_lanes(loop.keys + place + loop.offsets[tap])
            count = i_all(1)
            for earlier in range(tap):
                same = i_equal(key, keys[earlier])
                count = i_subtract(count, i_and(same, present[earlier]) if has_presence else same)
            if has_presence:
                present[tap] = v_load_lanes(loop.present + place + loop.offsets[tap])
                count = i_and(count, present[tap])
            count = i_and(count, i_not(i_and(i_equal(key, nodata), skips)))
            wins = i_and(i_and(i_equal(most, count), i_below(key, best)), prefers_smaller)
            wins = i_or(wins, i_below(most, count))
            best, most = v_select(wins, key, best), v_select(wins, count, most)
        v_store_lanes(loop.results + place, keys_of(keying, best))
        place += LANES
        count_work(&work, taps * taps)


cdef void run_pairs(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef int64_t at, taps = real_taps(job)
    cdef vec few[4]
    cdef Pairs loop
    allocate_pairs(job, &loop, <uintptr_t>task.scratch)
    list_tap_offsets(job, &loop.phases, loop.offsets)
    split_phases(job, &loop.phases, loop.keys, <const integer_t*>operands.source, keying_for(job))
    if job.has_presence:
        for at in range(job.outer * input_pixels(job) * job.inner):
            loop.flags[at] = -operands.presence[at]
        split_phases(job, &loop.phases, loop.present, loop.flags, Keying(0, 0))
        compare_pairs(job, &loop, loop.window, taps, True)
    elif taps == 4:
        compare_pairs(job, &loop, few, 4, False)
    elif taps == 8:
        compare_pairs(job, &loop, loop.window, 8, False)
    else:
        compare_pairs(job, &loop, loop.window, taps, False)
    pack_results(job, &loop.phases, operands.target, loop.results)


cdef int64_t plan_pairs "pp_plan_pairs"(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Pairs loop
    schedule.run = run_pairs
    schedule.scratch_bytes = allocate_pairs(job, &loop, 0)
    return 0
