"""Area pooling and pyramids."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple, overload

from numpy.typing import DTypeLike

from .._core import defer
from .._execute import pyramid as execute
from .._execute.pooling import pool
from .._spec.arguments import Int, Real, choice, synonyms
from .._spec.levels import Factors
from .._spec.operations import Options
from .._spec.options import (
    Method,
    NanPolicy,
    Ties,
    average_options,
    extremum_options,
    mode_options,
    quantile_options,
    statistic_options,
)
from .._spec.windows import Ints, by_area
from . import hints
from .hints import AnyArray, Host, NumPy, Value

if TYPE_CHECKING:
    from typing_extensions import Unpack

PyramidOp = Literal["avg", "mean", "sum", "min", "max", "mode", "median"]


class _PyramidKeywords(hints.Weighted, total=False):
    count_include_pad: bool
    divisor: Real | None
    method: Method
    ties: Ties


class _Statistic(NamedTuple):
    """What a pyramid needs to know about one `op`."""

    make_options: Callable[..., Options]  # from the values of `own`, and then of _MISSING
    own: dict[str, object]  # its own options, with their defaults
    takes_dtype: bool


_MISSING = {"nan_policy": "propagate", "nodata": None, "min_count": 1, "fill": None}
_MEAN = _Statistic(average_options, {"count_include_pad": False, "divisor": None}, True)
_STATISTICS = {
    "avg": _MEAN,
    "mean": _MEAN,
    "sum": _Statistic(partial(statistic_options, "SUM"), {}, True),
    "min": _Statistic(partial(extremum_options, True), {}, False),
    "max": _Statistic(partial(extremum_options, False), {}, False),
    "mode": _Statistic(mode_options, {"ties": "smallest"}, False),
    "median": _Statistic(partial(quantile_options, 0.5), {"method": "linear"}, True),
}
_OP_ADVICE = {
    **synonyms("op", {"average": "mean", "maximum": "max", "minimum": "min", "med": "median"}),
    **{f"nan{op}": f"write op={op!r}, nan_policy='omit'" for op in _STATISTICS},
    "nearest": "write op='mode' for labels, or slice x to keep every other cell",
}
# The keywords of scikit-image, tinybrain and NumPy, with pypool's own for each.
_KEYWORDS = {
    "downscale": "factor",
    "max_layer": "levels",
    "num_mips": "levels",
    "channel_axis": "axes, which lists all the other axes",
    "axis": "axes",
    "func": "op",
}


# fmt: off
@overload
def area_pool(x: Host, output_size: Ints, **keywords: Unpack[hints.Weighted]) -> NumPy: ...
@overload
def area_pool(x: object, output_size: Ints, **keywords: Unpack[hints.Weighted]) -> AnyArray: ...
# fmt: on
def area_pool(
    x: object,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    weights: object = None,
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Resample to any size, weighting each cell by the fraction of it that an output covers.

    With n outputs along an axis of length L, output i is the mean over the interval from i * L / n
    to (i + 1) * L / n. This keeps the mean of the whole array. `min_count` counts the present cells
    that an output touches.

    Parameters
    ----------
    %(x)s
    %(output_size)s
    %(axes)s
    %(weights)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out)s

    Returns
    -------
    %(y)s

    See Also
    --------
    adaptive_avg_pool : Counts a shared cell in full in both of its windows.
    avg_pool : The mean of windows of a given size.
    pyramid : Means at several scales, from one read of the input.

    Examples
    --------
    >>> pypool.area_pool([0, 10, 20, 30, 40], 3).tolist()
    [4.0, 20.0, 36.0]
    """
    windows = defer(by_area, output_size, axes)
    options = defer(average_options, False, None, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where, weights=weights)[0]


# fmt: off
@overload
def pyramid(x: Host, op: PyramidOp = ..., factor: Factors = ..., *, levels: Int | None = ...,
    **options: Unpack[_PyramidKeywords]) -> list[NumPy]: ...
@overload
def pyramid(x: object, op: PyramidOp = ..., factor: Factors = ..., *, levels: Int | None = ...,
    **options: Unpack[_PyramidKeywords]) -> list[AnyArray]: ...
# fmt: on
def pyramid(
    x: object,
    op: PyramidOp = "avg",
    factor: Factors = 2,
    *,
    levels: Int | None = None,
    axes: Ints | None = None,
    **options: object,
) -> list[AnyArray]:
    """Make ever smaller versions of `x`, from one read of it.

    Level n, counted from 1, equals `x` itself pooled with ``ceil_mode=True`` and a kernel that is
    the product of the first n factors. Only a median pools the level before instead.

    Parameters
    ----------
    %(x)s
    op : {"avg", "mean", "sum", "min", "max", "mode", "median"}, default "avg"
        The statistic. "mean" is another name for "avg".
    factor : int, sequence of int or list of tuples, default 2
        By how much each level shrinks each pooled axis. A list of tuples has an entry for each
        level, such as ``[(1, 2, 2), (2, 2, 2)]``, and so gives their number.
    levels : int, optional
        The number of levels. By default, levels are added until every axis that shrinks has length
        1.
    %(axes)s
    **options
        The options of the statistic's function that do not describe windows. Every statistic takes
        `nan_policy`, `nodata`, `where`, `min_count`, `fill`, `device` and `out`, which is a list
        with an array for each level. Some also take `dtype`, `divisor`, `weights`, `method` or
        `ties`.

    Returns
    -------
    levels : list of array
        The levels, from the largest to the smallest, without `x` itself. They have the type of `x`,
        unless they are sums or you pass `dtype`.

    See Also
    --------
    area_pool : Resamples to a size that does not divide, without a shift.
    avg_pool : One level of means. It explains the options for missing cells.

    Examples
    --------
    >>> [level.tolist() for level in pypool.pyramid(np.uint8([0, 1, 0, 0, 9]))]
    [[1, 0, 9], [0, 9], [2]]
    """
    if isinstance(op, int):
        raise TypeError(f"op must be a name, not {op}: write factor={op} or levels={op}")
    statistic = _STATISTICS[choice("op", op, tuple(_STATISTICS), _OP_ADVICE)]
    defaults = {**statistic.own, **_MISSING}
    known = [*defaults, "where", "device", "out"]
    if statistic.takes_dtype:
        known.append("dtype")
    if op in ("avg", "mean", "sum"):
        known.append("weights")
    for name in options:
        if name not in known:
            problem = f"a pyramid with op {op!r} has no option {name!r}"
            if name in _KEYWORDS:
                raise TypeError(f"{problem}: write {_KEYWORDS[name]}")
            raise TypeError(f"{problem}; it takes {', '.join(known)}")
    values = [options.pop(name, default) for name, default in defaults.items()]
    checked = statistic.make_options(*values)
    made: list[AnyArray] = execute.pyramid(x, checked, factor, levels, axes, **options)
    return made
