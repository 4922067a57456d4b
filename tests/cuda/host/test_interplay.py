"""PyTorch, CuPy and JAX in the same process, on side streams that are kept busy.

Without a card, these tests run on small arrays and on the stand-ins of `gpu.rehearsal`.
"""

import importlib
from functools import partial

import documents
import numpy as np
import pytest
from gpu import rig

import pypool
from pypool import caffe

pytestmark = pytest.mark.filterwarnings("default")  # those libraries' own
SHAPE = (2, 8, 16, 16) if rig.EMULATED else (16, 32, 128, 128)
BLOCKS = (*SHAPE[:2], SHAPE[2] // 2, 2, SHAPE[3] // 2, 2)  # axes 3 and 5 run over a 2 x 2 window
BUSY_CYCLES = 200_000_000  # about a tenth of a second


@pytest.fixture(autouse=True)
def libraries():
    if rig.EMULATED:
        pytest.importorskip("torch")
        with importlib.import_module("gpu.rehearsal").stand_ins():
            yield
    else:
        yield


@pytest.fixture
def torch():
    return importlib.import_module("torch")


@pytest.mark.smoke
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("layout", ["contiguous_format", "channels_last"])
def test_pytorch_on_a_side_stream(torch, dtype, layout):
    values = torch.randn(SHAPE, device="cuda").to(getattr(torch, dtype))
    expected = torch.nn.functional.max_pool2d(values, 3, 2, 1)
    x = torch.zeros_like(values, memory_format=getattr(torch, layout))
    out = torch.zeros_like(expected, memory_format=getattr(torch, layout))
    pypool.max_pool(x, 3, 2, 1, out=out)  # compiling would give the stream time to finish
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        x.copy_(values)
        pypool.max_pool(x, 3, 2, 1, out=out)
        assert torch.equal(out.clone(), expected)


def test_pytorch_shares_a_result(torch):
    x = torch.randn(SHAPE, device="cuda")
    y = pypool.max_pool(x, 2)
    shared = torch.as_tensor(y, device="cuda")
    assert shared.data_ptr() == y.__cuda_array_interface__["data"][0]
    assert torch.equal(shared, torch.nn.functional.max_pool2d(x, 2))


def test_pytorch_takes_bfloat16_by_dlpack_on_another_stream(torch):
    x = torch.randn(SHAPE, device="cuda").bfloat16()
    expected = torch.nn.functional.max_pool2d(x, 2)
    pypool.max_pool(-x, 2)
    torch.cuda.synchronize()
    torch.cuda._sleep(BUSY_CYCLES)
    y = pypool.max_pool(x, 2)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.equal(torch.from_dlpack(y), expected)


def test_pytorch_takes_a_blobs_read_only_view(torch):
    blob = caffe.Blob((2, 3))
    blob.data[...] = 7
    assert torch.as_tensor(blob.const_gpu_data, device="cuda").tolist() == [[7] * 3] * 2


def step(torch, library, x, kernel):
    y = library.avg_pool2d(library.max_pool2d(x * 2, kernel, 1, kernel // 2), 3, 2, 1)
    return y.detach(), *torch.autograd.grad(y, x, y.detach())


@pytest.mark.smoke
def test_autograd_on_a_side_stream(torch):
    ours = importlib.import_module("pypool.torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        results = []
        for library, seed in (ours, 0), (ours, 1), (torch.nn.functional, 1):
            torch.manual_seed(seed)
            torch.cuda._sleep(BUSY_CYCLES)
            x = torch.randn(SHAPE, device="cuda", requires_grad=True)
            results.append(step(torch, library, x, 3))
        torch.testing.assert_close(results[1], results[2], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kernel", [3, 17])
def test_pytorch_captures_a_step(torch, kernel):
    ours, graph = importlib.import_module("pypool.torch"), torch.cuda.CUDAGraph()
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        x = torch.zeros(SHAPE, device="cuda", requires_grad=True)
        step(torch, ours, x, kernel)
    with torch.cuda.graph(graph, stream=side):
        results = step(torch, ours, x, kernel)
    x.data.normal_()
    graph.replay()
    expected = step(torch, torch.nn.functional, x, kernel)
    torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-4)


def with_gradient(torch, function, x):
    x = x.clone().requires_grad_()
    y = function(x)
    dy = torch.linspace(-1, 1, y.numel(), device=y.device).view(y.shape)
    return y.detach(), *torch.autograd.grad(y, x, dy.to(y.dtype))


FUNCTIONS = {
    "max-1d": ((4, 6, 50), lambda library, x: library.max_pool1d(x, 4, 3, 1)),
    "max-3d": ((2, 4, 9, 10, 11), lambda library, x: library.max_pool3d(x, 3, 2, 1)),
    "avg-3d": ((2, 4, 9, 10, 11), lambda library, x: library.avg_pool3d(x, 3, 1, 1)),
    "avg-7x7": ((2, 4, 20, 21), lambda library, x: library.avg_pool2d(x, 7, 1, 3)),
    "adaptive-max": ((5, 7, 13, 14), lambda library, x: library.adaptive_max_pool2d(x, 6)),
    "adaptive-avg": ((5, 7, 13, 14), lambda library, x: library.adaptive_avg_pool2d(x, 6)),
    "lp": ((2, 4, 20, 21), lambda library, x: library.lp_pool2d(x, 2, 3, 2)),
}


@pytest.mark.parametrize(("shape", "function"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_functions_agree_with_pytorchs(torch, shape, function):
    x, ours = torch.randn(shape, device="cuda"), importlib.import_module("pypool.torch")
    results = [
        with_gradient(torch, partial(function, library), x)
        for library in (ours, torch.nn.functional)
    ]
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-5)


@pytest.mark.card
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_converted_module_under_autocast(torch, dtype):
    ours = importlib.import_module("pypool.torch")
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 1), torch.nn.MaxPool2d(3, 2, 1)).cuda()
    x = torch.randn(72, 3, 112, 112, device="cuda")
    with torch.autocast("cuda", getattr(torch, dtype)):
        expected = model(x)
        ours.convert(model)
        y = model(x)
    assert "pypool" in type(y.grad_fn).__name__
    assert torch.equal(y, expected)


def test_the_compiler_makes_graphs_around_unpooling(torch):
    def model(library, x):
        y, indices = library.max_pool2d(x, 2, return_indices=True)
        return library.avg_pool2d(library.max_unpool2d(y + 1, indices, 2), 2)

    ours = importlib.import_module("pypool.torch")
    compiled = torch.compile(lambda x: model(ours, x), mode="reduce-overhead")
    for _ in range(4):  # to warm up, to record and to replay
        x = torch.randn(SHAPE, device="cuda")
        torch.testing.assert_close(compiled(x), model(torch.nn.functional, x))


@pytest.mark.smoke
def test_cupy_on_a_side_stream():
    cupy = importlib.import_module("cupy")
    body = f"long long t = clock64(); while (clock64() - t < {BUSY_CYCLES}) {{}}"
    keep_busy = cupy.RawKernel(f'extern "C" __global__ void spin() {{ {body} }}', "spin")
    values = cupy.random.default_rng(0).standard_normal(SHAPE, dtype=cupy.float32)
    expected = values.reshape(*BLOCKS).max((3, 5))
    x = cupy.zeros_like(values)
    pypool.max_pool(x, 2)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        keep_busy((1,), (1,), ())
        x[...] = values
        assert bool((cupy.asarray(pypool.max_pool(x, 2)) == expected).all())


def test_cupy_captures_a_call_on_a_reversed_view():
    cupy = importlib.import_module("cupy")
    values = np.random.default_rng(0).standard_normal((4, 64, 64), np.float32)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.zeros(values.shape, "f4"), cupy.zeros(values.shape, "f4")
        stream.begin_capture()
        pypool.max_pool(x[::-1], (17, 17), 1, 8, out=out)
        graph = stream.end_capture()
        x.set(values)
        graph.launch()
        shared = cupy.from_dlpack(pypool.max_pool(out, 1, axes=(1, 2)))
        np.testing.assert_array_equal(shared.get(), pypool.max_pool(values[::-1], (17, 17), 1, 8))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax_is_waited_for_and_waits(dtype):
    jax = importlib.import_module("jax")
    jnp = jax.numpy

    @jax.jit
    def slowly(values):
        return jax.lax.fori_loop(0, 1000, lambda _, x: jnp.roll(x, 1), values)

    for seed in range(3):  # the first compiles, which gives the stream time to finish
        x = slowly(jax.random.normal(jax.random.key(seed), SHAPE, dtype))
        y = jnp.from_dlpack(pypool.max_pool(x, 2))
        assert y.dtype == x.dtype
        assert jnp.array_equal(y, x.reshape(*BLOCKS).max((3, 5)))


@pytest.mark.parametrize("example", documents.examples("cuda-libraries"), ids=str)
def test_an_example_of_the_manual(example):
    example.run()
