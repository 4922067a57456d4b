"""Choose a call's back end, check its arrays, and hand back its results."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._backends import backend_for
from .._backends.base import AnyBackend, Array
from .._core import ByRole
from .._spec.arguments import flag
from .._spec.dtypes import DType, native, supported
from .._spec.plan import Shape
from .._spec.planning import EXPOSED, NO_MASK, MaskMode
from .explanation import DryRun

# What errors call each array, by its role. The name of an array that is written starts with "out".
Names = Mapping[str, str]


def mask_mode(return_mask: object, otherwise: MaskMode = NO_MASK) -> MaskMode:
    if return_mask is False:
        return otherwise
    return EXPOSED if flag("return_mask", return_mask) else otherwise


def viewed(device: object, given: ByRole[object], names: Names) -> tuple[AnyBackend, ByRole[Array]]:
    """Choose the back end for the caller's arrays, and give its views of them.

    The inputs are viewed before the outs, because a back end may go by the first array that it
    sees. No caller gives `gaps`. The roles are spelled out, which is several times faster than a
    loop over `given.items()`.
    """
    source, target, mask, x, y = given.source, given.target, given.mask, given.x, given.y
    where, weights, terms, gradients = given.where, given.weights, given.terms, given.gradients
    device = device.device if type(device) is DryRun else device
    backend = backend_for(device, source, *terms, mask, x, y, where, weights, target, *gradients)
    if source is not None:
        source = backend.view(names["source"], source)
    if terms:
        terms = _each_viewed(backend.view, names["terms"], terms)
    if x is not None:
        x = backend.view(names["x"], x)
    if y is not None:
        y = backend.view(names["y"], y)
    if where is not None:
        where = backend.view(names["where"], where)
    if weights is not None:
        weights = backend.view("weights", weights)
    if target is not None:
        target = backend.view_out(names["target"], target)
    if mask is not None:
        view = backend.view_out if names["mask"].startswith("out") else backend.view
        mask = view(names["mask"], mask)
    if gradients:
        gradients = _each_viewed(backend.view_out, names["gradients"], gradients)
    views = ByRole(source, target, mask, x, y, where, None, weights, terms, gradients)
    return backend, views  # type: ignore[return-value]  # no object is left


def _each_viewed(
    view: Callable[[str, object], Array], name: str, arrays: tuple[object, ...]
) -> tuple[Array | None, ...]:
    entries = enumerate(arrays)
    return tuple([None if each is None else view(f"{name}[{n}]", each) for n, each in entries])


def snapshot(name: str, array: object, device: str | None = None) -> Any:
    """A private copy, for a layer to keep until its backward pass."""
    backend = backend_for(device, array)
    return backend.export(backend.snapshot(checked_input(backend, name, array)))


def mark_as_checked(mask: Any) -> None:
    """No caller will see this mask, so a device need not be waited for to check it."""
    if hasattr(mask, "checked"):
        mask.checked = True


def checked_input(
    backend: AnyBackend, name: str, array: object, shape: Shape | None = None
) -> Array:
    view: Array = backend.view(name, array)
    supported(name, view.dtype)
    if shape is not None and view.shape != shape:
        raise ValueError(f"{name} has shape {view.shape}, but must have shape {shape}")
    return view


def checked_mask(backend: AnyBackend, mask: object, shape: Shape) -> Array:
    if mask is None:
        raise TypeError("mask must be an array of indices, not None")
    view = checked_input(backend, "mask", mask, shape)
    if view.dtype.kind == "b":
        raise TypeError("mask has dtype bool, but must hold indices")
    return view


def checked_out(
    backend: AnyBackend, name: str, out: object, shape: Shape, dtype: DType
) -> Array | None:
    """The view of an `out` that suits a result of this shape and type, or None if there is none."""
    if out is None:
        return None
    view: Array = backend.view_out(name, out)
    if view.shape != shape:
        raise ValueError(f"{name} has shape {view.shape}, but the result has shape {shape}")
    if (native(view.dtype) if dtype.kind in "mMc" else supported(name, view.dtype)) != dtype:
        raise TypeError(f"{name} has dtype {view.dtype}, but the result has dtype {dtype}")
    return view


def split_out(out: object, exposes_mask: bool) -> tuple[object, object]:
    """The places for the values and for the mask."""
    if not isinstance(out, (tuple, list)):
        return out, None
    if not exposes_mask:
        raise TypeError(f"out must be an array without return_mask, not a {type(out).__name__}")
    if len(out) != 2:
        raise ValueError(f"out must be an array or a (values, mask) pair, not {len(out)} entries")
    return out[0], out[1]


def handed_back(backend: AnyBackend, out: object, written: Array | None) -> Any:
    """The caller's own `out` object, or else the fresh result."""
    if out is not None or written is None:
        return out
    return backend.export(written)
