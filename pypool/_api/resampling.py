"""Area pooling and pyramids."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from numpy.typing import DTypeLike

from .._core import defer
from .._execute import pyramid as execute
from .._execute.pooling import pool
from .._spec.arguments import choice
from .._spec.operations import Options
from .._spec.options import (
    average_options,
    extremum_options,
    mode_options,
    quantile_options,
    statistic_options,
)
from .._spec.windows import Ints, by_area
from . import hints
from .hints import Host, NumPy

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MISSING = {"nan_policy": "propagate", "nodata": None, "min_count": 1, "fill": None}
# For each op: its Options from its own options and then the missing ones, and if it takes dtype.
_OPS: dict[str, tuple[Callable[..., Options], dict[str, Any], bool]] = {
    "avg": (average_options, {"count_include_pad": False, "divisor": None}, True),
    "sum": (partial(statistic_options, "SUM"), {}, True),
    "min": (partial(extremum_options, True), {}, False),
    "max": (partial(extremum_options, False), {}, False),
    "mode": (mode_options, {"ties": "smallest"}, False),
    "median": (partial(quantile_options, 0.5), {"method": "linear"}, True),
}


# fmt: off
@overload
def area_pool(x: Host, output_size: Ints, **keywords: Unpack[hints.AdaptiveAverage]) -> NumPy: ...
@overload
def area_pool(x: object, output_size: Ints, **keywords: Unpack[hints.AdaptiveAverage]) -> Any: ...
# fmt: on
def area_pool(
    x: Any,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Resample to any size, weighing each cell by the part of it that lies in an output.

    Output i of n is the mean over [iL / n, (i + 1)L / n) of an axis of length L, so the mean of
    the whole is kept. `min_count` counts the cells that an output touches. See `avg_pool` for the
    other parameters.

    >>> pypool.area_pool([0, 10, 20, 30, 40], 3).tolist()
    [4.0, 20.0, 36.0]
    """
    windows = defer(by_area, output_size, axes)
    options = defer(average_options, False, None, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]


# fmt: off
@overload
def pyramid(x: Host, op: str = ..., factor: Ints = ..., *, levels: int | None = ...,
    **options: Unpack[hints.Pyramid]) -> list[NumPy]: ...
@overload
def pyramid(x: object, op: str = ..., factor: Ints = ..., *, levels: int | None = ...,
    **options: Unpack[hints.Pyramid]) -> list[Any]: ...
# fmt: on
def pyramid(
    x: Any,
    op: str = "avg",
    factor: Ints = 2,
    *,
    levels: int | None = None,
    axes: Ints | None = None,
    **options: Any,
) -> list[Any]:
    """Ever smaller versions of x, from one read of it. The list does not hold x itself.

    Parameters
    ----------
    op : "avg", "sum", "min", "max", "mode" or "median"
        Level n (from 1) equals pooling x itself by ``factor**n`` with ``ceil_mode=True``, except
        that a median pools the level before. Levels keep x's type, but for sums.
    factor : int or sequence of int
        How much each level shrinks the pooled `axes`, which are chosen as in `max_pool`.
    levels : int
        How many. By default they go on until every axis that shrinks has length 1.
    **options
        Those of the op's function that leave the windows alone, such as `nodata`, `where` and
        `dtype`. An `out` is a list with an array for each level.

    Examples
    --------
    >>> [level.tolist() for level in pypool.pyramid(np.uint8([0, 1, 0, 0, 9]))]
    [[1, 0, 9], [0, 9], [2]]
    """
    make_options, own, takes_dtype = _OPS[choice("op", op, tuple(_OPS))]
    defaults = own | _MISSING
    operands = ["where", "device", "out", *["dtype"] * takes_dtype]
    for name in options:
        if name not in (*defaults, *operands):
            known = ", ".join([*defaults, *operands])
            raise TypeError(f"a pyramid with op {op!r} has no option {name!r}; it takes {known}")
    checked = make_options(*(options.pop(name, default) for name, default in defaults.items()))
    made: list[Any] = execute.pyramid(x, checked, factor, levels, axes, **options)
    return made
