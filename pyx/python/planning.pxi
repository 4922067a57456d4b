# Python's way into the planner and the size arithmetic.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

cimport core.geometry as geometry
cimport core.operations as table
cimport core.planner.planner as planner
from core.cells cimport ABSENT, wide
from core.edges cimport cell_at
from core.job cimport MOST_AXES, Axis, Job, Units
from core.options cimport Missing, Options
from core.planner.numbers cimport convert_number, no_number, number_of
from core.planner.planner cimport REAL_NUMBER, WHOLE_NUMBER, Number, Request, Verdict

# From python/tables.pxi: table_of_footprint, table_of_weights

FLOOR, CEIL = geometry.FLOOR, geometry.CEIL
CEIL_KEEP, TRUNCATE = geometry.CEIL_KEEP, geometry.TRUNCATE

PADDING_RULES = {
    None: planner.GIVEN_PADDING, "same": planner.SAME_PADDING,
    "same_lower": planner.SAME_LOWER_PADDING, "causal": planner.CAUSAL_PADDING,
}
MASK_KINDS = {
    "none": planner.WITHOUT_MASK, "stored": planner.STORED_MASK, "exposed": planner.EXPOSED_MASK
}
CAUSES = {
    planner.EXTENT_TOO_LARGE: "extent too large", planner.NO_OUTPUT: "no output",
    planner.EMPTY_WINDOW: "empty window", planner.TOO_MANY_UNITS: "too many units",
    planner.UNREASONABLE: "unreasonable", planner.NODATA_NOT_IN_X: "nodata not in x",
    planner.PAD_VALUE_NOT_IN_X: "pad_value not in x",
    planner.FILL_NOT_IN_RESULT: "fill not in result",
    planner.NODATA_NOT_IN_RESULT: "nodata not in result",
    planner.GAPS_WITHOUT_FILL: "gaps without fill", planner.MASK_TOO_NARROW: "mask too narrow",
    planner.MASK_UNSIGNED: "mask unsigned", planner.FOOTPRINT_NOT_TAKEN: "footprint not taken",
    planner.WEIGHTS_NOT_TAKEN: "weights not taken", planner.NEGATIVE_WEIGHTS: "negative weights",
    planner.RANGES_NOT_TAKEN: "ranges not taken",
}


cdef dict describe_operation(int number):
    """A row of core/operations.h, with a name in place of each number of an enum."""
    cdef dict row = table.OPERATIONS[number]
    del row["result"], row["stand_in"]  # only the planner and the kernels ask for these
    return row | {
        "number": number,
        "name": row["name"].decode("ascii"),
        "direction": ("to_outputs", "to_cells", "elementwise")[row["direction"]],
        "mask": (None, "writes", "in_window", "in_range")[row["mask"]],
        "reads": (None, "x_if_omitting", "x", "x_and_y")[row["reads"]],
        "gradient": table.OPERATIONS[<int>row["gradient"]].name.decode("ascii"),
    }


OPERATIONS = [describe_operation(number) for number in range(1, table.OPERATION_COUNT)]


class Refusal(Exception):
    def __init__(self, cause, found, limit, reason):
        super().__init__(cause, found, limit, reason)
        self.cause, self.found, self.limit, self.reason = cause, found, limit, reason


cdef void require_accepted(Verdict verdict) except *:
    if verdict.cause != planner.ACCEPTED:
        reason = "" if verdict.reason == NULL else verdict.reason.decode("ascii")
        raise Refusal(CAUSES[verdict.cause], verdict.found, verdict.limit, reason)


cdef Axis axis_from(window) except *:
    cdef Axis axis = geometry.unit_axis()
    axis.length, axis.outputs, axis.kernel = window.length, window.outputs, window.kernel
    axis.stride, axis.dilation = window.stride, window.dilation
    axis.before, axis.after, axis.pad_mode = window.before, window.after, window.pad_mode
    axis.adaptive, axis.weighs_area = window.adaptive, window.cell_units != 0
    axis.listed = window.listed
    axis.weights = table_of_weights(window.weights, axis.kernel)
    if axis.weighs_area:
        axis.units = Units(window.window_units, window.cell_units, window.offset_units)
    elif axis.adaptive:
        axis.units = Units(axis.length, axis.outputs, 0)
    return axis


cdef object with_numbers_of(window, const Axis* axis):
    window = window._replace(
        outputs=axis.outputs, kernel=axis.kernel, stride=axis.stride, before=axis.before,
        after=axis.after, pad_mode=axis.pad_mode, adaptive=axis.adaptive,
    )
    if axis.weighs_area:
        return window._replace(window_units=axis.units.window, cell_units=axis.units.cell)
    return window


def plan_sliding_axis(window, padding, int rounding):
    cdef Axis axis = axis_from(window)
    require_accepted(planner.plan_sliding_axis(&axis, PADDING_RULES[padding], rounding, False))
    return with_numbers_of(window, &axis)


def plan_adaptive_axis(window, bint by_area):
    cdef Axis axis
    require_accepted(planner.plan_adaptive_axis(&axis, window.length, window.outputs, by_area))
    return with_numbers_of(window, &axis)


def count_windows(rounding, length, extent, stride, before, after):
    return geometry.pp_count_windows(rounding, length, extent, stride, before, after)


def caffe_rounding(ceil_mode, any_axis_padded):
    return geometry.pp_caffe_rounding(ceil_mode, any_axis_padded)


def same_padding(length, extent, stride, lower):
    cdef int64_t before, after
    geometry.pp_same_padding(length, extent, stride, lower, &before, &after)
    return before, after


def is_whole_axis(window):
    cdef Axis axis = axis_from(window)
    return geometry.is_whole_axis(&axis)


def find_empty_window(window):
    cdef Axis axis = axis_from(window)
    return geometry.pp_find_empty_window(&axis)


def replace_places_by_cells(window, int64_t[::1] places):
    cdef Axis axis = axis_from(window)
    cdef Py_ssize_t at
    for at in range(len(places)):
        places[at] = cell_at(&axis, places[at])


cdef Number number_from(value) except *:
    """`value` is None, a float, or an int of at most 64 bits and a sign."""
    if value is None:
        return no_number()
    if isinstance(value, float):
        return Number(REAL_NUMBER, 0, value)
    cdef wide size = <uint64_t>abs(value)
    return Number(WHOLE_NUMBER, -size if value < 0 else size, 0)


cdef object python_number(int64_t bits, int type):
    cdef Number number = number_of(bits, type)
    if number.kind == REAL_NUMBER:
        return number.real
    return <int64_t>number.whole if number.whole < 0 else <object><uint64_t>number.whole


cdef int64_t planned_bits(value, int type) except? -1:
    """The bits of a value that the planner has given for this type, or 0 for None."""
    cdef int64_t bits = 0
    if value is not None and type != ABSENT and not convert_number(number_from(value), type, &bits):
        raise ValueError(f"{value} is not a value of type {TYPE_NAMES[type]}")
    return bits


cdef Missing missing_from(missing, int cell_type, int target_type) except *:
    return Missing(
        omit_nan=missing.omit_nan, has_nat=missing.has_nat, where_hides=missing.where_hides,
        has_nodata=missing.nodata is not None, has_fill=missing.fill is not None,
        avoids=missing.avoided is not None, fill_is_hidden=missing.fill_is_hidden,
        misses_padding=False, min_count=missing.min_count,
        nodata=planned_bits(missing.nodata, cell_type),
        fill=planned_bits(missing.fill, target_type),
        avoided=planned_bits(missing.avoided, target_type),
    )


cdef dict missing_fields(const Missing* missing, int cell_type, int target_type):
    return {
        "omit_nan": missing.omit_nan, "has_nat": missing.has_nat,
        "where_hides": missing.where_hides, "fill_is_hidden": missing.fill_is_hidden,
        "min_count": missing.min_count,
        "nodata": python_number(missing.nodata, cell_type) if missing.has_nodata else None,
        "fill": python_number(missing.fill, target_type) if missing.has_fill else None,
        "avoided": python_number(missing.avoided, target_type) if missing.avoids else None,
    }


cdef tuple names_of_option_groups():
    cdef Options options
    memset(&options, 0, sizeof(options))
    return tuple(<dict>options)


cdef tuple OPTION_GROUPS = names_of_option_groups()


cdef Options options_from(options) except *:
    """Cython fills a struct from a dict with the same keys."""
    return {group: getattr(options, group)._asdict() for group in OPTION_GROUPS}


def result_type(options, int source_type):
    cdef Options own = options_from(options)
    return planner.result_type(options.operation.number, source_type, &own)


cdef Request request_from(given, Axis* axes) except *:
    cdef Request request
    options, missing = given.options, given.options.missing
    request.operation, request.options = options.operation.number, options_from(options)
    request.axes, request.rank = axes, min(len(given.windows), <Py_ssize_t>MOST_AXES)
    for number in range(request.rank):
        axes[number] = axis_from(given.windows[number])
    request.planes, request.terms = given.planes, len(options.coeffs)
    request.source_type, request.target_type = given.source_type, given.target_type
    request.footprint = table_of_footprint(given.footprint)
    request.weights_type = given.weights_type
    request.mask, request.mask_type = MASK_KINDS[given.mask], given.mask_type
    request.omit_nan, request.has_nat = missing.omit_nan, missing.has_nat
    request.has_where, request.where_hides = given.has_where, missing.where_hides
    request.masked, request.min_count = given.masked, missing.min_count
    request.nodata, request.fill = number_from(missing.nodata), number_from(missing.fill)
    request.pad_value = number_from(options.pad_value)
    request.declared_nodata = number_from(given.declared_nodata)
    request.fill_value = number_from(given.fill_value)
    return request


cdef object options_of_job(options, const Job* job, int cell_type):
    """The Python record, with all that the planner chose."""
    return options._replace(
        missing=options.missing._replace(
            **missing_fields(&job.missing, cell_type, job.target_type)
        ), pad_value=python_number(job.pad_value, cell_type), compact_mask=job.compact_mask,
        average=options.average._replace(divisor=job.options.average.divisor),
    )


def plan_job(given):
    cdef Axis axes[MOST_AXES]
    cdef Request request = request_from(given, axes)
    cdef Job job
    require_accepted(planner.plan_job(&request, &job))
    options, gradient = options_of_job(given.options, &job, request.source_type), None
    mask_type, operation = job.mask_type, options.operation.gradient
    if operation is not None:
        planner.plan_gradient(&job, operation.number)
        gradient = options_of_job(options, &job, request.source_type)._replace(operation=operation)
    return options, gradient, mask_type
