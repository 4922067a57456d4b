"""Register the kernels as ``torch.ops.pypool``, with their shapes, derivatives and batching.

Exported programs name these operators and hold their arguments, so the schemas must not change.
There are two families. The three forms of max pooling choose a cell from each window. All the
others are linear in their first argument, and come in pairs that are each other's adjoint.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from .._spec.operations import Operation
from . import _kernels
from ._registration import Batch, Gradients, Pair, define
from ._tensors import empty

_Linear = Callable[..., Tensor]
# The operators' arguments, as autograd passes them to a setup_context.
_LinearInputs = tuple[Tensor, Tensor | None, Sequence[int], Sequence[int], bool, bool, int | None]
_MaxInputs = tuple[Tensor, Sequence[int], Sequence[int], bool]
_MaskInputs = tuple[Tensor, Sequence[int], Sequence[int], bool, torch.dtype]
_WhereInputs = tuple[Tensor, Tensor, Sequence[int], Sequence[int], bool, torch.dtype]

_GEOMETRY = "SymInt[] size, SymInt[] window, bool channels_last"
_LINEAR_ARGUMENTS = (
    f"(Tensor values, Tensor? mask, {_GEOMETRY}, bool count_include_pad, SymInt? divisor)"
)


class _Settings(NamedTuple):
    """The arguments of a linear operator after its tensors. Max pooling has the first three."""

    size: Sequence[int]
    window: Sequence[int]
    channels_last: bool
    count_include_pad: bool = False
    divisor: int | None = None


class _Context(Protocol):
    """Autograd's ``ctx``, with the two attributes that `_save` adds."""

    settings: _Settings
    input_size: Sequence[int]  # the lengths of the pooled axes of the operator's first argument
    saved_tensors: tuple[Tensor | None]

    def save_for_backward(self, tensor: Tensor | None) -> None: ...
    def save_for_forward(self, tensor: Tensor | None) -> None: ...
    def set_materialize_grads(self, value: bool) -> None: ...
    def mark_non_differentiable(self, tensor: Tensor) -> None: ...


def _batched(
    call: Callable[..., Tensor | Pair], batch: Batch, in_dims: Sequence[int | None], *args: object
) -> tuple[Tensor | Pair, int | tuple[int, int]]:
    """The rule for ``vmap``. The operators take any number of leading axes, so it adds one."""
    batched = list(args)
    for number, (value, dim) in enumerate(zip(args, in_dims, strict=True)):
        if isinstance(value, Tensor):
            shape = (batch.batch_size, *value.shape)
            batched[number] = value.expand(shape) if dim is None else value.movedim(dim, 0)
    # The first flag of every schema is channels_last, which is tied to a number of axes.
    batched[[type(value) for value in args].index(bool)] = False
    results = call(*batched)
    return results, (0, 0) if isinstance(results, tuple) else 0


def _save(ctx: _Context, values: Tensor, kept: Tensor | None, settings: _Settings) -> None:
    """Store what the derivatives of an operator on `values` need: one tensor, and the settings."""
    ctx.save_for_backward(kept)
    ctx.save_for_forward(kept)
    ctx.set_materialize_grads(False)  # or each backward pass would get zeros for the mask
    ctx.input_size = values.shape[-len(settings.size) :]
    ctx.settings = settings


def _apply_adjoint(
    adjoint: _Linear, ctx: _Context, gradient: Tensor | None, mask: Tensor | None
) -> Tensor | None:
    """Carry `gradient` back to the shape of the operator's input."""
    if gradient is None:
        return None
    return adjoint(gradient, mask, *ctx.settings._replace(size=ctx.input_size))


def _define_linear(
    name: str, operation: Operation, adjoint: _Linear, unpooling: bool = False
) -> _Linear:
    """Register an operator whose tangent is itself, and whose gradient is `adjoint`."""

    def fake(
        values: Tensor,
        mask: Tensor | None,
        size: Sequence[int],
        window: Sequence[int],
        channels_last: bool,
        *averaging: object,
    ) -> Tensor:
        return empty(values, size, values.dtype, channels_last)

    def setup_context(ctx: _Context, inputs: _LinearInputs, output: Tensor) -> None:
        values, mask, size, window, channels_last, count_include_pad, divisor = inputs
        _save(ctx, values, mask, _Settings(size, window, channels_last, count_include_pad, divisor))

    def backward(ctx: _Context, gradient: Tensor | None) -> Gradients:
        return _apply_adjoint(adjoint, ctx, gradient, *ctx.saved_tensors), *[None] * 6

    def jvp(ctx: _Context, tangent: Tensor, *_: object) -> Tensor:
        return call(tangent, *ctx.saved_tensors, *ctx.settings)

    compute = partial(_kernels.linear, operation, unpooling)
    schema, checks_indices = f"{_LINEAR_ARGUMENTS} -> Tensor", operation is Operation.UNPOOL
    call = define(
        name, schema, compute, fake, setup_context, backward, jvp, _batched, checks_indices
    )
    return call


def _add_at(values: Tensor, mask: Tensor, size: Sequence[int], *_: object) -> Tensor:
    """Unpooling's second derivative. No kernel adds at indices that have no window."""
    carried = values.shape[: -len(size)]
    planes = values.new_zeros((*carried, 1 + math.prod(size)))  # cell 0 takes the index -1
    indices = mask.flatten(len(carried)).long() + 1
    planes = planes.scatter_add(-1, indices, values.flatten(len(carried)))
    return planes[..., 1:].reshape(*carried, *size)


# The first of a pair names the second, which is not yet defined, through a lambda.
avg_pool: _Linear = _define_linear(
    "avg_pool", Operation.AVERAGE, lambda *args: _avg_pool_backward(*args)
)
_avg_pool_backward: _Linear = _define_linear(
    "avg_pool_backward", Operation.AVERAGE_BACKWARD, avg_pool
)
_max_pool_gather: _Linear = _define_linear(
    "max_pool_gather", Operation.UNPOOL_BACKWARD, lambda *args: _max_pool_backward(*args)
)
_max_pool_backward: _Linear = _define_linear(
    "max_pool_backward", Operation.EXTREMUM_BACKWARD, _max_pool_gather
)
_unpool_backward = _define_linear(
    "max_unpool_backward", Operation.UNPOOL_BACKWARD, _add_at, unpooling=True
)
max_unpool = _define_linear("max_unpool", Operation.UNPOOL, _unpool_backward, unpooling=True)


def _fake_max_pool(
    x: Tensor, size: Sequence[int], window: Sequence[int], channels_last: bool
) -> Tensor:
    return empty(x, size, x.dtype, channels_last)


def _fake_with_mask(
    x: Tensor, size: Sequence[int], window: Sequence[int], channels_last: bool, dtype: torch.dtype
) -> Pair:
    return empty(x, size, x.dtype, channels_last), empty(x, size, dtype, channels_last)


def _save_mask(ctx: _Context, inputs: _MaskInputs, output: Pair) -> None:
    x, size, window, channels_last, _ = inputs
    _, mask = output
    ctx.mark_non_differentiable(mask)
    _save(ctx, x, mask, _Settings(size, window, channels_last))


def _save_mask_of_where(ctx: _Context, inputs: _WhereInputs, output: Pair) -> None:
    """The mask names no missing cell, so the derivatives do not need `where`."""
    x, _, size, window, channels_last, mask_dtype = inputs
    _save_mask(ctx, (x, size, window, channels_last, mask_dtype), output)


def _backward_by_mask(ctx: _Context, gradient: Tensor | None, _: object) -> Gradients:
    return _apply_adjoint(_max_pool_backward, ctx, gradient, *ctx.saved_tensors), *[None] * 4


def _jvp_by_mask(ctx: _Context, tangent: Tensor, *_: object) -> tuple[Tensor, None]:
    return _max_pool_gather(tangent, *ctx.saved_tensors, *ctx.settings), None


def _save_input(ctx: _Context, inputs: _MaxInputs, output: Tensor) -> None:
    x, size, window, channels_last = inputs
    _save(ctx, x, x, _Settings(size, window, channels_last))


def _backward_by_input(ctx: _Context, gradient: Tensor | None) -> Gradients:
    """Pool again to get the mask. Only a graph that was traced without gradients comes here."""
    size, window, channels_last, *_ = ctx.settings
    _, mask = max_pool_with_mask(*ctx.saved_tensors, size, window, channels_last, torch.int64)
    return _apply_adjoint(_max_pool_backward, ctx, gradient, mask), *[None] * 3


max_pool_with_mask = define(
    "max_pool_with_mask",
    f"(Tensor x, {_GEOMETRY}, ScalarType mask_dtype) -> (Tensor, Tensor)",
    _kernels.max_pool_with_mask,
    _fake_with_mask,
    _save_mask,
    _backward_by_mask,
    _jvp_by_mask,
    _batched,
)
max_pool = define(
    "max_pool",
    f"(Tensor x, {_GEOMETRY}) -> Tensor",
    _kernels.max_pool,
    _fake_max_pool,
    _save_input,
    _backward_by_input,
    None,
    _batched,
)
max_pool_where = define(
    "max_pool_where",
    f"(Tensor x, Tensor where, {_GEOMETRY}, ScalarType mask_dtype) -> (Tensor, Tensor)",
    _kernels.max_pool_where,
    lambda x, where, *args: _fake_with_mask(x, *args),
    _save_mask_of_where,
    lambda *args: (*_backward_by_mask(*args), None),
    _jvp_by_mask,
    _batched,
)
