"""The modes of one level of a pyramid, from the cells of x or from the counts of the level below.

The source may have any rank and any strides. Windows tile it, and are read row by row along its
last axis. Equal neighbours are counted together, so a uniform window is looked up only once.
"""

from libc.stdint cimport INT64_MAX, INT64_MIN, UINT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy, memset

from core.bits cimport bits_at
from core.cells cimport (
    ABSENT, INT16, INT32, INT64, INT8, UINT64, is_floating, read_integer, size_of,
)
from core.job cimport MOST_AXES
from loops.labels.tally cimport LabelCount, Tally, add_count
from platform.compiler cimport prefetch
from platform.interrupt cimport Poll
from stages.missing.marking cimport CellTest

cdef enum:
    STEPS_BETWEEN_POLLS = 1 << 21
    BYTES_AHEAD = 256

# What is kept of a window. Its labels are the entries from `begin` to `end` in its level's counts.
cdef struct WindowCounts:
    int64_t begin, end
    int64_t mode  # the bits of a cell; those of NaN if there is none
    int64_t cells  # that are present

cdef struct Offsets:
    int64_t source, where  # in bytes
    int64_t position  # in x, in C order

cdef struct LabelAxis:
    int64_t length, kernel
    Offsets step

cdef struct Labels:
    int rank, type
    LabelAxis axes[MOST_AXES]
    const char* source  # cells of `type`, or WindowCounts if `below` is not NULL
    const LabelCount* below
    const char* where  # or NULL
    int64_t first_position
    CellTest test
    int64_t nan  # the one label of all NaNs
    bint first_tie
    Tally tally
    # Equal cells that have been read but not yet added. The label is their raw bits.
    LabelCount run
    const char* run_cell
    Poll poll  # gives whether to stop, as for Ctrl-C
    int64_t steps  # since the last poll
    bint interrupted


cdef inline void advance(Offsets* offsets, const Offsets* step, int64_t count) noexcept nogil:
    offsets.source += count * step.source
    offsets.where += count * step.where
    offsets.position += count * step.position


cdef inline void count_steps(Labels* labels, int64_t steps) noexcept nogil:
    labels.steps += steps
    if labels.steps >= STEPS_BETWEEN_POLLS:
        labels.steps, labels.interrupted = 0, labels.poll()


cdef inline bint has_stopped(const Labels* labels) noexcept nogil:
    return labels.interrupted or labels.tally.out_of_memory


cdef inline bint is_nan(const Labels* labels, int64_t bits) noexcept nogil:
    return (bits & labels.test.magnitude) ^ labels.test.flip > labels.test.greatest


cdef inline void end_run(Labels* labels) noexcept nogil:
    """Adds the run to the window, unless its cells are missing."""
    cdef LabelCount run = labels.run
    labels.run.count, labels.run.last = 0, 0
    if run.count == 0:
        return
    run.label = bits_at(labels.run_cell, labels.type)
    if run.label & labels.test.compared == labels.test.nodata:
        return
    if is_nan(labels, run.label):
        if labels.test.omits_nan:
            return
        run.label = labels.nan
    elif is_floating(labels.type) and run.label & labels.test.magnitude == 0:
        run.label = 0  # -0 counts as 0
    add_count(&labels.tally, run)


cdef inline void add_cells(Labels* labels, Offsets row, int64_t count, int raw) noexcept nogil:
    """`raw` is the signed integer type of the cells' size, as a literal."""
    cdef Offsets step = labels.axes[labels.rank - 1].step
    cdef const char* cells = labels.source + row.source
    cdef int64_t bits, first, at = 0
    while at < count:
        first, bits = at, read_integer(cells + at * step.source, raw, 0)
        at += 1
        if labels.where == NULL:
            while at < count and read_integer(cells + at * step.source, raw, 0) == bits:
                at += 1
        elif (labels.where[row.where + first * step.where] != 0) == labels.test.where_hides:
            continue
        if bits != labels.run.label:
            end_run(labels)
        labels.run.label, labels.run_cell = bits, cells + first * step.source
        labels.run.count += at - first
        labels.run.last = max(labels.run.last, row.position + (at - 1) * step.position)


cdef inline void add_windows_below(Labels* labels, Offsets row, int64_t count) noexcept nogil:
    cdef int64_t at, entry, stride = labels.axes[labels.rank - 1].step.source
    cdef const WindowCounts* window
    for at in range(count):
        window = <const WindowCounts*>(labels.source + row.source + at * stride)
        for entry in range(window.begin, window.end):
            add_count(&labels.tally, labels.below[entry])
            count_steps(labels, 1)
            if has_stopped(labels):
                return


cdef inline bint extends_run(Labels* labels, Offsets row, int64_t count, int raw) noexcept nogil:
    """Adds a row to the run if all its cells have the run's label, and gives whether it did.

    Most rows of a segmentation are like that, and this test has no branch that depends on a cell.
    """
    cdef const Offsets* step = &labels.axes[labels.rank - 1].step
    cdef const char* cells = labels.source + row.source
    cdef int64_t at, word, differences = 0, label = labels.run.label, stride = step.source
    cdef uint64_t ones = UINT64_MAX >> (64 - 8 * size_of(raw))
    prefetch(cells + BYTES_AHEAD)  # for the later windows, since the rows are too many to foresee
    if stride == size_of(raw) and count * stride % 8 == 0:  # then it compares 8 bytes at a time
        label = (label & ones) * (UINT64_MAX // ones)
        for at in range(count * stride // 8):
            memcpy(&word, cells + 8 * at, 8)
            differences |= word ^ label
    else:
        for at in range(count):
            differences |= read_integer(cells + at * stride, raw, 0) ^ label
    if differences:
        return False
    labels.run_cell = cells
    labels.run.count += count
    labels.run.last = max(labels.run.last, row.position + (count - 1) * step.position)
    return True


cdef inline void add_row(Labels* labels, Offsets row, int64_t count, int raw) noexcept nogil:
    """Adds `count` cells, or windows of the level below, along the last axis."""
    cdef int64_t part
    if raw == ABSENT:
        add_windows_below(labels, row, count)
        return
    while count > 0 and not has_stopped(labels):
        part = min(count, <int64_t>STEPS_BETWEEN_POLLS)
        if labels.where != NULL or not extends_run(labels, row, part, raw):
            add_cells(labels, row, part, raw)
        count_steps(labels, part)
        advance(&row, &labels.axes[labels.rank - 1].step, part)
        count -= part


cdef inline int64_t tie_rank(const Labels* labels, const LabelCount* entry) noexcept nogil:
    """The least wins a tie. Of labels with one count, the first to reach it also ends first."""
    if labels.first_tie:
        return entry.last
    if is_floating(labels.type) and entry.label < 0:
        return entry.label ^ INT64_MAX
    return entry.label ^ INT64_MIN if labels.type == UINT64 else entry.label


cdef inline WindowCounts end_window(Labels* labels) noexcept nogil:
    end_run(labels)
    cdef Tally* tally = &labels.tally
    cdef WindowCounts window = WindowCounts(tally.first, tally.size, labels.nan, 0)
    cdef const LabelCount* best = NULL
    cdef const LabelCount* entry
    cdef bint has_nan = False
    cdef int64_t at
    for at in range(window.begin, window.end):
        entry = &tally.counts[at]
        window.cells += entry.count
        has_nan |= is_nan(labels, entry.label)
        if best == NULL or entry.count > best.count:
            best = entry
        elif entry.count == best.count and tie_rank(labels, entry) < tie_rank(labels, best):
            best = entry
    if best != NULL and not has_nan:
        window.mode = best.label
    tally.first = tally.size
    return window


cdef inline void add_window(Labels* labels, const int64_t* corner, int raw) noexcept nogil:
    """Adds the window that starts at the index `corner`. `raw` is ABSENT for a level of counts."""
    cdef int64_t extent[MOST_AXES]
    cdef int64_t index[MOST_AXES]
    cdef Offsets row = Offsets(0, 0, labels.first_position)
    cdef int axis, last = labels.rank - 1
    for axis in range(labels.rank):
        advance(&row, &labels.axes[axis].step, corner[axis])
        extent[axis] = min(labels.axes[axis].kernel, labels.axes[axis].length - corner[axis])
        index[axis] = 0
    while not has_stopped(labels):
        add_row(labels, row, extent[last], raw)
        axis = last - 1
        while axis >= 0 and index[axis] == extent[axis] - 1:
            advance(&row, &labels.axes[axis].step, -index[axis])
            index[axis] = 0
            axis -= 1
        if axis < 0:
            return
        advance(&row, &labels.axes[axis].step, 1)
        index[axis] += 1


cdef inline void count_windows(Labels* labels, WindowCounts* windows) noexcept nogil:
    """Fills `windows` in C order, unless it is interrupted or runs out of memory."""
    cdef int64_t corner[MOST_AXES]
    cdef int axis = 0
    memset(corner, 0, labels.rank * sizeof(int64_t))
    while axis >= 0 and not has_stopped(labels):
        if labels.below != NULL:
            add_window(labels, corner, ABSENT)
        elif labels.test.size == 1:
            add_window(labels, corner, INT8)
        elif labels.test.size == 2:
            add_window(labels, corner, INT16)
        elif labels.test.size == 4:
            add_window(labels, corner, INT32)
        else:
            add_window(labels, corner, INT64)
        windows[0] = end_window(labels)
        windows += 1
        axis = labels.rank - 1
        while axis >= 0 and corner[axis] + labels.axes[axis].kernel >= labels.axes[axis].length:
            corner[axis] = 0
            axis -= 1
        if axis >= 0:
            corner[axis] += labels.axes[axis].kernel
