"""The elementwise operations: check the arrays, choose result types, and run on a back end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._backends import backend_for
from .._backends.base import Array, Backend
from .._spec import dtypes
from .._spec.operations import EltwiseOp, EltwiseRule
from .._spec.plan import Shape
from .operands import checked_input, checked_mask, checked_result, handed_back, split_out
from .pooling import MaskMode


def combine(
    rule: EltwiseRule,
    arrays: Sequence[Any],
    device: str | None = None,
    out: Any = None,
    mode: MaskMode = MaskMode.NONE,
) -> tuple[Any, Any]:
    """The result, and the mask or None. A stored mask is an exposed one in a smaller type."""
    if mode is not MaskMode.NONE and rule.op != EltwiseOp.MAX:
        raise ValueError(f"return_mask applies only to op 'max', not to {rule.op.name.lower()!r}")
    out, mask_out = split_out(out, mode is MaskMode.EXPOSED)
    backend = backend_for(device, *arrays, out, mask_out)
    inputs = _checked_inputs(backend, arrays, None)
    shape = inputs[0].shape
    dtype = dtypes.supported("arrays[0]", inputs[0].dtype)
    if rule.op != EltwiseOp.MAX:
        dtype = dtypes.floating(dtype)
    target = checked_result(backend, "out", out, shape, dtype)
    new_mask = None
    if mode is not MaskMode.NONE:
        compact = dtypes.compact_mask(len(inputs)) if mode is MaskMode.STORED else None
        mask_dtype = dtypes.INT32 if compact is None else compact
        new_mask = checked_result(backend, "out[1]", mask_out, shape, mask_dtype)
    y, mask = backend.eltwise(rule, inputs, target, new_mask)
    return handed_back(backend, out, y), handed_back(backend, mask_out, mask)


def distribute(
    rule: EltwiseRule,
    dy: Any,
    shape: Shape,
    arrays: Sequence[Any] = (),
    mask: Any = None,
    device: str | None = None,
    out: Any = None,
    wanted: Sequence[bool] | None = None,
) -> list[Any]:
    """The gradient of each input, or None where not `wanted`. PROD needs the `arrays`."""
    count = len(rule.coeffs)
    outs = [None] * count if out is None else out
    if not isinstance(outs, (list, tuple)):
        raise TypeError(f"out must be a list of {count} arrays, not {type(out).__name__}")
    if len(outs) != count:
        raise ValueError(f"out has {len(outs)} entries for {count} inputs")
    backend = backend_for(device, dy, mask, *arrays, *outs)
    source = checked_input(backend, "dy", dy, shape)
    dtype = dtypes.supported("dy", source.dtype)
    dtypes.require_floating("dy", dtype)
    if rule.op == EltwiseOp.MAX:
        mask = checked_mask(backend, mask, shape)
    elif mask is not None:
        raise ValueError(f"mask applies only to op 'max', not to {rule.op.name.lower()!r}")
    targets = [
        checked_result(backend, f"out[{number}]", place, shape, dtype)
        if wanted is None or wanted[number]
        else None
        for number, place in enumerate(outs)
    ]
    inputs = _checked_inputs(backend, arrays, shape)
    written = backend.eltwise_backward(rule, source, inputs, mask, targets)
    return [handed_back(backend, *pair) for pair in zip(outs, written, strict=True)]


def _checked_inputs(backend: Backend, arrays: Sequence[Any], shape: Shape | None) -> list[Array]:
    inputs: list[Array] = []
    for number, array in enumerate(arrays):
        view = checked_input(backend, f"arrays[{number}]", array, shape)
        if inputs and view.dtype.name != inputs[0].dtype.name:
            raise TypeError(
                f"arrays[{number}] has dtype {view.dtype}, but arrays[0] has {inputs[0].dtype}"
            )
        shape = view.shape
        inputs.append(view)
    return inputs
