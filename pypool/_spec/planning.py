"""Hand a parsed call to the planner in ``pyx/core/planner/``, and word its verdict.

Every back end runs the Job that comes out of here.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from .. import _core
from .._core import ByRole, Refusal
from . import dtypes
from .dtypes import BOOL, FLOAT64, DType, as_real, type_number
from .footprints import Footprint
from .numbers import Scalar, as_number, cannot_hold
from .operations import Missing, Operation, Options
from .plan import Axis, Plan

Slot = tuple[str, int | None]  # a place in a ByRole


class MaskMode(Enum):
    NONE = "none"
    STORED = "stored"  # for pypool's own use, and only if the operation has a mask
    EXPOSED = "exposed"


NO_MASK, STORED, EXPOSED = MaskMode  # quicker to look up than members are


class Markings(NamedTuple):
    """How an input marks its missing cells, apart from the options of the call."""

    has_where: bool = False
    where_hides: bool = False  # `where` is true at the missing cells
    masked: bool = False  # the result is to be a masked array
    fill_value: Scalar | None = None  # of a masked array, if its user has set one
    nodata: Scalar | None = None  # that the container declares, if the call gives no other
    weights_dtype: DType | None = None  # if the cells have weights


class Job(NamedTuple):
    """A planned operation, for arrays of any layout on any back end."""

    plan: Plan | None  # an elementwise operation has none
    options: Options
    results: ByRole[DType]  # the type of each array that it writes


class Planned(NamedTuple):
    job: Job
    gradient: Options | None


class Request(NamedTuple):
    """The struct of that name in ``pyx/core/planner/planner.pxd``. Its values are real numbers."""

    options: Options
    windows: tuple[Axis, ...]
    footprint: Footprint | None
    planes: float
    source_type: int
    target_type: int
    weights_type: int
    mask: str
    mask_type: int
    has_where: bool
    masked: bool
    declared_nodata: float | None
    fill_value: float | None


class CellTypes(NamedTuple):
    source: DType
    target: DType


def cell_types(options: Options, source: DType, requested: object = None) -> CellTypes:
    """Check the type of x, and choose that of the result unless one is `requested`."""
    operation = options.operation
    is_complex = dtypes.is_complex(source) and operation.takes_complex
    if not (is_complex or (dtypes.is_time(source) and operation.takes_times)):
        dtypes.supported("x", source)
    default = source = dtypes.native(source)
    number = _core.result_type(options, type_number(as_real(source)))
    if source.kind in "mMc":
        default = source if operation.like_cells else dtypes.numbered(number)
    elif number != type_number(source):
        default = dtypes.numbered(number)
    if requested is None:
        return CellTypes(source, default)
    target = dtypes.numeric("dtype", requested, is_complex)
    if default.kind in "mMc" and target.kind != default.kind:
        raise TypeError(f"dtype is {target}, which cannot hold a result from x of dtype {source}")
    return CellTypes(source, target)


def plan_job(
    plan: Plan | None,
    options: Options,
    types: CellTypes,
    markings: Markings | None = None,
    mode: MaskMode = NO_MASK,
    mask_dtype: DType | None = None,
) -> Planned:
    """Plan a forward pass and its gradient, from options as the caller gave them."""
    markings = markings or Markings()

    def plan_part(part: Callable[[complex], float]) -> tuple[Options, Options | None, int]:
        request = _request(plan, options, types, markings, part)
        return _core.plan_job(request._replace(mask=mode.value, mask_type=type_number(mask_dtype)))

    try:
        forward, gradient, mask_number = plan_part(lambda number: number.real)
        if dtypes.is_complex(types.source):
            forward = _as_complex(forward, plan_part(lambda number: number.imag)[0])
    except Refusal as refusal:
        raise ValueError(_worded(refusal, plan, options, types, markings, mask_dtype)) from None
    if mask_number < 0:
        mask_dtype = None
    elif mode is not EXPOSED or mask_dtype is None:
        mask_dtype = dtypes.numbered(mask_number)
    results = ByRole(
        target=types.target,
        mask=mask_dtype,
        gaps=BOOL if markings.masked else None,
    )
    return Planned(Job(plan, forward, results), gradient)


def gradient_of(options: Options | _core.Deferred[Options]) -> Options:
    """The options of a backward function, which has no forward pass and no special values."""
    gradient = plan_job(None, _core.resolve(options), CellTypes(FLOAT64, FLOAT64)).gradient
    assert gradient is not None
    return gradient


def mask_type(plan: Plan, mode: MaskMode, requested: DType | None = None) -> DType | None:
    """The type of the mask that max pooling writes for these windows."""
    options, types = Options(Operation.EXTREMUM), CellTypes(FLOAT64, FLOAT64)
    return plan_job(plan, options, types, None, mode, requested).job.results.mask


def require_within_limits(plan: Plan, options: Options) -> None:
    """Refuse the windows of a backward pass if the planner would refuse them going forward."""
    bare = Options(options.operation, average=options.average)
    plan_job(plan.without_pad_value(), bare, CellTypes(FLOAT64, FLOAT64))


def _request(
    plan: Plan | None,
    options: Options,
    types: CellTypes,
    markings: Markings,
    part: Callable[[complex], float],
) -> Request:
    """The request for real cells, or for one `part` of complex ones."""

    def in_x(name: str, value: Scalar | None) -> float | None:
        return None if value is None else part(as_number(name, value, "x", types.source))

    given = options.missing
    fill = given.fill
    missing = given._replace(
        nodata=math.nan if given.nodata != given.nodata else in_x("nodata", given.nodata),
        fill=None if fill is None else part(as_number("fill", fill, "the result", types.target)),
        has_nat=dtypes.is_time(types.source),
        where_hides=markings.where_hides,
    )
    pad_value = 0 if plan is None or not plan.pads_with_constant else plan.pad_value
    if type(pad_value) is not int or pad_value != 0:  # the default suits times too
        pad_value = part(as_number("pad_value", pad_value, "x", types.source))
    return Request(
        options=options._replace(missing=missing, pad_value=pad_value),
        windows=() if plan is None else plan.windows,
        footprint=None if plan is None else plan.footprint and plan.squeezed().footprint,
        planes=1 if plan is None else math.prod(plan.input_shape) // max(plan.cells, 1),
        source_type=type_number(as_real(types.source)),
        target_type=type_number(as_real(types.target)),
        weights_type=type_number(markings.weights_dtype),
        mask=NO_MASK.value,
        mask_type=-1,
        has_where=markings.has_where,
        masked=markings.masked,
        declared_nodata=in_x("nodata", markings.nodata),
        fill_value=in_x("fill_value", markings.fill_value),
    )


def _as_complex(real: Options, imaginary: Options) -> Options:
    """Join the special values that the planner chose for the two parts of complex cells."""

    def joined(first: Scalar | None, second: Scalar | None) -> complex | None:
        if isinstance(first, float) and isinstance(second, float):
            return complex(first, second)
        return None

    own, other = real.missing, imaginary.missing
    missing: Missing = own._replace(
        nodata=joined(own.nodata, other.nodata),
        fill=joined(own.fill, other.fill),
        avoided=joined(own.avoided, other.avoided),
    )
    return real._replace(
        missing=missing, pad_value=joined(real.pad_value, imaginary.pad_value) or 0
    )


def _worded(
    refusal: Refusal,
    plan: Plan | None,
    options: Options,
    types: CellTypes,
    markings: Markings,
    mask_dtype: DType | None,
) -> str:
    given = options.missing
    nodata = markings.nodata if given.nodata is None else given.nodata
    match refusal.cause:
        case "nodata not in x":
            return cannot_hold("nodata", nodata, "x", types.source)
        case "fill not in result":
            return cannot_hold("fill", given.fill, "the result", types.target)
        case "nodata not in result":
            problem = cannot_hold("nodata", nodata, "the result", types.target)
            return f"{problem}: pass a fill for the windows without data"
        case "gaps without fill":
            cause = (
                "where" if markings.has_where else "ddof" if options.variance.ddof else "min_count"
            )
            remedy = "fill or nodata" if options.operation.like_cells else "fill"
            return (
                f"under {cause} a window may have too few cells, and a result of dtype "
                f"{types.target} has no NaN to say so: pass {remedy}"
            )
        case "mask too narrow":
            return (
                f"mask_dtype {mask_dtype} holds indices up to {refusal.limit}, but they reach "
                f"{refusal.found}"
            )
        case "footprint not taken":
            return f"kernel is a footprint, which {options.noun} pooling does not take"
        case "ranges not taken":
            return f"kernel has Ranges, which {options.noun} pooling does not take"
        case "weights not taken":
            return (
                "kernel has Weights, which only sums and averages take: pass a footprint to choose "
                f"the cells of a window for the {options.noun}"
            )
        case "negative weights":
            return "kernel has negative Weights, which an average does not take: use sum_pool"
        case "mask unsigned":
            return f"mask_dtype {mask_dtype} cannot hold the -1 of a window without a winner"
    assert plan is not None  # the other causes are about windows
    if refusal.cause == "pad_value not in x":
        return cannot_hold("pad_value", plan.pad_value, "x", types.source)
    kernel = tuple(window.kernel for window in plan.windows)
    padding = tuple((window.before, window.after) for window in plan.windows)
    return f"with kernel {kernel} and padding {padding} on {plan.input_shape}, {refusal.reason}"
