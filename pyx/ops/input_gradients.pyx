"""The gradients that need all of a window's cells: of Lp, and of Paddle's max."""

from libc.stdint cimport int64_t, uint64_t

from core.cells cimport FLOAT64
from core.job cimport CHANNEL, DEPTH, Job
from core.operands cimport Operands
from core.operations cimport ALL_TIES_BACKWARD, LP_BACKWARD
from core.schedule cimport Schedule, Task
from core.tiles cimport Tile, cells_in, first_tile, next_tile, tile_offset
from core.windows cimport Span, outputs_over
from loops.backward.bands cimport plan_bands, store_band
from loops.per_window.per_window cimport (
    RUN_VECTORS, Run, Tap, first_tap, lanes_at, next_tap, plan_visits, read_outputs, read_tap,
    v_abs, visit_outputs,
)
from platform.interrupt cimport clear
from reducers.norm cimport Norms, find_norms, raise_to
from simd.vector cimport (
    i_and, i_or, i_xor, v_all, v_divide, v_equal, v_is_nan, v_multiply, v_select, vec,
)

cdef struct Scratch:
    Norms norms
    vec dy[RUN_VECTORS]
    vec gradients[RUN_VECTORS]
    # The band: the cells that this tile sums the gradients of.
    double* sums
    int64_t first
    uint64_t cells


cdef inline Run mirrored(const Run* run) noexcept nogil:
    """Gives the run with its taps from last to first.

    A cell then gets its gradients in the order of its windows.
    """
    cdef Run mirror = run[0]
    cdef int axis
    if not run.split:
        for axis in range(3):
            mirror.first += (run.spans[axis].count - 1) * run.steps[axis]
            mirror.steps[axis] = -run.steps[axis]
    return mirror


cdef inline void add_to_band(const Run* run, Scratch* scratch, Tap tap) noexcept nogil:
    """Adds scratch.gradients to the cells at one tap of the run, if they lie in the band."""
    cdef uint64_t cell = tap.cell - scratch.first, cells = scratch.cells
    cdef double* sums = scratch.sums
    cdef int64_t at, pitch = run.pitch
    for at in range(lanes_at(run, tap)):
        if cell < cells:
            sums[cell] += (<double*>scratch.gradients)[at]
        cell += pitch


cdef inline void lp_gradients(const Run* run, Scratch* scratch) noexcept nogil:
    """Writes dy * sign(x) * (|x| / norm) ** (p - 1) to scratch.gradients, for the tap that was last
    read.
    """
    cdef Norms* norms = &scratch.norms
    cdef vec* gradients = scratch.gradients
    cdef vec cells, root, size, zero = v_all(0)
    cdef int64_t at
    for at in range(run.vectors):
        size = v_abs(norms.cells[at])
        size = v_divide(size, norms.scales[at]) if norms.scaled else size
        gradients[at] = v_divide(size, norms.roots.values[at])
    raise_to(run, gradients, run.job.options.lp.p - 1)
    for at in range(run.vectors):
        cells, root = norms.cells[at], norms.roots.values[at]
        size = i_or(v_abs(gradients[at]), i_xor(cells, v_abs(cells)))  # with the cell's sign
        size = v_multiply(scratch.dy[at], size)
        size = v_select(i_or(v_equal(cells, zero), v_equal(root, zero)), zero, size)
        gradients[at] = v_select(v_is_nan(root), root, size)


cdef inline void add_gradients(const Run* run, void* opaque) noexcept nogil:
    """Adds the gradients of a run of windows to the band, tap by tap."""
    cdef const Job* job = run.job
    cdef Scratch* scratch = <Scratch*>opaque
    cdef Norms* norms = &scratch.norms
    cdef Run mirror = mirrored(run)
    cdef Tap tap = first_tap(&mirror)
    cdef int64_t at
    read_outputs(run, scratch.dy, run.operands.source, job.source_type)
    if job.operation == LP_BACKWARD:
        find_norms(run, norms, run.operands.x, job.x_type)
    else:
        read_outputs(run, norms.peaks, run.operands.y, job.y_type)
    while tap.left:
        read_tap(run, norms.cells, run.operands.x, job.x_type, tap)
        if job.operation == LP_BACKWARD:
            lp_gradients(run, scratch)
        else:
            for at in range(run.vectors):
                tied = v_equal(norms.cells[at], norms.peaks[at])
                scratch.gradients[at] = i_and(tied, scratch.dy[at])
        add_to_band(run, scratch, tap)
        next_tap(&mirror, &tap)


cdef void input_gradient(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Sums each of the task's bands in float64, from all the windows over it, and stores it."""
    cdef Tile tile = first_tile(&schedule.tiling, task), outputs
    cdef Scratch* scratch = <Scratch*>task.scratch
    cdef Span over
    cdef int dim
    scratch.sums = <double*>(scratch + 1)
    while tile.left:
        scratch.first, scratch.cells = tile_offset(&schedule.tiling, &tile), cells_in(&tile)
        clear(scratch.sums, scratch.cells * sizeof(double))
        outputs = tile
        for dim in range(DEPTH, CHANNEL):
            over = outputs_over(&job.axes[dim - DEPTH], tile.begin[dim], tile.end[dim])
            outputs.begin[dim] = over.first
            outputs.end[dim] = over.first + over.count
        visit_outputs(job, operands, &outputs, add_gradients, scratch)
        store_band(job, schedule, operands, &tile, <char*>scratch.sums, FLOAT64)
        next_tile(&schedule.tiling, &tile)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation not in (LP_BACKWARD, ALL_TIES_BACKWARD):
        return False
    plan_visits(job, schedule, sizeof(Scratch))  # for its estimate of the work
    schedule.scratch_bytes += plan_bands(job, schedule, 4) * sizeof(double)
    schedule.run = input_gradient
    return True


include "core/choice/entry.pxi"
