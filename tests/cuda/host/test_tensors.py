"""PyTorch's tensors and ``pypool.torch``, with a CPU build that passes for a CUDA one."""

import importlib

import pytest
from gpu import foreign, rig
from gpu.foreign import Foreign

import pypool

pytestmark = pytest.mark.emulator
torch = pytest.importorskip("torch")
ours = importlib.import_module("pypool.torch")
stand_in = importlib.import_module("gpu.torch_stand_in")


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def side():
    with foreign.side_stream() as stream:
        yield stream


LAYERS = {
    "max": lambda library, x: library.max_pool2d(x, 3, 2, 1),
    "max-past-255-taps": lambda library, x: library.max_pool2d(x, 17, 1, 8),
    "global-max": lambda library, x: library.adaptive_max_pool2d(x, 1),
    "average-with-scratch": lambda library, x: library.avg_pool2d(x, 11, 1, 5, False, False),
}


@pytest.mark.parametrize("layout", ["contiguous_format", "channels_last"])
@pytest.mark.parametrize("pool", LAYERS.values(), ids=LAYERS)
def test_a_step_neither_waits_nor_allocates_and_is_captured(pool, layout, side):
    values = normal(2, 8, 20, 20).contiguous(memory_format=getattr(torch, layout))
    x = values.clone().requires_grad_()
    y = pool(torch.nn.functional, x)
    expected = y, *torch.autograd.grad(y, x, y.detach())

    def step():
        y = pool(ours, x)
        return y, *torch.autograd.grad(y, x, y.detach())

    pypool.release_cuda_memory()
    with stand_in.on_the_emulator(side.handle):
        with rig.count_copies() as moved:
            first = step()
        side.synchronize()
        x.data.zero_()
        with foreign.captured(side) as replay:
            second = step()
        x.data.copy_(values)
        replay()
    assert (moved.waits, moved.allocations, moved.events, moved.default_launches) == (0, 0, 0, 0)
    torch.testing.assert_close([first, second], [expected] * 2, rtol=1e-4, atol=1e-4)


def test_unpooling_checks_its_indices_every_time(side):
    y, indices = torch.nn.functional.max_pool2d(normal(1, 2, 8, 8), 2, return_indices=True)
    expected = torch.nn.functional.max_unpool2d(y, indices, 2)
    with stand_in.on_the_emulator(side.handle):
        results = [ours.max_unpool2d(y, indices, 2) for _ in range(2)]
        side.synchronize()
        indices[0, 1, 2, 3] = 64
        with pytest.raises(ValueError, match=r"mask\[0, 1, 2, 3\] is 64"):
            ours.max_unpool2d(y, indices, 2)
    torch.testing.assert_close(results, [expected] * 2)


def test_a_misaligned_tensor_gets_a_kernel_of_its_own(side):
    flat = normal(1 + 2 * 16 * 16)
    tensors = [flat[start : start + 512].view(1, 2, 16, 16) for start in (0, 1, 0, 1)]
    expected = [torch.nn.functional.max_pool2d(x, 2) for x in tensors]
    with stand_in.on_the_emulator(side.handle):
        results = [ours.max_pool2d(x, 2) for x in tensors]
        side.synchronize()
    torch.testing.assert_close(results, expected)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_core_takes_memory_and_stream_from_pytorch(dtype, side):
    x = normal(2, 8, 20, 20).to(getattr(torch, dtype))
    expected = torch.nn.functional.max_pool2d(x[:, ::2], 9, 1, 4, dilation=2)
    out = torch.zeros_like(expected)
    pypool.release_cuda_memory()
    with stand_in.on_the_emulator(side.handle) as state:
        with rig.count_copies() as moved, foreign.captured(side) as replay:
            pypool.max_pool(pypool.max_pool(x[:, ::2], 1), 9, 1, 4, dilation=2, out=out)
        replay()
    assert moved.allocations == 0
    assert len(state.fresh) >= 3  # a dense copy, a result and scratch
    assert torch.equal(out, expected)


def test_pytorchs_stream_waits_for_a_result_that_it_takes_by_the_interface(side):
    values = normal(4, 4).numpy()
    y, final = Foreign(0 * values).whole, Foreign(0 * values).whole
    pypool.max_pool(Foreign(values), 1, out=y)
    with stand_in.on_the_emulator(side.handle):
        assert y.__cuda_array_interface__["stream"] == 1  # which PyTorch ignores
    foreign.copy_on(side, final, y)
    side.synchronize()
    assert (final.get() == values).all()


def test_tensors_that_cannot_be_used_are_refused(side):
    x = normal(4, 4)
    refused = {
        "x requires grad": x.clone().requires_grad_(),
        "x is a sparse": x.to_sparse(),
        "x has dtype complex64": x.to(torch.complex64),
    }
    with stand_in.on_the_emulator(side.handle):
        for message, tensor in refused.items():
            with pytest.raises((RuntimeError, TypeError), match=message):
                pypool.max_pool(tensor, 2)
