"""Register the pooling of segments and boxes, with its shapes, derivatives and batching.

Exported programs name these operators and hold their arguments, so the schemas must not change.
Given its mask, each is linear in its first argument, so the derivative of a backward operator is
the tangent of the forward one. Offsets and boxes get no gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import _box_kernels, _segment_kernels
from ._box_kernels import is_channels_last, new_bins, new_images
from ._registration import Batch, Gradients, Pair, define


def _one_at_a_time(
    call: Callable[..., Tensor | Pair], batch: Batch, in_dims: Sequence[object], *args: Any
) -> tuple[Tensor | tuple[Tensor, ...], int | tuple[int, int]]:
    """The rule for ``vmap``. Each entry of the batch may have offsets or boxes of its own."""

    def entry(number: int) -> Any:
        pairs = zip(args, in_dims, strict=True)
        return call(*(a.select(dim, number) if type(dim) is int else a for a, dim in pairs))

    results = [entry(number) for number in range(batch.batch_size)]
    if isinstance(results[0], Tensor):
        return torch.stack(results), 0
    return tuple(map(torch.stack, zip(*results, strict=True))), (0, 0)


def _define(
    kernel: Callable[..., Any],
    schema: str,
    fake: Callable[..., Any],
    tangent: Callable[..., Tensor],
    adjoint: Callable[..., Tensor],
) -> Callable[..., Any]:
    """Register a kernel under its own name. Its tensors come first among its arguments.

    `tangent` and `adjoint` get the derivative that they carry, the shape of the operator's first
    argument, whether that was channels-last, any mask that it made, and its other arguments.
    """

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor | Pair) -> None:
        values, *others = inputs
        tensors = [each for each in others if isinstance(each, Tensor)]
        ctx.settings, ctx.inputs = others[len(tensors) :], len(inputs)
        ctx.layout = values.shape, values.dim() == 4 and is_channels_last(values)
        ctx.has_mask = not isinstance(output, Tensor)
        if ctx.has_mask:
            ctx.mark_non_differentiable(output[1])
            tensors.insert(0, output[1])
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)

    def backward(ctx: Any, gradient: Tensor | None, *_: object) -> Gradients:
        if gradient is not None:
            gradient = adjoint(gradient, *ctx.layout, *ctx.saved_tensors, *ctx.settings)
        return gradient, *[None] * (ctx.inputs - 1)

    def jvp(ctx: Any, change: Tensor, *_: object) -> object:
        result = tangent(change, *ctx.layout, *ctx.saved_tensors, *ctx.settings)
        return (result, None) if ctx.has_mask else result

    name = kernel.__name__
    return define(name, schema, kernel, fake, setup_context, backward, jvp, _one_at_a_time, True)


def _segment_tangent(x: Tensor, offsets: Tensor, mask: Tensor, reduce: str) -> Tensor:
    if reduce not in _segment_kernels.WITH_WINNERS:
        tangent: Tensor = segment_pool(x, offsets, reduce)[0]
        return tangent
    with_zeros = torch.cat([x.new_zeros((1, *x.shape[1:])), x])  # row 0 takes the index -1
    return with_zeros.gather(0, mask.long() + 1)


def _winners_of_bins(x: Tensor, boxes: Tensor, mask: Tensor) -> Tensor:
    images = boxes[:, 0].long()[:, None, None, None]
    channels = torch.arange(x.shape[1], device=x.device)[:, None, None]
    return torch.where(mask < 0, 0, x.flatten(2)[images, channels, mask.long()])


segment_pool: Callable[..., Pair] = _define(
    _segment_kernels.segment_pool,
    "(Tensor x, Tensor offsets, str reduce) -> (Tensor, Tensor)",
    _segment_kernels.new_segments,
    lambda x, _, __, mask, offsets, reduce: _segment_tangent(x, offsets, mask, reduce),
    lambda dy, shape, _, mask, offsets, reduce: _segments_back(dy, offsets, mask, shape[0], reduce),
)
_segments_back: Callable[..., Tensor] = _define(
    _segment_kernels.segment_pool_backward,
    "(Tensor dy, Tensor offsets, Tensor mask, SymInt length, str reduce) -> Tensor",
    lambda dy, offsets, mask, length, reduce: dy.new_empty((length, *dy.shape[1:])),
    lambda dy, _, __, *others: _segments_back(dy, *others),
    lambda x, _, __, offsets, mask, length, reduce: _segment_tangent(x, offsets, mask, reduce),
)

_IMAGES = "SymInt[] shape, bool channels_last, float scale"
_SAMPLES = "int sampling_ratio, bool aligned"

roi_pool: Callable[..., Pair] = _define(
    _box_kernels.roi_pool,
    "(Tensor x, Tensor boxes, SymInt[] size, float scale) -> (Tensor, Tensor)",
    lambda x, boxes, size, _: tuple(map(partial(new_bins, x, boxes, size), (x.dtype, torch.int32))),
    lambda x, _, __, mask, boxes, *settings: _winners_of_bins(x, boxes, mask),
    lambda dy, shape, last, mask, boxes, _, scale: _pool_back(dy, boxes, mask, shape, last, scale),
)
_pool_back: Callable[..., Tensor] = _define(
    _box_kernels.roi_pool_backward,
    f"(Tensor dy, Tensor boxes, Tensor mask, {_IMAGES}) -> Tensor",
    lambda dy, boxes, mask, shape, last, _: new_images(dy, shape, last),
    lambda dy, _, __, *others: _pool_back(dy, *others),
    lambda x, _, __, boxes, mask, *settings: _winners_of_bins(x, boxes, mask),
)
roi_align: Callable[..., Tensor] = _define(
    _box_kernels.roi_align,
    f"(Tensor x, Tensor boxes, SymInt[] size, float scale, {_SAMPLES}) -> Tensor",
    lambda x, boxes, size, *_: new_bins(x, boxes, size, x.dtype),
    lambda x, _, __, *others: roi_align(x, *others),
    lambda dy, shape, last, boxes, _, *sampling: _align_back(dy, boxes, shape, last, *sampling),
)
_align_back: Callable[..., Tensor] = _define(
    _box_kernels.roi_align_backward,
    f"(Tensor dy, Tensor boxes, {_IMAGES}, {_SAMPLES}) -> Tensor",
    lambda dy, boxes, shape, last, *_: new_images(dy, shape, last),
    lambda dy, _, __, *others: _align_back(dy, *others),
    lambda x, bins, _, boxes, __, ___, *sampling: roi_align(x, boxes, bins[2:], *sampling),
)
