# A job that is ready to run on the CPU, for any arrays of the layouts that it was given.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

cimport core.job as jobs
cimport core.operands as faults
from core.bounds cimport Bounds, exceeded_visits
from core.cells cimport ABSENT
from core.choice.selection cimport LOOP_COUNT, LOOP_NAMES
from core.job cimport (
    CHANNEL, DEPTH, DIMENSIONS, GAPS, MASK, MOST_LEVELS, SOURCE, TARGET, WEIGHTS, WHERE, Axis, Job,
    Level, Pyramid, View, has_ranges, is_backward, is_elementwise, is_written, reads_x,
)
from core.operands cimport INTERRUPTED, NO_MEMORY, LevelArrays, Operands, SavedState, field_of
from core.operations cimport MASK_IN_RANGE, MASK_IN_WINDOW, NO_OPERATION, X_AND_Y, Operation
from core.schedule cimport Allowed, Plan, Schedule
from core.scheduler cimport count_threads
from core.windows cimport ceil_div
from platform.interrupt cimport Poll
from platform.machine cimport pp_instruction_set
from stages.boxes cimport Operand, operand_of

# From python/threads.pxi: PyThread_get_thread_native_id, instruction_sets, kernels, launch,
#   main_thread, raise_interruption, run_signal_handlers
# From python/records.pxi: ByRole
# From python/tables.pxi: table_of_footprint
# From python/planning.pxi: axis_from, missing_from, options_from, planned_bits, table
# From python/arrays.pxi: cells_of, fill_view
# From python/bounds.pxi: BoundsTable
# From python/allocate.pxi: release_kept_blocks
# From python/call_cache.pxi: forget_prepared

IS_NAN, EQUALS_FILL, BAD_WEIGHT = faults.IS_NAN, faults.EQUALS_FILL, faults.BAD_WEIGHT
POSITION_BITS = faults.POSITION_BITS
LEVELS_PER_JOB = MOST_LEVELS
STATE_BYTES = sizeof(SavedState)
LOOPS = tuple([LOOP_NAMES[loop].decode("ascii") for loop in range(LOOP_COUNT)])

# The switch for tests and measurements: see docs/loops.md.
cdef uint32_t disabled_loops = 0
cdef int disabled_variant = -1
cdef int64_t scratch_limit = 0

cdef enum:
    # Below this, releasing the GIL would cost more than the kernel.
    WORK_WORTH_RELEASING = 16 * 1024


def disable_loops(names):
    global disabled_loops
    disabled_loops = sum([1 << LOOPS.index(name) for name in set(names)])
    forget_prepared()


def disable_variant(row):
    global disabled_variant
    disabled_variant = -1 if row is None else row
    forget_prepared()


def limit_scratch(size):
    global scratch_limit
    scratch_limit = size or 0
    forget_prepared()


cdef Allowed allowed_now() noexcept:
    return Allowed(pp_instruction_set(), scratch_limit, disabled_loops, disabled_variant)


cdef int64_t scratch_per_thread(const Schedule* schedule) noexcept:
    cdef int64_t own = schedule.scratch_bytes + schedule.more_bytes
    return own + schedule.shared_bytes // count_threads(schedule)


cdef dict describe_schedule(const Schedule* schedule):
    return {
        "loop": LOOPS[schedule.loop],
        "instruction_set": instruction_sets()[schedule.instruction_set],
        "threads": count_threads(schedule),
        "scratch_bytes": count_threads(schedule) * scratch_per_thread(schedule),
    }


cdef int64_t run_plan(const Plan* plan, const Operands* operands) except? -3:
    """Gives the run's fault, unless that calls for an exception of Python's."""
    cdef Poll poll = NULL
    cdef int64_t fault
    if plan.schedule.work < WORK_WORTH_RELEASING:
        fault = kernels.run(plan, operands, 1, launch, NULL)
    else:
        if PyThread_get_thread_native_id() == main_thread:
            poll = <Poll>run_signal_handlers
        with nogil:
            fault = kernels.run(plan, operands, count_threads(&plan.schedule), launch, poll)
    if fault == INTERRUPTED:
        raise_interruption()
    if fault != NO_MEMORY:
        return fault
    # A job that adds to its target, or that works in place, cannot run twice.
    if release_kept_blocks() and plan.job.options.blend.keep == 0 and not is_elementwise(&plan.job):
        return run_plan(plan, operands)
    size = scratch_per_thread(&plan.schedule)
    raise MemoryError(f"could not allocate {size} bytes of scratch per thread")


cdef inline int count_listed(const Job* job) noexcept:
    return max(job.axes[0].listed, job.axes[1].listed, job.axes[2].listed)


cdef int type_or_absent(number) except -2:
    return ABSENT if number is None else number


cdef int64_t size_of_operand(const Operand* operand) noexcept:
    cdef int64_t cells = 1
    cdef int dim
    for dim in range(DIMENSIONS):
        cells *= operand.extent[dim]
    return cells


cdef inline char* address_of(array, const Operand* operand, bint written) except? NULL:
    if array is None and operand.type == ABSENT:
        return NULL
    return cells_of(array, operand.type, size_of_operand(operand), written, operand.view)


cdef SavedState* address_of_states(array, const Operand* shaped, bint written) except NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS | (PyBUF_WRITABLE if written else 0))
    PyBuffer_Release(&buffer)
    if buffer.len != size_of_operand(shaped) * STATE_BYTES or <size_t>buffer.buf % 8:
        raise ValueError(f"{size_of_operand(shaped)} states cannot have {buffer.len} bytes")
    return <SavedState*>buffer.buf


cdef class PreparedJob:
    cdef Plan plan
    cdef Operand arrays[8]  # by role, as the caller passes them, without their addresses
    cdef double* coeffs  # of an elementwise operation
    cdef list views  # the memory of every View that the job points to
    cdef object geometry  # which keeps the tables that the job points to

    def __init__(self, options, geometry, ByRole types not None, ByRole views not None):
        self.describe_job(options, geometry, types, views)
        self.prepare()

    def __dealloc__(self):
        PyMem_Free(self.coeffs)

    cdef const View* new_view(self, layout, const Operand* operand) except? NULL:
        if layout is None:
            return NULL
        memory = bytearray(sizeof(View))
        self.views.append(memory)
        fill_view(<View*><char*>memory, layout, operand.extent)
        return <View*><char*>memory

    cdef void describe_job(self, options, geometry, ByRole types, ByRole views) except *:
        cdef Job* job = &self.plan.job
        cdef int number, role
        job.operation, job.options = options.operation.number, options_from(options)
        if not NO_OPERATION < job.operation < table.OPERATION_COUNT:
            raise ValueError(f"there is no operation {job.operation}")
        job.outer, job.inner, job.terms = geometry.outer, geometry.inner, len(options.coeffs)
        for number in range(3):
            job.axes[number] = axis_from(geometry.windows[number])
        if count_listed(job) > 3:
            raise ValueError(f"a job cannot have the windows {geometry.windows}")
        self.geometry, job.footprint = geometry, table_of_footprint(geometry.footprint)
        for number in range(3 if job.footprint != NULL else 0):
            if job.footprint.shape[number] != job.axes[number].kernel:
                raise ValueError(f"the footprint does not have the kernel of {geometry.windows}")
        job.source_type = job.stored_type = type_or_absent(types.source)
        job.target_type, job.mask_type = type_or_absent(types.target), type_or_absent(types.mask)
        job.x_type, job.y_type = type_or_absent(types.x), type_or_absent(types.y)
        job.where_type, job.gaps_type = type_or_absent(types.where), type_or_absent(types.gaps)
        job.weights_type = type_or_absent(types.weights)
        cdef int cell_type = job.x_type if is_backward(job) else job.source_type
        job.missing = missing_from(options.missing, cell_type, job.target_type)
        job.pad_value, job.compact_mask = (
            planned_bits(options.pad_value, cell_type), options.compact_mask
        )
        self.coeffs, self.views = <double*>PyMem_Malloc(job.terms * sizeof(double)), []
        if self.coeffs == NULL:
            raise MemoryError(f"could not allocate {job.terms} coefficients")
        for number in range(job.terms):
            self.coeffs[number] = options.coeffs[number]
        for role in range(jobs.ROLES):
            self.arrays[role] = operand_of(job, NULL, role)
            job.views[role] = self.new_view(views.of_role(role), &self.arrays[role])
            self.arrays[role].view = job.views[role]

    cdef void prepare(self) except *:
        cdef const Job* job = &self.plan.job
        cdef const Operation* row = &table.OPERATIONS[job.operation]
        if (
            (job.mask_type == ABSENT and row.mask in (MASK_IN_WINDOW, MASK_IN_RANGE))
            or (job.x_type == ABSENT and reads_x(job))
            or (job.y_type == ABSENT and row.reads == X_AND_Y)
            or not kernels.prepare(&self.plan, allowed_now())
        ):
            types = [self.arrays[role].type for role in range(jobs.ROLES)]
            raise TypeError(f"{row.name.decode('ascii')} does not take operands of types {types}")

    def describe(self):
        return describe_schedule(&self.plan.schedule)

    cdef void take_bounds(self, Bounds* bounds, tuple ranges) except *:
        """Copies the bounds of each listed axis, once they are known to fit it."""
        cdef const Axis* axis
        cdef BoundsTable table
        cdef int number
        for number in range(3):
            axis = &self.plan.job.axes[number]
            if not axis.listed:
                continue
            table = <BoundsTable?>ranges[axis.listed - 1]._table
            fits = table.bounds.count == axis.outputs and table.end <= axis.length
            if table.first_bad >= 0 or not fits:
                raise ValueError(f"the ranges do not fit a planned axis of length {axis.length}")
            bounds[axis.listed - 1] = table.bounds
        cdef const char* reason = exceeded_visits(&self.plan.job, bounds)
        if reason != NULL:
            raise ValueError(f"with these Ranges as the kernel, {reason.decode('ascii')}")

    @cython.final
    cdef inline char* address(self, ByRole arrays, int role) except? NULL:
        array = arrays.of_role(role)
        return address_of(array, &self.arrays[role], is_written(&self.plan.job, role))

    cpdef int64_t run(self, ByRole arrays, uint64_t key=0) except? -3:
        cdef Operands operands
        cdef int role
        if arrays is None or self.plan.schedule.run == NULL or self.plan.job.pyramid != NULL:
            raise TypeError("run takes the arrays of a prepared job with one result")
        if is_elementwise(&self.plan.job):
            return self.run_elementwise(arrays)
        for role in range(jobs.ROLES):
            field_of(&operands, role)[0] = self.address(arrays, role)
        operands.key = key
        if has_ranges(&self.plan.job):
            return self.run_ranges(arrays, &operands)
        return run_plan(&self.plan, &operands)

    cdef int64_t run_ranges(self, ByRole arrays, Operands* operands) except? -3:
        """Of several quantiles, each has a result like the target among the `gradients`."""
        cdef Bounds bounds[3]
        cdef Py_ssize_t number, count = self.plan.job.terms
        if len(arrays.ranges) != count_listed(&self.plan.job) or len(arrays.gradients) != count:
            raise ValueError("the job was prepared for other ranges, or other quantiles")
        self.take_bounds(bounds, arrays.ranges)
        addresses = bytearray(count * sizeof(char*)) if count else b""
        operands.bounds, operands.coeffs = bounds, self.coeffs
        operands.gradients = <char**><char*>addresses
        for number in range(count):
            operands.gradients[number] = address_of(
                arrays.gradients[number], &self.arrays[TARGET], True
            )
        return run_plan(&self.plan, operands)

    cdef int64_t run_elementwise(self, ByRole arrays) except? -3:
        """Each term is like x, and each gradient like the target."""
        cdef const Job* job = &self.plan.job
        cdef bint forward = table.OPERATIONS[job.operation].gradient != NO_OPERATION
        cdef Py_ssize_t number, count = job.terms
        cdef Operands operands
        if (
            (reads_x(job) and len(arrays.terms) != count)
            or not (forward or len(arrays.gradients) == count)
        ):
            raise ValueError(f"the job was prepared for {count} terms")
        operands.mask, operands.coeffs = self.address(arrays, MASK), self.coeffs
        if forward:
            operands.target = self.address(arrays, TARGET)
        else:
            operands.source = self.address(arrays, SOURCE)
        addresses = bytearray(2 * count * sizeof(char*))
        operands.gradients = <char**><char*>addresses
        operands.terms = <const char**>(operands.gradients + count)
        for number in range(count):
            if reads_x(job):
                operands.terms[number] = address_of(
                    arrays.terms[number], &self.arrays[jobs.X], False
                )
            if not forward and arrays.gradients[number] is not None:
                operands.gradients[number] = address_of(
                    arrays.gradients[number], &self.arrays[TARGET], True
                )
        return run_plan(&self.plan, &operands)


cdef class PreparedPyramid(PreparedJob):
    cdef Pyramid pyramid
    cdef Operand targets[MOST_LEVELS]
    cdef Operand gaps[MOST_LEVELS]

    def __init__(
        self, options, geometry, ByRole types not None, ByRole views not None, levels,
        resumed_weight, bint saves,
    ):
        cdef Pyramid* pyramid = &self.pyramid
        cdef int number
        if not 1 <= len(levels) <= MOST_LEVELS:
            raise ValueError(f"a job has 1 to {MOST_LEVELS} levels, not {len(levels)}")
        self.describe_job(options, geometry, types, views)
        pyramid.depth, pyramid.saves = len(levels), saves
        pyramid.resumes, pyramid.source_weight = resumed_weight is not None, resumed_weight or 1
        for number in range(pyramid.depth):
            self.describe_level(number, levels[number])
        self.plan.job.pyramid = pyramid
        self.prepare()

    cdef void describe_level(self, int number, described) except *:
        cdef Level* level = &self.pyramid.levels[number]
        cdef Operand target = self.targets[number - 1] if number else self.arrays[SOURCE]
        cdef int dim
        if min(described.kernel) < 1:
            raise ValueError(f"a level cannot have the kernel {described.kernel}")
        level.kernel, level.weight = described.kernel, described.weight
        for dim in range(DEPTH, CHANNEL):
            target.extent[dim] = ceil_div(target.extent[dim], level.kernel[dim - DEPTH])
        level.target_view = self.new_view(described.views.target, &target)
        level.gaps_view = self.new_view(described.views.gaps, &target)
        self.targets[number] = self.gaps[number] = target
        self.targets[number].type, self.gaps[number].type = (
            self.arrays[TARGET].type, self.arrays[GAPS].type
        )
        self.targets[number].view, self.gaps[number].view = level.target_view, level.gaps_view

    def run_levels(self, ByRole arrays not None, list levels not None, saved_states):
        cdef const Pyramid* pyramid = &self.pyramid
        cdef LevelArrays places[MOST_LEVELS]
        cdef Operands operands
        cdef int number
        if self.plan.schedule.run == NULL or len(levels) != pyramid.depth:
            raise ValueError(f"the job was prepared for {pyramid.depth} levels, not {len(levels)}")
        memset(&operands, 0, sizeof(operands))
        if pyramid.resumes:
            operands.states_below = address_of_states(arrays.source, &self.arrays[SOURCE], False)
        else:
            for number in SOURCE, WHERE, WEIGHTS:
                field_of(&operands, number)[0] = self.address(arrays, number)
        for number in range(pyramid.depth):
            places[number].target = address_of(levels[number].target, &self.targets[number], True)
            places[number].gaps = address_of(levels[number].gaps, &self.gaps[number], True)
        operands.levels = places
        if pyramid.saves:
            operands.saved_states = address_of_states(
                saved_states, &self.targets[pyramid.depth - 1], True
            )
        return run_plan(&self.plan, &operands)
