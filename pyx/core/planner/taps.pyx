"""Build the tables of core/taps.pxd. Each lies in one allocation."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t
from libc.stdlib cimport calloc, free

from core.taps cimport Footprint, RunLength, TapRun, TapWeights
from core.tiles cimport allocate_from

# The list of run lengths, while it grows. The last two have an entry for each possible length.
cdef struct Lengths:
    RunLength* entries
    int count
    int32_t* numbers  # 1 more than the length's index in the list, or 0 if it is not listed
    int32_t* depths


cdef void describe_weights(TapWeights* weights, const double* values, int64_t count) noexcept nogil:
    cdef double lost = 0, total
    cdef int64_t tap
    weights.values, weights.smallest = values, INFINITY
    for tap in range(count):
        total = weights.total + (values[tap] - lost)  # Kahan's summation
        lost, weights.total = (total - weights.total) - (values[tap] - lost), total
        weights.magnitude += fabs(values[tap])
        weights.has_negative = weights.has_negative or values[tap] < 0
        if values[tap] == 0:
            weights.has_zero = True
        else:
            weights.smallest = min(weights.smallest, fabs(values[tap]))


cdef public TapWeights* pp_new_tap_weights(const double* values, int64_t count) noexcept nogil:
    cdef size_t size = 2 * (sizeof(TapWeights) + count * sizeof(double))
    cdef TapWeights* weights = <TapWeights*>calloc(1, size)
    if weights == NULL:
        return NULL
    cdef double* copies = <double*>(weights + 2)
    cdef int64_t tap
    for tap in range(count):
        copies[tap], copies[count + tap] = values[tap], values[tap] != 0
    describe_weights(&weights[0], copies, count)
    describe_weights(&weights[1], copies + count, count)
    weights[0].support = weights[1].support = &weights[1]
    return weights


cdef int64_t count_runs(const uint8_t* flags, const int64_t* shape, int axis) noexcept nogil:
    """Counts the true entries that have no true entry just before them along an axis."""
    cdef int64_t step = 1, runs = 0, line, tap, at
    cdef const uint8_t* entries
    cdef int later
    for later in range(axis + 1, 3):
        step *= shape[later]
    for line in range(shape[0] * shape[1] * shape[2] // (shape[axis] * step)):
        for tap in range(shape[axis]):
            entries = flags + (line * shape[axis] + tap) * step
            for at in range(step):
                if entries[at] and not (tap and entries[at - step]):
                    runs += 1
    return runs


cdef void list_length(Lengths* lengths, int32_t taps) noexcept nogil:
    """Lists a length as the sum of two listed ones, which are made by as few sums as can be.

    If no two add up to it, the ones that are needed are listed first.
    """
    cdef int32_t first, depth, best = 0, least_depth = 0, longest = 1
    cdef int number
    if lengths.numbers[taps]:
        return
    for number in range(lengths.count):
        first = lengths.entries[number].taps
        if first >= taps:
            continue
        longest = max(longest, first)
        if lengths.numbers[taps - first]:
            depth = max(lengths.depths[first], lengths.depths[taps - first])
            if not best or depth < least_depth:
                best, least_depth = first, depth
    # Making each length from the one before would give deep sums, which round badly.
    if not best or taps >> (least_depth // 2) == 0:
        best = longest if not best and 2 * longest > taps else taps // 2
        list_length(lengths, min(best, taps - best))
        list_length(lengths, max(best, taps - best))
    lengths.depths[taps] = max(lengths.depths[best], lengths.depths[taps - best]) + 1
    lengths.entries[lengths.count] = RunLength(
        taps, lengths.numbers[best] - 1, lengths.numbers[taps - best] - 1
    )
    lengths.count += 1
    lengths.numbers[taps] = lengths.count


cdef void list_runs(Footprint* footprint) noexcept nogil:
    """Writes the runs, each with its number of taps in place of its `length`."""
    cdef int64_t width = footprint.shape[2], row, tap, count = 0
    cdef TapRun* runs = <TapRun*>footprint.runs
    cdef int64_t* row_starts = <int64_t*>footprint.row_starts
    cdef const uint8_t* flags
    for row in range(footprint.shape[0] * footprint.shape[1]):
        flags = footprint.flags + row * width
        for tap in range(width):
            if flags[tap] and not (tap and flags[tap - 1]):
                runs[count].first_tap = tap
                count += 1
            if flags[tap]:
                runs[count - 1].length += 1
                footprint.taps += 1
        row_starts[row + 1] = count


cdef bint list_lengths(Footprint* footprint) noexcept nogil:
    """Lists the runs' lengths from the shortest, and makes each run name its own.

    Gives False if memory ran out.
    """
    cdef int64_t slots = footprint.shape[2] + 1, run, taps
    cdef TapRun* runs = <TapRun*>footprint.runs
    cdef int32_t* wanted = <int32_t*>calloc(3 * slots, sizeof(int32_t))
    if wanted == NULL:
        return False
    cdef Lengths lengths = Lengths(
        <RunLength*>footprint.lengths, 1, wanted + slots, wanted + 2 * slots
    )
    lengths.entries[0].taps = lengths.numbers[1] = 1
    for run in range(footprint.runs_along[2]):
        wanted[runs[run].length] = True
    for taps in range(slots):
        if wanted[taps]:
            list_length(&lengths, taps)
            footprint.depth = max(footprint.depth, lengths.depths[taps])
    for run in range(footprint.runs_along[2]):
        runs[run].length = lengths.numbers[runs[run].length] - 1
    footprint.length_count = lengths.count
    free(wanted)
    return True


cdef uintptr_t place_tables(Footprint* footprint, uintptr_t memory) noexcept nogil:
    """Places the arrays of a footprint that has its shape and its counts of runs."""
    cdef int64_t rows = footprint.shape[0] * footprint.shape[1], width = footprint.shape[2]
    footprint.flags = <uint8_t*>allocate_from(&memory, rows * width)
    footprint.runs = <TapRun*>allocate_from(&memory, footprint.runs_along[2] * sizeof(TapRun))
    footprint.row_starts = <int64_t*>allocate_from(&memory, (rows + 1) * sizeof(int64_t))
    footprint.lengths = <RunLength*>allocate_from(&memory, width * sizeof(RunLength))
    return memory


cdef public Footprint* pp_new_footprint(const uint8_t* flags, const int64_t* shape) noexcept nogil:
    """The allocation starts with the footprint and its mirror image."""
    cdef int64_t at, entries = shape[0] * shape[1] * shape[2]
    cdef Footprint outline
    cdef int axis, side
    outline.taps = outline.depth = 0
    for axis in range(3):
        outline.shape[axis], outline.runs_along[axis] = shape[axis], count_runs(flags, shape, axis)
    cdef Footprint* pair = <Footprint*>calloc(2, sizeof(Footprint) + place_tables(&outline, 0))
    if pair == NULL:
        return NULL
    cdef uintptr_t memory = <uintptr_t>(pair + 2)
    for side in range(2):
        pair[side] = outline
        pair[side].mirrored = &pair[1 - side]
        memory = place_tables(&pair[side], memory)
        for at in range(entries):
            (<uint8_t*>pair[side].flags)[at] = flags[entries - 1 - at if side else at] != 0
        list_runs(&pair[side])
        if not list_lengths(&pair[side]):
            free(pair)
            return NULL
    return pair
