"""The elementwise operations: check the arrays, choose result types, and run on a back end."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from .._backends.base import Arrays, Backend
from .._backends.cpu import CPU
from .._core import are_plain, prepared
from .._spec import dtypes
from .._spec.containers import is_labelled, matching_axes, require_one_unit
from .._spec.operations import Operation, Options
from .._spec.options import Spelling, eltwise_name, gradient_options, spelled
from .._spec.plan import Shape
from .explanation import DryRun, Explanation
from .operands import (
    EXPOSED,
    NO_MASK,
    STORED,
    MaskMode,
    checked_input,
    checked_mask,
    checked_result,
    handed_back,
    split_out,
    viewed,
    vouch_for,
)


def combine(
    options: Options | Spelling,
    arrays: Arrays,
    device: Any = None,
    out: Any = None,
    mode: MaskMode = NO_MASK,
) -> tuple[Any, Any]:
    """The result, and the mask or None. A stored mask is an exposed one in a smaller type."""
    out, mask_out = split_out(out, mode is EXPOSED)
    backend: Backend = CPU
    outs: Arrays = [out, mask_out]
    if not are_plain(device, (*arrays, *outs)):
        _require_alike(options, _named(arrays))
        backend, arrays, outs = viewed(device, _named(arrays), {"out": out, "out[1]": mask_out})
    call, shape, dtype = prepared((_prepare_combine, options, mode), (backend, arrays, *outs))
    inputs = [None, None, *arrays]
    if type(device) is DryRun:
        return Explanation(shape, dtype, **backend.explain(call, inputs, outs)), None
    y, mask = backend.run(call, inputs, outs)
    if mode is STORED:
        vouch_for(mask)
    return handed_back(backend, out, y), handed_back(backend, mask_out, mask)


def distribute(
    options: Options,
    dy: Any,
    shape: Shape,
    arrays: Sequence[Any] = (),
    mask: Any = None,
    device: str | None = None,
    out: Any = None,
    wanted: Sequence[bool] | None = None,
) -> list[Any]:
    """The gradient of each input of `combine`, or None where not `wanted`. PROD needs `arrays`."""
    count = len(options.coeffs)
    given = [None] * count if out is None else out
    if not isinstance(given, (list, tuple)):
        raise TypeError(f"out must be a list of {count} arrays, not {type(given).__name__}")
    if len(given) != count:
        raise ValueError(f"out has {len(given)} entries for {count} inputs")
    backend: Backend = CPU
    inputs: Arrays = [dy, mask, *arrays]
    outs: Arrays = given
    if not are_plain(device, (*inputs, *outs)):
        named = {"dy": dy, "mask": mask, **_named(arrays)}
        backend, inputs, outs = viewed(device, named, _named(given, "out"))
    call = prepared((_prepare_distribute, options, shape, wanted), (backend, outs, *inputs))
    written = backend.run(call, inputs, outs)
    return [handed_back(backend, *pair) for pair in zip(given, written, strict=True)]


def _prepare_combine(
    spelling: Options | Spelling,
    mode: MaskMode,
    backend: Backend,
    arrays: Sequence[Any],
    out: Any,
    mask_out: Any,
) -> tuple[Any, Shape, dtypes.DType]:
    options = spelled(spelling)
    if mode is EXPOSED and not options.operation.writes_mask:
        raise ValueError(f"return_mask applies only to op 'max', not to {eltwise_name(options)!r}")
    _check_terms(backend, arrays, None)
    shape = arrays[0].shape
    dtype = options.operation.result_dtype(dtypes.native(arrays[0].dtype))
    target, new_mask = checked_result(backend, "out", out, shape, dtype), None
    if mode is not NO_MASK and options.operation.writes_mask:
        compact = dtypes.compact_mask(len(arrays)) if mode is STORED else None
        mask_dtype = dtypes.exposed_mask(len(arrays), None, False) if compact is None else compact
        new_mask = checked_result(backend, "out[1]", mask_out, shape, mask_dtype)
    return backend.prepare(None, options, [None, None, *arrays], [target, new_mask]), shape, dtype


def _prepare_distribute(
    options: Options,
    shape: Shape,
    wanted: Sequence[bool] | None,
    backend: Backend,
    outs: Arrays,
    dy: Any,
    mask: Any,
    *arrays: Any,
) -> Any:
    dtype = dtypes.native(checked_input(backend, "dy", dy, shape).dtype)
    dtypes.require_floating("dy", dtype)
    if options.operation.writes_mask:
        checked_mask(backend, mask, shape)
    elif mask is not None:
        raise ValueError(f"mask applies only to op 'max', not to {eltwise_name(options)!r}")
    targets = [
        checked_result(backend, f"out[{number}]", place, shape, dtype)
        if wanted is None or wanted[number]
        else None
        for number, place in enumerate(outs)
    ]
    _check_terms(backend, arrays, shape)
    gradient = gradient_options(options)
    assert gradient is not None
    return backend.prepare(None, gradient, [dy, mask, *arrays], targets)


def _named(arrays: Sequence[Any], name: str = "arrays") -> dict[str, Any]:
    return {f"{name}[{number}]": array for number, array in enumerate(arrays)}


def _require_alike(options: Options | Spelling, arrays: dict[str, Any]) -> None:
    """Refuse labelled arrays whose cells do not correspond, or whose numbers do not compare."""
    labelled = {name: array for name, array in arrays.items() if is_labelled(array)}
    for (other_name, other), (name, array) in pairwise(labelled.items()):
        axes = matching_axes(name, array, other_name, other)
        if axes is not None and axes != sorted(axes):
            raise ValueError(
                f"{name} has the dimensions {array.dims}, but {other_name} has {other.dims}: "
                "transpose them to one order"
            )
    if spelled(options).operation != Operation.ELTWISE_PROD:
        require_one_unit(arrays)


def _check_terms(backend: Backend, arrays: Sequence[Any], shape: Shape | None) -> None:
    for name, array in _named(arrays).items():
        shape = checked_input(backend, name, array, shape).shape
        if dtypes.native(array.dtype) != dtypes.native(arrays[0].dtype):
            raise TypeError(f"{name} has dtype {array.dtype}, but arrays[0] has {arrays[0].dtype}")
