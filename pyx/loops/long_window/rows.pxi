# Reducing cells that lie side by side: lane by lane along the rows, and then across the lanes.

from libc.stdint cimport int64_t

from core.cells cimport read_cell
from core.job cimport DEPTH, HEIGHT, Job
from core.tiles cimport Tile
from core.windows cimport span_of
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport CELLS_PER_CHECKPOINT, count_work
from reducers.interface cimport ANYTHING, FEW, Infos, WindowInfo, info_along, joined
from simd.vector cimport (
    CELL_BYTES, CELL_TYPE, LANES, LANE_LEVELS, i_add, i_all, i_leading, i_ramp, v_all, v_load,
    v_load_before, v_swap, vec,
)
from stages.sink cimport Sink

# From loops/states.pxi: State, load_all, state_vectors

# The real cells of one window, or of a piece of one.
cdef struct Window:
    int64_t source  # bytes from the tile's first plane
    int64_t depth, height, width
    WindowInfo column, row


# One thread's values and buffers. split_window and rolling use this struct too.
cdef struct LongWindow:
    reducer.Constants constants
    const char* end  # of the array
    int64_t tap_bytes, row_bytes, slice_bytes
    int64_t ahead  # bytes to the taps that are read next
    int64_t tap_entries, row_entries, slice_entries
    Window* windows
    Infos* columns  # of the windows, one per lane
    Infos* rows
    vec* states
    vec* partial_states  # of the windows in one row of outputs
    Sink buffer


cdef inline State load_state(
    const LongWindow* loop, const char* cells, vec position
) noexcept nogil:
    return load_all(&loop.constants, v_load(cells), position)


cdef inline State reduce_run(
    const LongWindow* loop, const char* cells, int64_t width, int64_t entry, State state
) noexcept nogil:
    """Adds `width` cells of a row to `state`, lane by lane. The first has the position `entry`."""
    cdef int64_t step = LANES * CELL_BYTES
    cdef vec position = i_add(i_ramp(), i_all(entry)), last
    cdef State pair[2]
    cdef int half
    # Four vectors at a time keep the chain of dependent steps short.
    while width >= 4 * LANES:
        prefetch(cells + PREFETCH_BYTES)
        prefetch(cells + PREFETCH_BYTES + 2 * step)
        for half in range(2):
            pair[half] = reducer.combine(
                load_state(loop, cells, position),
                load_state(loop, cells + step, i_add(position, i_all(LANES))), FEW,
            )
            cells += 2 * step
            position = i_add(position, i_all(2 * LANES))
        state = reducer.combine(state, reducer.combine(pair[0], pair[1], FEW), ANYTHING)
        width -= 4 * LANES
    while width >= LANES:
        prefetch(cells + PREFETCH_BYTES)
        state = reducer.combine(state, load_state(loop, cells, position), ANYTHING)
        cells += step
        position = i_add(position, i_all(LANES))
        width -= LANES
    if width:
        last = v_load_before(cells, loop.end)
        pair[0] = reducer.load(&loop.constants, last, position, i_leading(width), ANYTHING)
        state = reducer.combine(state, pair[0], ANYTHING)
    return state


cdef inline State across_lanes(State state) noexcept nogil:
    """Combines all the lanes, and gives the result in each of them."""
    cdef State partner = state
    cdef int level, part
    for level in range(1, LANE_LEVELS + 1):
        for part in range(state_vectors()):
            (<vec*>&partner)[part] = v_swap((<vec*>&state)[part], LANES >> level)
        state = reducer.combine_unordered(state, partner)
    return state


cdef State first_zero(
    const LongWindow* loop, const char* source, const Window* window
) noexcept nogil:
    """Gives the state of the window's first zero.

    Combining the lanes forgets whether +0 or -0 came first, and a maximum must give the first.
    """
    cdef int64_t depth, height, width, work = 0
    cdef const char* row
    cdef double cell
    for depth in range(window.depth):
        for height in range(window.height):
            row = source + window.source + depth * loop.slice_bytes + height * loop.row_bytes
            for width in range(window.width):
                count_work(&work, 1)
                cell = read_cell(row, CELL_TYPE, width)
                if cell == 0:
                    return load_all(&loop.constants, v_all(cell), i_all(0))
    return reducer.empty(ANYTHING)


cdef inline State reduce_rows(
    const LongWindow* loop, const char* source, const Window* window, int64_t depth, int64_t begin,
    int64_t end, State state, int64_t* work,
) noexcept nogil:
    """Adds the rows from `begin` to `end` of a slice of the window to `state`, lane by lane."""
    cdef const char* cells
    cdef int64_t height, entry, left, run
    for height in range(begin, end):
        cells = source + window.source + depth * loop.slice_bytes + height * loop.row_bytes
        entry, left = depth * loop.slice_entries + height * loop.row_entries, window.width
        while left:
            run = min(left, <int64_t>CELLS_PER_CHECKPOINT)
            state = reduce_run(loop, cells, run, entry, state)
            count_work(work, run)
            cells += run * CELL_BYTES
            entry, left = entry + run, left - run
    return state


cdef void append_rows(
    const LongWindow* loop, const char* source, const Window* piece, int64_t entry, State* state,
    int64_t* work,
) noexcept nogil:
    """Adds a later piece of a window to `state`.

    The piece's first cell has the position `entry`.
    """
    cdef State later = reducer.empty(ANYTHING)
    cdef int64_t depth
    for depth in range(piece.depth):
        later = reduce_rows(loop, source, piece, depth, 0, piece.height, later, work)
    later = reducer.shifted(across_lanes(later), i_all(entry))
    later = reducer.combine(state[0], later, ANYTHING)
    if reducer.hides_order(later) and not reducer.hides_order(state[0]):
        later = first_zero(loop, source, piece)
    state[0] = later


cdef inline WindowInfo row_info(const Job* job, const Tile* tile) noexcept nogil:
    """Describes the windows in the tile's first row, along the depth and the height."""
    return joined(
        info_along(job, 0, span_of(&job.axes[0], tile.begin[DEPTH])),
        info_along(job, 1, span_of(&job.axes[1], tile.begin[HEIGHT])),
    )
