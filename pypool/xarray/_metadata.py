"""The attributes and encoding of a result, which must describe it and not its input."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple, cast

import numpy as np
import xarray as xr

from .._spec.containers import FILL_ATTRIBUTES, fill_values
from .._spec.numbers import Scalar
from .._windowed.statistic import Statistic

Attributes = dict[Hashable, object]

# An encoding's keys that fit values into a file's type. A result may need more range or digits.
_PACKING = (
    *("dtype", "rasterio_dtype", "scale_factor", "add_offset", "_Unsigned", *FILL_ATTRIBUTES),
    *("least_significant_digit", "significant_digits", "filters"),
)
# Readers mask the values outside these, where a sum or a variance may well lie.
_RANGES = ("valid_range", "valid_min", "valid_max", "actual_range")

# The names, axis attribute and standard names by which rioxarray finds a raster's dimensions.
_COLUMN_NAMES = ("x", "X", "longitude", "projection_x_coordinate")
_ROW_NAMES = ("y", "Y", "latitude", "projection_y_coordinate")


class Blocks(NamedTuple):
    """How a dimension is coarsened."""

    size: int = 1
    first_cell: int = 0  # of the first block, which is negative if that starts in padding


def fill_values_of(variable: xr.Variable) -> list[Scalar]:
    """The values that the variable's attributes declare as missing."""
    return fill_values("it", variable, variable.dtype)


def result_attrs(
    variable: xr.Variable, statistic: Statistic | None, keep_attrs: bool
) -> Attributes:
    """The attributes of a variable's statistic or, without a statistic, of its copy."""
    attrs = dict(variable.attrs) if keep_attrs else {}
    if fill_values_of(variable):
        marks = {key: variable.attrs[key] for key in FILL_ATTRIBUTES if key in variable.attrs}
        if statistic is None or statistic.picks_a_cell:
            attrs |= marks  # even without keep_attrs, or its gaps would read as data
        else:
            attrs = {key: value for key, value in attrs.items() if key not in marks}
    if statistic is None or statistic.name not in ("sum", "var", "std", "count"):
        return attrs
    return _rescaled({key: value for key, value in attrs.items() if key not in _RANGES}, statistic)


def _rescaled(attrs: Attributes, statistic: Statistic) -> Attributes:
    """For values that are still packed, the scale and offset that unpack their statistic."""
    if statistic.name == "sum":
        if np.asarray(attrs.get("add_offset", 0)).any():
            raise ValueError(
                f"its values are packed with add_offset={attrs['add_offset']}, which no offset of "
                "their sum can undo: open it with mask_and_scale=True, or call xarray.decode_cf"
            )
        return attrs
    attrs.pop("add_offset", None)
    scale = cast("float | None", attrs.pop("scale_factor", None))
    if scale is not None and statistic.name != "count":
        attrs["scale_factor"] = scale**2 if statistic.name == "var" else abs(scale)
    return attrs


def without_packing(encoding: Mapping[Hashable, object]) -> Attributes:
    return {key: value for key, value in encoding.items() if key not in _PACKING}


def with_coarser_grid(
    variable: xr.Variable, obj: xr.DataArray | xr.Dataset, blocks: Mapping[Hashable, Blocks]
) -> xr.Variable:
    """A grid mapping whose GeoTransform, GDAL's six numbers, places the blocks and not the cells.

    If the raster's dimensions cannot be told, the transform is dropped, and readers then work it
    out from the coordinates. Any other variable is returned as it is.
    """
    if "GeoTransform" not in variable.attrs:
        return variable
    variable = variable.copy(deep=False)
    transform = variable.attrs.pop("GeoTransform")
    column_dim, row_dim = _find_dim(obj, _COLUMN_NAMES), _find_dim(obj, _ROW_NAMES)
    if column_dim is None or row_dim is None:
        return variable
    columns, rows = blocks.get(column_dim, Blocks()), blocks.get(row_dim, Blocks())
    # Each row of the matrix gives a map coordinate from (1, column, row).
    old = np.array(transform.split() if isinstance(transform, str) else transform, float)
    to_cells = [[1, 0, 0], [columns.first_cell, columns.size, 0], [rows.first_cell, 0, rows.size]]
    new = old.reshape(2, 3) @ to_cells
    variable.attrs["GeoTransform"] = " ".join(map(str, new.ravel().tolist()))
    return variable


def _find_dim(obj: xr.DataArray | xr.Dataset, names: tuple[str, ...]) -> Hashable | None:
    """The first dimension whose name, axis attribute or standard name is among `names`."""
    for dim in obj.dims:
        attrs = obj.coords[dim].attrs if dim in obj.coords else {}
        if any(name in names for name in (dim, attrs.get("axis"), attrs.get("standard_name"))):
            return dim
    return None
