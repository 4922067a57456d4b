# The binding of a job with levels: see core/pyramid.pxd.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t
from libc.string cimport memset

from core.job cimport CHANNEL, DEPTH, DIMENSIONS, PLANE, SOURCE, WHERE, Buffers, Job, View
from core.pyramid cimport MOST_LEVELS, Level, LevelAxis, Partial, Pyramid, window_start
from stages.boxes cimport Operand, operand_of

# From python/_core.pyx: kernels, missing_from, run_job, scratch_of
# From python/operands.pxi: cells_of, fill_view

LEVELS_PER_JOB = MOST_LEVELS
PARTIAL_BYTES = sizeof(Partial)


cdef int64_t size_of_operand(const Operand* operand) noexcept:
    cdef int64_t cells = 1
    cdef int dim
    for dim in range(DIMENSIONS):
        cells *= operand.extent[dim]
    return cells


cdef char* operand_cells(array, const Operand* operand, bint written) except? NULL:
    return cells_of(array, operand.type, size_of_operand(operand), written, operand.view)


cdef char* partials_of(array, const Operand* shaped, bint written) except NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS | (PyBUF_WRITABLE if written else 0))
    PyBuffer_Release(&buffer)
    if buffer.len != size_of_operand(shaped) * PARTIAL_BYTES or <size_t>buffer.buf % 8:
        raise ValueError(f"{size_of_operand(shaped)} partial totals cannot have {buffer.len} bytes")
    return <char*>buffer.buf


cdef class PreparedPyramid:
    """Levels, prepared for one geometry and one set of types."""

    cdef Pyramid pyramid
    cdef View* views
    cdef int views_used

    def __cinit__(self, options, sizes, types, layouts, levels, weight, resumes, bits):
        cdef Pyramid* pyramid = &self.pyramid
        cdef Job* job = &pyramid.job
        cdef Operand source
        cdef int number
        if not 1 <= len(levels) <= MOST_LEVELS:
            raise ValueError(f"a job has 1 to {MOST_LEVELS} levels, not {len(levels)}")
        pyramid.depth, pyramid.resumes, pyramid.levels[0].weight = len(levels), resumes, weight
        job.operation, job.options.minimum = options.operation, options.minimum
        job.options.omit_nan = options.omit_nan
        job.options.missing = missing_from(options.missing, bits)
        job.outer, lengths, job.inner = sizes
        for number in range(3):
            job.axes[number].length = lengths[number]
        job.cell_type, job.target_type, job.where_type, job.gaps_type = types
        job.stored_type = job.source_type = job.cell_type
        self.views = <View*>PyMem_Malloc(2 * (pyramid.depth + 1) * sizeof(View))
        if self.views == NULL:
            raise MemoryError("could not allocate the strides of a job")
        source = operand_of(job, NULL, SOURCE)
        job.views[SOURCE] = self.view(layouts[0], source.extent)
        job.views[WHERE] = self.view(layouts[1], source.extent)
        for number in range(1, pyramid.depth + 1):
            self.set_level(number, levels[number - 1])
        if not kernels.prepare_pyramid(pyramid, pp_instruction_set()):
            raise TypeError(f"{OPERATIONS[job.operation][0]} has no levels")

    def __dealloc__(self):
        PyMem_Free(self.views)

    cdef const View* view(self, layout, const int64_t* extent) except? NULL:
        if not layout:
            return NULL
        self.views_used += 1
        fill_view(&self.views[self.views_used - 1], layout, extent)
        return &self.views[self.views_used - 1]

    cdef void set_level(self, int number, described) except *:
        cdef const Job* job = &self.pyramid.job
        cdef Level* level = &self.pyramid.levels[number]
        cdef LevelAxis* axis
        cdef int dim
        windows, level.weight, target, gaps = described
        level.target.extent[PLANE], level.target.extent[CHANNEL] = job.outer, job.inner
        for dim in range(3):
            axis = &level.axes[dim]
            axis.outputs, axis.window_units, axis.cell_units, axis.offset_units = windows[dim]
            axis.length, axis.source_units = job.axes[dim].length, axis.window_units
            if number > 1:
                axis.length = (level - 1).axes[dim].outputs
                axis.source_units *= (level - 1).axes[dim].source_units
            if not (
                0 <= axis.offset_units < axis.cell_units and axis.window_units > 0 < axis.outputs
                and window_start(axis, axis.outputs - 1) < axis.length * axis.cell_units
            ):
                raise ValueError(f"{axis.length} cells cannot have the windows {windows[dim]}")
            level.target.extent[DEPTH + dim] = axis.outputs
        level.gaps = level.target
        level.target.type, level.gaps.type = job.target_type, job.gaps_type
        level.target.view = self.view(target, level.target.extent)
        level.gaps.view = self.view(gaps, level.target.extent)

    def describe(self):
        cdef const Job* job = &self.pyramid.job
        level = instruction_sets()[job.instruction_set]
        return "pyramid", level, count_threads(job), scratch_of(job)

    def run(self, source, where, targets, gaps, partials=None):
        cdef const Pyramid* pyramid = &self.pyramid
        cdef const Level* level
        cdef char* places[2 * MOST_LEVELS]
        cdef Buffers buffers
        cdef Operand operand = operand_of(&pyramid.job, NULL, SOURCE)
        cdef int number
        memset(&buffers, 0, sizeof(buffers))
        if pyramid.resumes:
            buffers.source = partials_of(source, &operand, False)
        else:
            buffers.source = operand_cells(source, &operand, False)
        operand = operand_of(&pyramid.job, NULL, WHERE)
        buffers.where, buffers.targets = operand_cells(where, &operand, False), places
        for number in range(pyramid.depth):
            level = &pyramid.levels[number + 1]
            places[2 * number] = operand_cells(targets[number], &level.target, True)
            places[2 * number + 1] = operand_cells(gaps[number], &level.gaps, True)
        if partials is not None:
            buffers.mask = partials_of(partials, &pyramid.levels[pyramid.depth].target, True)
        return run_job(&pyramid.job, &buffers)
