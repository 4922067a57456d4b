"""What a container says about its values: its fill values, its unit and the labels of its axes.

Containers are recognised by their public attributes, so that none of their libraries is imported.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .dtypes import DType, has_nan, is_time

# The CF conventions name the values of missing cells in these attributes.
FILL_ATTRIBUTES = ("_FillValue", "missing_value")


class Labels(NamedTuple):
    """The axes of an xarray or pandas object."""

    library: str
    names: tuple[Hashable, ...]
    indexes: Mapping[Hashable, Any]  # a pandas Index for each name that has one


def attribute(array: Any, name: str) -> Any:
    """Passes over __getattr__, through which xarray, pandas and netCDF4 show the user's labels."""
    try:
        return object.__getattribute__(array, name)
    except AttributeError:
        return None


def _attrs(array: Any) -> Mapping[str, Any]:
    attrs = attribute(array, "attrs")
    return attrs if isinstance(attrs, Mapping) else {}


def fill_values(name: str, array: Any, dtype: DType) -> list[Any]:
    """The values that the `attrs` of `array` declare as missing, as cells of type `dtype`.

    NaN is left out, because `nan_policy` decides about it. So is a value that no cell can have.
    """
    attrs, cells = _attrs(array), []
    for key in FILL_ATTRIBUTES:
        if attrs.get(key) is None or dtype.kind in "OSU":
            continue
        for value in _numbers(name, key, attrs[key]):
            cell = _as_cell(value, dtype)
            if cell is not None and cell not in cells:
                cells.append(cell)
    return cells


def _numbers(name: str, key: str, declared: Any) -> Any:
    values = np.ravel(declared)
    try:
        return values.astype(float) if values.dtype.kind in "OSU" else values
    except (TypeError, ValueError):
        raise TypeError(
            f"{name} has the attribute {key}={declared!r}, which is not a number: pass "
            f"numpy.asarray({name}), and the value of its missing cells as nodata"
        ) from None


def _as_cell(value: Any, dtype: DType) -> Any:
    if value != value or is_time(value.dtype) != is_time(dtype):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        cell = value.astype(dtype)
    if has_nan(dtype):  # a float64 attribute names the nearest float32 cell
        return cell if np.isinf(cell) == np.isinf(value) else None
    return cell if cell.item() == value.item() else None


def _unit_of(array: Any) -> str:
    """An empty string stands for none."""
    units = attribute(array, "unit"), attribute(array, "units"), _attrs(array).get("units")
    unit = next((str(unit) for unit in units if unit is not None), "")
    return "" if unit == "dimensionless" else unit


def refuse_quantity(name: str, array: Any) -> None:
    """Refuse an array that computes with its unit, such as astropy's and pint's quantities."""
    if attribute(array, "dims") is not None:
        array = attribute(array, "data")
    is_quantity = hasattr(type(array), "to_value") or hasattr(type(array), "magnitude")
    if is_quantity and _unit_of(array):
        raise TypeError(
            f"{name} is a {type(array).__name__} in the unit {_unit_of(array)}, which pypool would "
            "drop: pass its plain numbers, such as astropy's .value or pint's .magnitude, and "
            "give the result its unit"
        )


def require_one_unit(arrays: Mapping[str, Any]) -> None:
    """Refuse arrays whose numbers cannot be compared, since they are labelled with other units."""
    units = {name: unit for name, array in arrays.items() if (unit := _unit_of(array))}
    first = next(iter(units), "")
    for name, unit in units.items():
        if unit != units[first]:
            raise ValueError(
                f"{name} is in the unit {unit}, but {first} is in {units[first]}: convert them to "
                "one unit, and pass plain arrays"
            )


def _labels_of(array: Any) -> Labels | None:
    dims, axes = attribute(array, "dims"), attribute(array, "axes")
    if isinstance(dims, tuple):
        return Labels("xarray", dims, attribute(array, "indexes") or {})
    if isinstance(axes, list) and all(hasattr(index, "equals") for index in axes):
        indexes: dict[Hashable, Any] = dict(zip(("index", "columns"), axes, strict=False))
        return Labels("pandas", tuple(indexes), indexes)
    return None


def is_labelled(array: Any) -> bool:
    return _labels_of(array) is not None


def matching_axes(name: str, array: Any, other_name: str, other: Any) -> list[int] | None:
    """For each axis of `array`, the axis of `other` that has its name.

    It gives None unless both are labelled by one library. Axes of one name must have equal labels.
    """
    own, others = _labels_of(array), _labels_of(other)
    if own is None or others is None or own.library != others.library:
        return None
    by_position = f"or pass numpy.asarray({name}) to match by position"
    for axis in own.names:
        if axis not in others.names:
            raise ValueError(
                f"{name} has the dimension {axis!r}, but {other_name} has only {others.names}: "
                f"rename it, {by_position}"
            )
        both_indexed = axis in own.indexes and axis in others.indexes
        if both_indexed and not own.indexes[axis].equals(others.indexes[axis]):
            raise ValueError(
                f"{name} and {other_name} have different labels along {axis!r}: align them, "
                f"{by_position}"
            )
    return [others.names.index(axis) for axis in own.names]
