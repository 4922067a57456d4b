"""The CUDA routes of segment_pool, roi_pool and roi_align, against the CPU's."""

import contextlib
import importlib
import math
from functools import partial

import numpy as np
import pytest
from gpu import foreign, rig

torch = pytest.importorskip("torch")
ours = importlib.import_module("pypool.torch")

REDUCTIONS = ["mean", "sum", "max", "min"]
BOXES = torch.tensor([[0, 1.5, 2, 17, 11.25], [1, -3, 4, 30, 19], [0, 3, 3, 9, 8]])


def noise(shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(dtype)


@contextlib.contextmanager
def on_cuda():
    """Yields the device. On the emulator, CPU tensors pass for CUDA ones."""
    if not rig.EMULATED:
        yield "cuda"
        return
    with importlib.import_module("gpu.rehearsal").stand_ins():
        yield "cpu"


def step(function, x, others, dy=None):
    if not x.is_floating_point():
        return (function(x, others),)
    x = x.detach().requires_grad_()
    y = function(x, others)
    dy = noise(y.shape, y.dtype) if dy is None else dy
    return y, *torch.autograd.grad(y, x, dy.to(y.device))


def check(function, x, others, dy=None, **tolerances):
    expected = step(function, x, others, dy)
    with on_cuda() as device:
        actual = step(function, x.to(device), others.to(device), dy)
        assert all(tensor.is_cuda for tensor in actual)
    torch.testing.assert_close(actual, expected, equal_nan=True, check_device=False, **tolerances)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(
    ("row", "longest", "count"),
    [((), 3, 300), ((), 900, 6), ((3,), 70, 9), ((2, 12), 40, 30), ((12,), 700, 4), ((260,), 5, 7)],
)
def test_segments_of_any_length_and_width(reduce, row, longest, count):
    """Some are empty, some rows lie outside them all, and many cells tie."""
    lengths = np.random.default_rng(0).integers(0, longest, count)
    lengths[[0, 2]] = 0
    offsets = torch.from_numpy(np.cumsum([2, *lengths]))
    x = noise((offsets[-1] + 3, *row)).round()
    check(partial(ours.segment_pool, reduce=reduce), x, offsets.int())


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_segments_with_nan_and_huge_cells(reduce, dtype):
    x = noise((200, 8), dtype)
    x[[5, 70, 90], 1], x[30, 2], x[3:5, 3] = math.nan, -math.inf, torch.finfo(dtype).max
    check(partial(ours.segment_pool, reduce=reduce), x, torch.tensor([0, 10, 120, 200]))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.int64])
def test_segments_of_integers(dtype):
    x = (noise((90, 8)) * 3).long().to(dtype)
    check(partial(ours.segment_pool, reduce="min"), x, torch.tensor([0, 2, 2, 90]))


def test_segments_of_a_misaligned_tensor():
    def pool(flat, offsets):
        return ours.segment_pool(flat[1:].view(-1, 8), offsets, "max")

    check(pool, noise(161), torch.tensor([0, 7, 20]))


def test_bad_offsets_are_refused_going_forward_and_harmless_going_backward():
    backward = torch.ops.pypool.segment_pool_backward
    with on_cuda() as device:
        x = noise((9, 4)).to(device)
        with pytest.raises(ValueError, match="range 1 is from 4 to 10"):
            ours.segment_pool(x, torch.tensor([0, 4, 10]).to(device), "sum")
        offsets = torch.tensor([-5, 4, 2**40]).to(device)
        assert torch.equal(backward(x[:2], offsets, x, 9, "sum"), x[[0] * 4 + [1] * 5])
        with pytest.raises(ValueError, match=r"dy is .* \(9, 4\) .* must be .* \(2, 4\)"):
            backward(x, offsets, x, 9, "sum")
        with pytest.raises(ValueError, match=r"mask is torch\.float32"):
            backward(x[:2], offsets, x[:2], 9, "max")


def test_a_graph_of_segments_follows_new_offsets():
    x, pool = noise((20, 4)), partial(ours.segment_pool, reduce="mean")
    dy, later = noise((2, 4)), torch.tensor([1, 15, 19])
    expected = step(pool, x, later, dy)
    with on_cuda() as device:
        x, dy, offsets = (each.to(device) for each in (x, dy, torch.tensor([0, 7, 20])))
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        step(pool, x, offsets, dy)
        with torch.cuda.graph(graph, stream=stream):
            actual = step(pool, x, offsets, dy)
        offsets.data.copy_(later)
        graph.replay()
    torch.testing.assert_close(actual, expected, check_device=False)


@pytest.mark.parametrize("name", ["roi_pool", "roi_align"])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("size", [(3, 4), (18, 17)])
def test_boxes(name, layout, size):
    x = noise((2, 35, 13, 18)).contiguous(memory_format=layout)
    check(partial(getattr(ours, name), output_size=size), x, BOXES, rtol=1e-4, atol=1e-4)


def test_an_infinite_gradient_reaches_only_the_pixels_of_its_bin():
    dy = torch.ones(3, 1, 3, 3)
    dy[0, 0, 1, 1] = math.inf
    check(partial(ours.roi_align, output_size=3), noise((2, 1, 13, 18)), BOXES, dy)


@pytest.mark.emulator
@pytest.mark.parametrize("name", ["roi_pool", "roi_align", "segment_pool"])
def test_a_backward_pass_neither_waits_nor_uploads(name):
    stand_in = importlib.import_module("gpu.torch_stand_in")
    x = noise((2, 3, 13, 18)).requires_grad_()
    arguments = (torch.tensor([0, 1, 2]), "max") if name == "segment_pool" else (BOXES, 2)
    with (
        foreign.side_stream() as side,
        rig.switched(eager=True),
        stand_in.on_the_emulator(side.handle, keep=False),
    ):
        y = getattr(ours, name)(x, *arguments)
        with rig.count_copies() as moved:
            torch.autograd.grad(y, x, y.detach())
    assert (moved.waits, moved.uploads, moved.launches) == (0, 0, 1)
