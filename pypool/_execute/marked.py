"""Separate an input's cells from what marks them as missing, and put a masked result together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backends.placement import is_on_cuda
from .._core import ByRole, Deferred, prepared, resolve
from .._spec.containers import fill_values, matching_axes
from .._spec.conversion import cells_and_mask, cells_and_own_mask, is_lazy
from .._spec.dtypes import DType, is_floating, native, supported
from .._spec.numbers import Scalar
from .._spec.operations import Options
from .._spec.planning import Markings

_FLOATING_FILL_VALUE = 1e20  # the default fill_value of NumPy's own floating types


class Marked(NamedTuple):
    """An input of any library, with what marks some of its cells as missing."""

    cells: Any
    where: Any = None  # of their shape
    hides: bool = False  # whether `where` is true at the missing cells
    masked: bool = False  # whether the result is to be a masked array
    fill_value: Scalar | None = None  # a MaskedArray's, if its user has set one
    nodata: Scalar | None = None  # the fill value that its container declares
    weights: Any = None  # of the cells, in their shape

    def inputs(self) -> ByRole[Any]:
        return ByRole(self.cells, where=self.where, weights=self.weights)

    def markings(self) -> Markings:
        has_where = self.where is not None
        dtype = None if self.weights is None else native(self.weights.dtype)
        return Markings(has_where, self.hides, self.masked, self.fill_value, self.nodata, dtype)


def with_markings(
    x: object, options: Options | Deferred[Options], where: object, device: object, out: object
) -> object:
    """A Marked, or the plain cells of `x` if nothing excludes any."""
    if type(x) is Marked or (where is None and type(x) is np.ndarray):
        return x
    cells, mask = split("x", x, cells_and_own_mask)
    # netCDF4 puts a mask on all that it reads. If it hides nothing, it must not fail a call.
    if isinstance(mask, np.ndarray) and _needs_plain_result(device, out):
        mask = mask if np.ma.isMaskedArray(x) or mask.any() else None
    present = None if where is None else _where_of_cells(where, x, cells)
    result = Marked(cells, present)
    if mask is not None:
        result = _with_mask(result, mask)._replace(fill_value=_own_fill_value(x))
    in_container = cells is not x and isinstance(cells, np.ndarray)
    if in_container and (values := fill_values("x", x, cells.dtype)):
        return with_fill_values(result, values, resolve(options).missing.nodata)
    return cells if where is None and mask is None else result


def with_weights(source: object, weights: object, x: object) -> Marked:
    """Add the weights of the cells to the `source` that `with_markings` gave for `x`."""
    marked = source if type(source) is Marked else Marked(source)
    values, unknown = split("weights", weights)
    if unknown is not None and (is_lazy(unknown) or unknown.any()):
        raise TypeError("weights must not have masked entries: fill them with 0")
    values = _aligned("weights", values, weights, x, marked.cells)
    supported("weights", values.dtype)
    return marked._replace(weights=_broadcast("weights", values, marked.cells))


def _with_mask(x: Marked, mask: Any) -> Marked:
    if isinstance(mask, np.ndarray) and not any(mask.strides) and not mask.flat[:1].any():
        return x._replace(masked=True)  # it is one False for all cells
    if x.where is None:
        return x._replace(where=mask, hides=True, masked=True)
    return x._replace(where=x.where > mask, masked=True)


def with_fill_values(x: Marked, values: list[Scalar], nodata: Scalar | None = None) -> Marked:
    """Exclude the cells that have any of these values, in a call with the given `nodata`.

    The kernels test for one value, so any others become a `where`.
    """
    if nodata != nodata:  # that only asks to omit NaN
        nodata = None
    if nodata is None:
        x, values = x._replace(nodata=values[0]), values[1:]
    others = [value for value in values if nodata is None or value != nodata]
    if not others:
        return x
    excluded = np.isin(x.cells, np.array(others))
    if x.where is None:
        return x._replace(where=excluded, hides=True)
    return x._replace(where=x.where | excluded if x.hides else x.where > excluded)


def _own_fill_value(x: Any) -> Any:
    """The fill_value of a masked array or of its Dask chunks, or None if it is NumPy's default."""
    if is_lazy(x):
        from .._backends.dask import masked

        x = masked.sample_of(x)
    if not (isinstance(x, np.ma.MaskedArray) and x.ndim):
        return None
    if not (x.dtype.kind in "biufcmM" or _is_bfloat16(x.dtype)):
        return None
    # Reading it from x would store the default there, after which a bfloat16 x has no view().
    try:
        value = np.ndarray.view(x).fill_value
    except TypeError:  # other code, such as Dask's, has stored that default already
        return None
    if _is_bfloat16(x.dtype):
        is_default = isinstance(value, bytes) or value == x.dtype.type(_FLOATING_FILL_VALUE)
        return None if is_default else value
    return None if value in prepared(_default_fill_values, x.dtype) else value


def _default_fill_values(dtype: DType) -> tuple[Scalar, Scalar]:
    """NumPy keeps its default in a wide type, or else wraps it around, as to 63 in a byte."""
    default = np.array(np.ma.default_fill_value(dtype))
    with np.errstate(over="ignore"):
        return default.flat[0], default.astype(dtype).flat[0]


def _is_bfloat16(dtype: DType) -> bool:
    """NumPy takes this type for raw bytes, and so gives it the default fill_value b'???'."""
    return dtype.kind == "V" and is_floating(dtype)


def _needs_plain_result(device: object, out: object) -> bool:
    return str(device).startswith("cuda") or not (out is None or np.ma.isMaskedArray(out))


def split(
    name: str, array: Any, convert: Callable[[str, Any], tuple[Any, Any]] = cells_and_mask
) -> tuple[Any, Any]:
    """The cells, and the mask or None. `convert` gives those of an array in host memory."""
    if type(array) is np.ndarray:
        return array, None
    if is_lazy(array):
        from .._backends.dask import masked

        return masked.split(name, array)
    if is_on_cuda(array):
        return array, None
    return convert(name, array)


def _where_of_cells(where: Any, x: Any, cells: Any) -> Any:
    """`where` with the shape of `cells`, which are those of the container `x`."""
    both_plain = type(where) is np.ndarray and type(cells) is np.ndarray
    if both_plain and where.dtype == bool and where.shape == cells.shape:
        return where
    present, unknown = split("where", where)
    present = _aligned("where", present, where, x, cells)
    if present.dtype != bool:
        raise TypeError(f"where must be an array of booleans, but has dtype {present.dtype}")
    if unknown is not None:
        present = present > _aligned("where", unknown, where, x, cells)
    return _broadcast("where", present, cells)


def _aligned(name: str, array: Any, container: Any, x: Any, cells: Any) -> Any:
    """An array from the argument `container`, with its axes where any labels of `x` put them."""
    if (axes := matching_axes(name, container, "x", x)) is not None:
        array = _moved(array, axes, cells.ndim)
    if is_on_cuda(array) or is_on_cuda(cells):
        from .._backends.cuda import imported

        return imported(name, array)
    return array


def _broadcast(name: str, array: Any, cells: Any) -> Any:
    if is_on_cuda(array):
        from .._backends.cuda import imported

        cells = imported("x", cells)
    if array.shape == cells.shape:
        return array
    pairs = zip(reversed(array.shape), reversed(cells.shape), strict=False)
    if array.ndim > cells.ndim or any(own not in (1, length) for own, length in pairs):
        raise ValueError(
            f"{name} has shape {array.shape}, which does not broadcast to x's {cells.shape}"
        )
    if is_on_cuda(array):
        return array.broadcast_to(cells.shape)
    if is_lazy(cells) or is_lazy(array):
        from .._backends.dask import masked

        return masked.broadcast(array, cells.shape)
    return np.broadcast_to(array, cells.shape)


def _moved(array: Any, axes: list[int], rank: int) -> Any:
    """A view of the given rank, in which axis n of `array` has become `axes[n]`."""
    others = tuple(axis for axis in range(rank) if axis not in axes)
    return np.expand_dims(array.transpose(np.argsort(axes)), others)


def cells_of_masked_out(out: object) -> Any:
    """The cells of the `out` of a masked result."""
    if not isinstance(out, np.ma.MaskedArray) or out.hardmask:
        raise TypeError(
            f"x is masked, so out must be a MaskedArray with a soft mask, not this "
            f"{type(out).__name__}: it could not say which windows have too few cells"
        )
    return out.data


def with_gaps(values: Any, gaps: Any, fill_value: Scalar | None, out: Any = None) -> Any:
    """The masked result. Its `fill_value` is a number as in Options, or None for the default."""
    if out is not None:
        out.mask = gaps
        return out
    # Dask drops a fill_value that differs between chunks, as a bfloat16 NaN seems to.
    is_dropped = fill_value != fill_value and is_lazy(values)
    if _is_bfloat16(values.dtype) and (fill_value is None or is_dropped):
        fill_value = _FLOATING_FILL_VALUE
    typed = None if fill_value is None else np.array(fill_value, values.dtype).flat[0]
    if is_lazy(values):
        from .._backends.dask import masked

        return masked.join(values, gaps, typed)
    return np.ma.MaskedArray(values, gaps, fill_value=typed, shrink=False)


def without_gaps(name: str, gradient: Any) -> Any:
    """A masked gradient counts as 0."""
    cells, mask = split(name, gradient)
    return cells if mask is None else np.where(mask, np.zeros((), cells.dtype), cells)
