"""Turn an argument into a NumPy array, without dropping a mask or fetching it from elsewhere."""

from __future__ import annotations

import sys
from collections import UserList, deque
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .containers import attribute, fill_values, refuse_quantity, require_one_unit
from .tables import Mask, with_nulls

_SEQUENCES = (list, tuple, deque, UserList)
_SCALARS = (int, float, np.generic)
_MOST_AXES = 64

# DLDeviceType, from dlpack.h. The host's are its own, pinned and managed memory.
_HOST_DEVICES = (1, 3, 11, 13)
_DEVICE_NAMES = {2: "CUDA", 4: "OpenCL", 7: "Vulkan", 8: "Metal", 10: "ROCm", 14: "oneAPI"}


def unmasked(name: str, array: Any) -> NDArray[Any]:
    """The cells of `array`, unless it is a MaskedArray or any of them is masked.

    A mask that hides nothing passes otherwise, since netCDF4 puts one on all that it reads.
    """
    cells, mask = cells_and_mask(name, array)
    if mask is not None and (isinstance(array, np.ma.MaskedArray) or mask.any()):
        raise mask_error(name, array)
    return cells


def mask_error(name: str, array: Any) -> TypeError:
    return TypeError(
        f"{name} ({type(array).__name__}) carries a mask, nulls or fill values, which pypool would "
        "ignore here: pass a plain array. Only the x of a function that takes `where` may have them"
    )


def cells_and_mask(name: str, array: Any) -> tuple[NDArray[Any], Mask]:
    """A plain array; and if it can have missing cells, booleans that are true at those."""
    cells, mask = cells_and_own_mask(name, array)
    if values := fill_values(name, array, cells.dtype):
        marked = np.isin(cells, values)
        return cells, marked if mask is None else marked | mask
    return cells, mask


def cells_and_own_mask(name: str, array: Any) -> tuple[NDArray[Any], Mask]:
    """Do as `cells_and_mask` does, but leave the cells that have a fill value to the caller."""
    if type(array) is np.ma.MaskedArray:  # the most common kind needs none of the tests below
        cells, mask = array.data, np.ma.getmask(array)
        if type(cells) is np.ndarray and type(mask) is np.ndarray and mask.dtype == bool:
            return cells, mask
    if not isinstance(array, _SEQUENCES):
        return _of_object(name, array)
    if _holds_only_plain(name, array):
        return _converted(name, array), None
    named = {f"{name}[{number}]": entry for number, entry in enumerate(array)}
    require_one_unit(named)
    entries = [cells_and_mask(own_name, entry) for own_name, entry in named.items()]
    cells = _converted(name, [entry for entry, _ in entries])
    if all(mask is None for _, mask in entries):
        return cells, None
    masks = np.zeros(cells.shape, bool)
    for number, (_, own_mask) in enumerate(entries):
        if own_mask is not None:
            masks[number] = own_mask
    return cells, masks


def is_lazy(array: Any) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(array))


def require_on_host(name: str, array: Any) -> None:
    if is_lazy(array) and type(array).__module__.startswith("dask_array"):
        raise TypeError(
            f"{name} is an array of the dask-array package, which pypool does not take: make it "
            "with the module dask.array, from the dask package"
        )
    if is_lazy(array):
        raise TypeError(
            f"{name} is a lazy {type(array).__name__}, and pypool never computes one: pass one "
            "Dask array, such as x.data from xarray with any _FillValue as nodata, or several "
            "joined with dask.array.stack"
        )
    device = _device(array)
    if device is not None:
        raise TypeError(
            f"{name} is on the device {device}, and pypool never copies an array to the host: "
            "pass one in host memory, or a single CUDA array"
        )


def _of_object(name: str, array: Any) -> tuple[NDArray[Any], Mask]:
    require_on_host(name, array)
    refuse_quantity(name, array)
    if (column_or_table := with_nulls(name, array)) is not None:
        return column_or_table
    converted = _converted(name, array)
    cells, mask = np.asarray(converted), _own_mask(converted)
    if mask is None:
        mask = _own_mask(array)
    if mask is None and cells.ndim == 0 and cells.dtype == object and cells[()] is array:
        raise _not_an_array(name, array)
    if mask is None:
        return cells, None
    try:
        return cells, np.broadcast_to(mask, cells.shape)
    except ValueError:
        if mask.any():  # and there is no telling which cells it means
            raise mask_error(name, array) from None
        return cells, None


def _not_an_array(name: str, array: Any) -> TypeError:
    if hasattr(type(array), "toarray"):
        return TypeError(
            f"{name} is a sparse {type(array).__name__}, but pypool takes only dense arrays: "
            f"pass {name}.toarray()"
        )
    described = "None" if array is None else f"a {type(array).__name__}"
    return TypeError(f"{name} is {described}, which is not an array of numbers")


def _device(array: Any) -> str | None:
    """Where `array` lies, or None for host memory."""
    device = attribute(array, "device")
    if hasattr(array, "__dlpack_device__"):
        # Libraries raise all sorts of errors for a device or a type that DLPack lacks.
        with suppress(Exception):
            kind, ordinal = array.__dlpack_device__()
            if kind in _HOST_DEVICES:
                return None
            label = f"{_DEVICE_NAMES.get(kind, f'of DLPack type {int(kind)}')}:{ordinal}"
            return label if device is None else f"{device} ({label})"
    elif hasattr(array, "__cuda_array_interface__"):
        return "CUDA"
    elif not hasattr(array, "__array_namespace__"):
        return None  # outside the array API, a `device` may as well be a thermometer
    # JAX spreads an array over a set of devices, which may all be CPUs.
    places = () if device is None else getattr(device, "device_set", (device,))
    return next((str(place) for place in places if "cpu" not in str(place).lower()), None)


def _own_mask(array: Any) -> Mask:
    mask = attribute(array, "mask")
    # On a netCDF4 Variable, which is no ndarray, a bool of that name is a setting.
    if isinstance(mask, (np.ndarray, np.bool_)) or (
        isinstance(mask, bool) and isinstance(array, np.ndarray)
    ):
        mask = np.asarray(mask)
        return mask if mask.dtype == bool else None
    return None


def _converted(name: str, array: Any) -> NDArray[Any]:
    try:
        converted: NDArray[Any] = np.asanyarray(array)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    return converted


def _holds_only_plain(name: str, sequence: Any) -> bool:
    """Whether nested sequences hold just numbers and plain arrays. No Python loop meets a cell."""
    rows, plain = [sequence], True
    for _ in range(_MOST_AXES):
        kinds = set(map(type, chain.from_iterable(rows)))
        nested = {kind for kind in kinds if issubclass(kind, _SEQUENCES)}
        plain &= all(kind is np.ndarray or issubclass(kind, _SCALARS) for kind in kinds - nested)
        if not nested:
            return plain
        # Each row once, or a list that holds itself twice would double at every level.
        entries = chain.from_iterable({id(row): row for row in rows}.values())
        rows = list(entries) if nested == kinds else [e for e in entries if type(e) in nested]
    raise ValueError(f"{name} is not an array: it is nested more than {_MOST_AXES} deep")
