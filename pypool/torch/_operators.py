"""Register the kernels as ``torch.ops.pypool``, with their shapes, derivatives and batching."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from .._spec.operations import Operation
from . import _kernels
from ._modes import is_transformed
from ._tensors import empty

_Linear = Callable[..., Tensor]

_LIBRARY = torch.library.Library("pypool", "DEF")
_GEOMETRY = "SymInt[] size, SymInt[] window, bool channels_last"
_LINEAR_ARGUMENTS = (
    f"(Tensor values, Tensor? mask, {_GEOMETRY}, bool count_include_pad, SymInt? divisor)"
)


def _define(
    name: str,
    schema: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    setup_context: Callable[..., None],
    backward: Callable[..., Any],
    jvp: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Register an operator, and give the function to call it by."""
    tags = [torch.Tag.pt2_compliant_tag]
    if name == "max_unpool" and hasattr(torch.Tag, "cudagraph_unsafe"):
        tags.append(torch.Tag.cudagraph_unsafe)  # it waits for the check of its indices
    _LIBRARY.define(name + schema, tags=tags)
    operator = getattr(torch.ops.pypool, name).default
    torch.library.register_kernel(operator, ("cpu", "cuda"), kernel, lib=_LIBRARY)
    torch.library.register_fake(operator, fake, lib=_LIBRARY)
    torch.library.register_autograd(operator, backward, setup_context=setup_context, lib=_LIBRARY)
    torch.library.register_vmap(operator, partial(_batched, operator), lib=_LIBRARY)

    def call(values: Tensor, *args: Any) -> Any:
        return transformed(values, *args) if is_transformed(values) else operator(values, *args)

    # On a bare custom operator torch.func.grad fails, and forward mode silently gives no tangent.
    transformable = _function(
        name,
        forward=lambda *args: operator(*args),
        setup_context=setup_context,
        backward=backward,
        vmap=partial(_batched, call),
        **({} if jvp is None else {"jvp": jvp}),
    )
    # The compiler cannot follow a Function that has a jvp, so it must break its graph there.
    transformed = torch.compiler.disable(transformable.apply)
    return call


def _function(name: str, **methods: Callable[..., Any]) -> Any:
    return type(name, (Function,), {key: staticmethod(method) for key, method in methods.items()})


def _batched(call: Callable[..., Any], info: Any, in_dims: Any, *args: Any) -> tuple[Any, Any]:
    """The operators carry any number of leading axes, so the batch becomes one more."""
    batched = list(args)
    for number, (value, dim) in enumerate(zip(args, in_dims, strict=True)):
        if isinstance(value, Tensor):
            shape = (info.batch_size, *value.shape)
            batched[number] = value.expand(shape) if dim is None else value.movedim(dim, 0)
    # The first flag of every schema is channels_last, which is tied to a number of axes.
    batched[[type(value) for value in args].index(bool)] = False
    results = call(*batched)
    return results, (0, 0) if isinstance(results, tuple) else 0


def _save(ctx: Any, values: Tensor, kept: Tensor | None, size: Any, *options: Any) -> None:
    ctx.save_for_backward(kept)
    ctx.save_for_forward(kept)
    ctx.set_materialize_grads(False)  # or each backward pass would get zeros for the mask
    ctx.source_size = values.shape[-len(size) :]
    ctx.size = size
    ctx.options = options


def _define_linear(
    name: str, operation: Operation, adjoint: _Linear, unpooling: bool = False
) -> _Linear:
    """An operator whose tangent is itself, and whose gradient is `adjoint`."""

    def fake(
        values: Tensor, mask: Any, size: Any, window: Any, channels_last: bool, *_: Any
    ) -> Any:
        return empty(values, size, values.dtype, channels_last)

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _save(ctx, *inputs)

    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, ...]:
        if gradient is not None:
            gradient = adjoint(gradient, *ctx.saved_tensors, ctx.source_size, *ctx.options)
        return gradient, None, None, None, None, None, None

    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Any:
        return call(tangent, *ctx.saved_tensors, ctx.size, *ctx.options)

    compute = partial(_kernels.linear, operation, unpooling)
    call = _define(
        name, f"{_LINEAR_ARGUMENTS} -> Tensor", compute, fake, setup_context, backward, jvp
    )
    return call


def _add_at(values: Tensor, mask: Tensor, size: Sequence[int], *_: Any) -> Tensor:
    """Unpooling's second derivative. No kernel adds at indices that have no window."""
    carried = values.shape[: -len(size)]
    planes = values.new_zeros((*carried, 1 + math.prod(size)))  # cell 0 takes the index -1
    indices = mask.flatten(len(carried)).long() + 1
    planes = planes.scatter_add(-1, indices, values.flatten(len(carried)))
    return planes[..., 1:].reshape(*carried, *size)


# Each is the other's adjoint, so the first of a pair names the second through a lambda.
avg_pool: _Linear = _define_linear(
    "avg_pool", Operation.AVERAGE, lambda *args: _avg_pool_backward(*args)
)
_avg_pool_backward: _Linear = _define_linear(
    "avg_pool_backward", Operation.AVERAGE_BACKWARD, avg_pool
)
_gather: _Linear = _define_linear(
    "max_pool_gather", Operation.UNPOOL_BACKWARD, lambda *args: _route(*args)
)
_route: _Linear = _define_linear("max_pool_backward", Operation.EXTREMUM_BACKWARD, _gather)
_unpool_backward = _define_linear(
    "max_unpool_backward", Operation.UNPOOL_BACKWARD, _add_at, unpooling=True
)
max_unpool = _define_linear("max_unpool", Operation.UNPOOL, _unpool_backward, unpooling=True)


def _fake_max_pool(x: Tensor, size: Any, window: Any, channels_last: bool) -> Tensor:
    return empty(x, size, x.dtype, channels_last)


def _fake_with_mask(x: Tensor, size: Any, window: Any, channels_last: bool, dtype: Any) -> Any:
    return empty(x, size, x.dtype, channels_last), empty(x, size, dtype, channels_last)


def _save_mask(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    _save(ctx, inputs[0], output[1], *inputs[1:4], False, None)


def _backward_by_mask(ctx: Any, gradient: Tensor | None, _: Any) -> tuple[Tensor | None, ...]:
    if gradient is not None:
        gradient = _route(gradient, *ctx.saved_tensors, ctx.source_size, *ctx.options)
    return gradient, None, None, None, None


def _jvp_by_mask(ctx: Any, tangent: Tensor, *_: Any) -> tuple[Tensor, None]:
    return _gather(tangent, *ctx.saved_tensors, ctx.size, *ctx.options), None


def _save_input(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save(ctx, inputs[0], *inputs)


def _backward_by_input(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, ...]:
    """Reached only by a graph that was traced without gradients, and is run with them."""
    if gradient is not None:
        _, mask = max_pool_with_mask(*ctx.saved_tensors, ctx.size, *ctx.options, torch.int64)
        gradient = _route(gradient, mask, ctx.source_size, *ctx.options, False, None)
    return gradient, None, None, None


max_pool_with_mask = _define(
    "max_pool_with_mask",
    f"(Tensor x, {_GEOMETRY}, ScalarType mask_dtype) -> (Tensor, Tensor)",
    _kernels.max_pool_with_mask,
    _fake_with_mask,
    _save_mask,
    _backward_by_mask,
    _jvp_by_mask,
)
max_pool = _define(
    "max_pool",
    f"(Tensor x, {_GEOMETRY}) -> Tensor",
    _kernels.max_pool,
    _fake_max_pool,
    _save_input,
    _backward_by_input,
)
max_pool_where = _define(
    "max_pool_where",
    f"(Tensor x, Tensor where, {_GEOMETRY}, ScalarType mask_dtype) -> (Tensor, Tensor)",
    _kernels.max_pool_where,
    lambda x, where, *args: _fake_with_mask(x, *args),
    lambda ctx, inputs, output: _save_mask(ctx, (inputs[0], *inputs[2:]), output),
    lambda *args: (*_backward_by_mask(*args), None),
    _jvp_by_mask,
)
