# The ordinary jobs that a stage runs on one block of the padded input, and the one count of its
# present cells. Windows, gradients and pyramids all use these.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport ABSENT, FLOAT64
from core.edges cimport needs_full_windows
from core.job cimport SOURCE, X, Job, View, is_backward
from core.operands cimport NO_MEMORY, Operands
from core.operations cimport SUM
from core.options cimport BlendOptions, none_missing, plain_sum
from core.schedule cimport Allowed, Plan, Task, inner_task, prepare_part, run_part
from core.tiles cimport allocate_from, cells_in
from stages.block cimport Block, narrow_job
from stages.missing.loading cimport NANS, PRESENCE, Loader, offer_cells, start_loader
from stages.missing.marking cimport FOUND_MISSING
from stages.missing.results cimport REAL_CELLS, REAL_WEIGHT, list_window_sizes

cdef enum:
    MOST_LOADED_CELLS = 256 * 1024  # beyond which a block's cells are made on demand

cdef struct Parts:
    Job padded  # the stage's job, on an input that was padded beforehand
    Allowed allowed
    Block block  # in the padded input
    Loader loader
    # The latest part, its arrays, and the task on which parts run.
    Plan part
    Operands arrays
    Task task
    int64_t fault  # of the block, with a position among its own outputs
    # Buffers with an entry for each cell. They are NULL if the cells are made on demand.
    char* cells
    char* flags


cdef void start_parts(
    Parts* parts, const Job* job, const Operands* operands, const Task* task, View* on_demand
) noexcept nogil:
    """Starts the loader, for parts that already have their padded job.

    The loader takes the task's first reserve, and the parts take those after it.
    """
    start_loader(&parts.loader, job, operands, X if is_backward(job) else SOURCE, task, on_demand)
    parts.arrays, parts.task = operands[0], inner_task(task, 1)
    parts.arrays.fault, parts.loader.operands = &parts.fault, &parts.arrays


cdef void allocate_cell_buffers(Parts* parts, uintptr_t* scratch, int64_t size) noexcept nogil:
    """Allocates `cells`, of `size` bytes each, and `flags`."""
    cdef int64_t count = cells_in(&parts.block.cells)
    parts.cells = parts.flags = NULL
    if count <= MOST_LOADED_CELLS or needs_full_windows(&parts.padded):
        parts.cells = <char*>allocate_from(scratch, count * size)
        parts.flags = <char*>allocate_from(scratch, count)


cdef Job* start_part(Parts* parts, int operation, char* target, int target_type) noexcept nogil:
    """Starts a job on the block that has no mask and knows of no missing cells."""
    cdef Job* part = &parts.part.job
    narrow_job(part, &parts.padded, &parts.block)
    part.operation, part.missing, part.target_type = operation, none_missing(), target_type
    part.mask_type = part.x_type = part.where_type = part.gaps_type = part.weights_type = ABSENT
    part.options.blend = BlendOptions(0, 1)
    if operation == SUM:
        part.options.average = plain_sum()
    parts.arrays.target = target
    return part


cdef void load(Parts* parts, int loading, int64_t stand_in) noexcept nogil:
    """Gives the part its source."""
    cdef char* buffer = parts.flags if loading in (PRESENCE, NANS) else parts.cells
    parts.loader.loading, parts.loader.stand_in = loading, stand_in
    parts.arrays.source = offer_cells(&parts.loader, &parts.block.cells, &parts.part.job, buffer)


cdef void run(Parts* parts) noexcept nogil:
    """Prepares and runs the part, unless memory has already run out."""
    if parts.fault == NO_MEMORY:
        return
    if not prepare_part(&parts.part, parts.allowed):
        parts.fault = NO_MEMORY
    elif not run_part(&parts.part, &parts.arrays, &parts.task):
        parts.fault = NO_MEMORY


cdef inline bint found_missing(const Parts* parts) noexcept nogil:
    return parts.loader.found & FOUND_MISSING


cdef void drop_weights(Job* part) noexcept nogil:
    """Makes every cell of a window count alike."""
    cdef int number
    for number in range(3):
        part.axes[number].weighs_area, part.axes[number].weights = False, NULL


cdef Job* start_count(Parts* parts, char* counts, int type, bint weighs) noexcept nogil:
    """Starts the sum of the presence flags. If it `weighs`, each counts by its tap's weight."""
    cdef Job* part = start_part(parts, SUM, counts, type)
    if not weighs:
        drop_weights(part)
    return part


cdef void count_present_cells(Parts* parts, double* counts, bint weighs) noexcept nogil:
    """Writes the count of each window. An earlier load must have shown if cells are missing."""
    if found_missing(parts):
        start_count(parts, <char*>counts, FLOAT64, weighs)
        load(parts, PRESENCE, 0)
        run(parts)
    else:
        list_window_sizes(
            counts, &parts.padded, &parts.block.outputs, REAL_WEIGHT if weighs else REAL_CELLS
        )
