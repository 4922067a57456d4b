"""segment_pool, roi_pool and roi_align, against PyTorch and a record of torchvision."""

import io
import re
from functools import partial

import numpy as np
import pytest
import record_torchvision
import torch
from torch.testing import assert_close

import pypool.torch
from pypool.torch import roi_align, roi_pool, segment_pool

REDUCTIONS = ["mean", "sum", "max", "min"]
OFFSETS = torch.tensor([0, 3, 3, 4, 9])
BOXES = torch.tensor([[1, 0.5, 1, 4, 3.2], [0, -2, 0, 2.6, 9], [1, 20, 20, 22, 22]])
CALLS = {
    **{name: ((9, 2), partial(segment_pool, offsets=OFFSETS, reduce=name)) for name in REDUCTIONS},
    "roi_pool": ((2, 2, 4, 5), partial(roi_pool, boxes=BOXES, output_size=2)),
    "roi_align": ((2, 2, 4, 5), partial(roi_align, boxes=BOXES, output_size=(2, 3))),
}


def noise(shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(shape, dtype=dtype, generator=generator).requires_grad_()


def with_gradient(function, x):
    y = function(x)
    return y, *torch.autograd.grad(y, x, y.detach() + 1)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("row", [(), (5,), (3, 15), (600,)])
@pytest.mark.parametrize("longest", [4, 1500])
def test_segment_reduce(reduce, row, longest):
    lengths = torch.from_numpy(np.random.default_rng(0).integers(0, longest, 12))
    lengths[[0, 5]] = 0
    offsets = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
    x, has_rows = noise((offsets[-1], *row)), (lengths > 0).view(-1, *[1] * len(row))

    def theirs(x):
        return torch.segment_reduce(x, reduce, offsets=offsets).where(has_rows, 0)

    ours = partial(segment_pool, offsets=offsets.int(), reduce=reduce)
    assert_close(with_gradient(ours, x), with_gradient(theirs, x))


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_no_rows_and_no_segments(reduce):
    y, dx = with_gradient(lambda x: segment_pool(x, torch.tensor([0, 0]), reduce), noise((0, 2)))
    assert (y.tolist(), dx.shape) == ([[0, 0]], (0, 2))
    y, dx = with_gradient(lambda x: segment_pool(x, torch.tensor([0]), reduce), noise((1, 2)))
    assert (y.shape, dx.tolist()) == ((0, 2), [[0, 0]])


def test_a_large_gradient_is_an_ordinary_tensor():
    x = noise((2**17, 80), torch.float32)
    segment_pool(x, torch.tensor([0, 2**17]), "sum").sum().backward()
    assert x.grad.mul_(2).eq(2).all()


def test_the_record_of_torchvision():
    record = np.load(record_torchvision.RECORD)
    for name, result in record_torchvision.results(pypool.torch, record["x"], record["boxes"]):
        np.testing.assert_allclose(result, record[name], 1e-5, 1e-5, err_msg=name)


@pytest.mark.parametrize("function", [roi_pool, roi_align])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_lists_of_boxes_and_memory_formats(function, dtype):
    x = noise((2, 5, 4, 5), dtype)
    expected = with_gradient(lambda x: function(x, BOXES[[1, 0, 2]], 2), x)
    lists = [BOXES[1:2, 1:], BOXES[::2, 1:]]
    last = x.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
    y, dx = with_gradient(lambda x: function(x, lists, 2), last)
    assert_close((y, dx), expected)
    assert (y.is_contiguous(), dx.stride()) == (True, last.stride())
    y, dx = with_gradient(lambda x: function(x, BOXES[:0], 2), x)
    assert (y.shape, dx.any()) == ((0, 5, 2, 2), False)


def test_an_operator_sees_a_change_to_its_tensor_of_boxes():
    x, boxes = noise((2, 2, 4, 5)), BOXES.clone()
    for scale in 1.0, 0.5:
        for shift in 0, 1:
            boxes[:, 1] += shift
            actual = torch.ops.pypool.roi_align(x, boxes, [2, 2], scale, -1, False)
            assert_close(actual, roi_align(x, boxes.clone(), 2, scale))


@pytest.mark.parametrize("name", CALLS)
def test_derivatives_of_every_kind(name):
    shape, function = CALLS[name]
    assert torch.autograd.gradcheck(function, noise(shape), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(lambda x: function(x) ** 2, noise(shape))
    batch = noise((3, *shape)).detach()
    gradient = torch.func.grad(lambda x: function(x).square().sum())
    assert_close(torch.vmap(gradient)(batch), torch.stack([gradient(x) for x in batch]))


@pytest.mark.parametrize("name", CALLS)
def test_compiled_and_exported(name):
    shape, function = CALLS[name]
    torch.compiler.reset()
    compiled = torch.compile(lambda x: function(x), fullgraph=True, backend="aot_eager")
    assert_close(with_gradient(compiled, noise(shape)), with_gradient(function, noise(shape)))

    pool, (given, setting) = function.func, function.keywords.values()

    class Head(torch.nn.Module):
        def forward(self, x, bounds):
            return pool(x, bounds, setting)

    stored, inputs = io.BytesIO(), (noise(shape).detach(), given)
    torch.export.save(torch.export.export(Head(), inputs), stored)
    assert_close(torch.export.load(stored).module()(*inputs), function(inputs[0]))


def test_one_compilation_serves_batches_of_any_size():
    def head(rows, offsets, images, boxes):
        pooled = roi_align(images, boxes, 2) + roi_pool(images, boxes, 2)
        return segment_pool(rows, offsets, "max").sum() + pooled.sum()

    torch.compiler.reset()
    compiled = torch.compile(head, fullgraph=True, dynamic=True, backend="aot_eager")
    for count, stance in (3, "default"), (6, "fail_on_recompile"):
        rows, images = noise((4 * count, 7)), noise((2, 9, 4 * count + 1, 5 * count))
        arguments = (
            rows,
            torch.arange(count + 1) * 4,
            images,
            BOXES.repeat(count + 1, 1)[1:].clone(),
        )
        with torch.compiler.set_stance(stance):
            actual = torch.autograd.grad(compiled(*arguments), (rows, images))
        assert_close(actual, torch.autograd.grad(head(*arguments), (rows, images)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: segment_pool(noise((8, 2)), OFFSETS, "sum"), "range 3 is from 4 to 9"),
        (lambda: segment_pool(noise((9, 2)), OFFSETS.flip(0), "sum"), "range 0 is from 9 to 4"),
        (lambda: segment_pool(noise((9, 2)), OFFSETS / 1, "sum"), "offsets must be integers"),
        (lambda: segment_pool(noise((9, 2)), [0, 9], "sum"), "offsets must be a Tensor"),
        (lambda: segment_pool(noise((9, 2)), OFFSETS, "prod"), "reduce"),
        (lambda: segment_pool(torch.ones(1).expand(2**31), OFFSETS, "sum"), "2147483648 rows"),
        (lambda: segment_pool(OFFSETS, OFFSETS[:2], "mean"), "must have a floating type"),
        (lambda: roi_align(noise((1, 2, 4, 5)), BOXES, 2), "one of the 1 images"),
        (lambda: roi_pool(noise((2, 2, 4, 5)), [BOXES], 2), "boxes[0] has shape (3, 5)"),
        (lambda: roi_pool(noise((2, 4, 5)), BOXES, 2), "must be (N, C, H, W)"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        call()
