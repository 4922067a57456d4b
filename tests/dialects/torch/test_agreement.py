"""Values, indices, gradients and memory formats equal PyTorch's."""

import contextlib
import copy
import inspect
import itertools

import numpy as np
import pytest
import strategies
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import pypool.torch
from pypool.torch import _kernels

RANKS = pytest.mark.parametrize("rank", [1, 2, 3])
FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}
DTYPES = st.sampled_from([torch.float32, torch.float64, torch.float16, torch.bfloat16])


def each(rank, values):
    """One value for all axes, or one for each."""
    return values | st.tuples(*[values] * rank)


@st.composite
def windows(draw, rank):
    kernel = draw(each(rank, st.integers(1, 4)))
    return {
        "kernel_size": kernel,
        "stride": draw(st.none() | each(rank, st.integers(1, 3))),
        "padding": tuple(draw(st.integers(0, k // 2)) for k in np.broadcast_to(kernel, rank)),
    }


@st.composite
def inputs(draw, rank, least=1):
    """Small integers, which tie often, in any of the layouts that a network produces."""
    carried = draw(st.sampled_from([(2, 3), (1, 9), (3, 2), (4,)]))
    shape = (*carried, *(draw(st.integers(least, least + 24 // rank)) for _ in range(rank)))
    x = torch.from_numpy(strategies.data(shape, np.float64, "ties", draw(strategies.SEEDS)))
    x = x.to(draw(DTYPES))
    sliced = draw(st.booleans())
    if sliced:
        x = torch.cat([x, x], -rank - 1)
    if rank > 1 and len(carried) == 2 and draw(st.booleans()):
        x = x.contiguous(memory_format=FORMATS[x.dim()])
    return x.narrow(-rank - 1, 1, carried[-1]) if sliced else x


def assert_agree(theirs, x, *others, exact=True):
    """Compare a module with its conversion. PyTorch's is run in float64, for all it supports."""
    ours = pypool.torch.convert(copy.deepcopy(theirs))
    assert type(ours).__module__ == "pypool.torch"
    wide = torch.empty_strided(x.shape, x.stride(), dtype=torch.float64).copy_(x)
    actual, expected = ours(x.requires_grad_(), *others), theirs(wide.requires_grad_(), *others)
    if isinstance(expected, tuple):
        torch.testing.assert_close(actual[1], expected[1], rtol=0, atol=0)
        actual, expected = actual[0], expected[0]
    tolerance = {"rtol": 0, "atol": 0} if exact else {}
    torch.testing.assert_close(actual, expected.to(x.dtype), **tolerance)
    with torch.no_grad():
        inferred = ours(x, *others)
    assert torch.equal(inferred[0] if isinstance(inferred, tuple) else inferred, actual)

    dy = torch.from_numpy(strategies.data(actual.shape, np.float64))
    (dx,) = torch.autograd.grad(actual, x, dy.to(x.dtype))
    (expected_dx,) = torch.autograd.grad(expected, wide, dy)
    torch.testing.assert_close(dx, expected_dx.to(x.dtype), **tolerance)


@RANKS
@given(data=st.data(), ceil_mode=st.booleans(), indices=st.booleans())
def test_max_pool(rank, data, ceil_mode, indices):
    module = getattr(nn, f"MaxPool{rank}d")(
        **data.draw(windows(rank)),
        dilation=data.draw(each(rank, st.integers(1, 2))),
        ceil_mode=ceil_mode,
        return_indices=indices,
    )
    assert_agree(module, data.draw(inputs(rank, least=7)))


@RANKS
@given(data=st.data(), ceil_mode=st.booleans(), counted=st.booleans())
def test_avg_pool(rank, data, ceil_mode, counted):
    options = {"ceil_mode": ceil_mode, "count_include_pad": counted}
    if rank > 1:
        options["divisor_override"] = data.draw(st.sampled_from([None, None, 3, -2]))
    module = getattr(nn, f"AvgPool{rank}d")(**data.draw(windows(rank)), **options)
    assert_agree(module, data.draw(inputs(rank, least=4)), exact=False)


@RANKS
@given(data=st.data(), indices=st.booleans())
def test_adaptive_pooling(rank, data, indices):
    sizes = st.integers(1, 9)
    size = data.draw(sizes if rank == 1 else sizes | st.tuples(*[sizes | st.none()] * rank))
    x = data.draw(inputs(rank))
    assert_agree(getattr(nn, f"AdaptiveMaxPool{rank}d")(size, indices), x)
    assert_agree(getattr(nn, f"AdaptiveAvgPool{rank}d")(size), x.detach(), exact=False)


@RANKS
@given(data=st.data())
def test_max_unpool(rank, data):
    """Overlapping windows name a cell twice, and then each of them gets its gradient."""
    window, x = data.draw(windows(rank)), data.draw(inputs(rank, least=4))
    y, indices = getattr(pypool.torch, f"max_pool{rank}d")(x, **window, return_indices=True)
    assert_agree(getattr(nn, f"MaxUnpool{rank}d")(**window), y, indices, x.shape[-rank:])


@RANKS
@given(data=st.data(), p=st.sampled_from([1, 2, 2.5, 4]), ceil_mode=st.booleans())
def test_lp_pool(rank, data, p, ceil_mode):
    """PyTorch takes no magnitudes, and a window of zeros has the gradient 0."""
    kernel, stride = data.draw(st.integers(1, 3)), data.draw(st.none() | st.integers(1, 3))
    x = data.draw(inputs(rank, least=3)).double()
    module = getattr(nn, f"LPPool{rank}d")(p, kernel, stride, ceil_mode)
    assert_agree(module, x.relu() if p == 2.5 else x, exact=False)


@pytest.mark.parametrize("number", [np.int64, torch.tensor])
def test_integers_of_numpy_and_pytorch_are_taken(number):
    x = torch.rand(2, 3, 6, 6)
    y = pypool.torch.avg_pool2d(x, number(3), number(2), number(1), divisor_override=number(5))
    torch.testing.assert_close(y, functional.avg_pool2d(x, 3, 2, 1, divisor_override=5))


def test_unpooling_takes_its_size_in_each_of_pytorchs_ways():
    x = torch.rand(2, 3, 5, 4)
    y, indices = functional.max_pool2d(x, 2, return_indices=True)
    for size in (None, (5, 4), x.size()):
        assert_agree(nn.MaxUnpool2d(2), y.detach(), indices, size)


@pytest.mark.parametrize("kernel", [15, 16, 17])
def test_windows_at_the_limit_of_a_one_byte_mask(kernel):
    x = torch.arange(2 * 18 * 18.0).reshape(2, 18, 18)
    assert_agree(nn.MaxPool2d((kernel, 17), 1), x)
    assert_agree(nn.AdaptiveMaxPool2d(1), x.detach()[:, :kernel, :17])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64])
def test_max_pooling_of_integers(dtype):
    x = torch.from_numpy(strategies.data((2, 3, 6, 7), np.int64, "spread")).to(dtype)
    actual = pypool.torch.max_pool2d(x, 3, 2, return_indices=True)
    torch.testing.assert_close(actual, functional.max_pool2d(x, 3, 2, return_indices=True))


def _views(shape):
    """Each order of the axes in memory, dense and sliced."""
    for order in itertools.permutations(range(len(shape))):
        yield torch.empty_permuted(shape, order).fill_(1)
        doubled = torch.empty_permuted([2 * n for n in shape], order).fill_(1)
        yield doubled[tuple(slice(n) for n in shape)]
    yield torch.ones(shape[-1]).expand(shape)


@RANKS
@pytest.mark.parametrize("carried", [(2, 3), (1, 3), (2, 1), (3,), (0, 3)])
def test_results_have_pytorchs_strides(rank, carried):
    def results(library, x):
        def call(name, *args, **options):
            return getattr(library, f"{name}{rank}d")(x, *args, **options)

        with contextlib.suppress(RuntimeError):
            getattr(functional, f"max_pool{rank}d")(x, 1)  # it refuses some unbatched volumes
            yield from (call("max_pool", 1), *call("max_pool", 1, return_indices=True))
        yield from (call("avg_pool", 1), call("lp_pool", 2, 1), call("adaptive_max_pool", 2))
        yield from (call("adaptive_avg_pool", 1), call("adaptive_avg_pool", 2))
        yield call("max_unpool", torch.zeros(x.shape, dtype=torch.int64), 2)

    for number, x in enumerate(_views((*carried, *(1, 2, 3)[-rank:]))):
        x.requires_grad_(number % 3 == 0)
        ours, theirs = (
            [y.stride() for y in results(each, x)] for each in (pypool.torch, functional)
        )
        assert ours == theirs, x.stride()


@pytest.mark.parametrize("rank", [1, 2])
def test_gradients_keep_the_channels_last(rank):
    x = torch.rand(2, *[4] * rank, 3).movedim(-1, 1).requires_grad_()
    for name in ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"):
        (dx,) = torch.autograd.grad(getattr(pypool.torch, f"{name}{rank}d")(x, 2).sum(), x)
        assert dx.stride() == x.stride()


def test_the_general_route_that_cuda_tensors_take(monkeypatch):
    def launch(call, tensors):
        _kernels._compute(call.job, tensors)

    monkeypatch.setattr(_kernels, "_launch", launch)
    x = torch.rand(2, 3, 6, 7).bfloat16().contiguous(memory_format=torch.channels_last)
    for module in (nn.MaxPool2d(3, 2), nn.MaxPool2d(2, return_indices=True), nn.AvgPool2d(2)):
        assert_agree(module, x.detach())
    y, indices = functional.max_pool2d(x, 2, return_indices=True)
    assert_agree(nn.MaxUnpool2d(2), y, indices, x.shape)


WHOLE = torch.arange(-30, 30).reshape(2, 2, 3, 5)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("adaptive_avg_pool2d", (WHOLE[0, 0].float(), 1)),
        ("adaptive_avg_pool2d", (WHOLE[None].float(), (1, 1))),
        ("adaptive_avg_pool2d", (WHOLE.cfloat(), 1)),
        ("adaptive_avg_pool2d", (WHOLE[..., :0].float(), 1)),
        ("adaptive_avg_pool3d", (WHOLE[0].float(), 1)),
        ("adaptive_avg_pool2d", (WHOLE.float(), (0, 2))),
        ("adaptive_max_pool3d", (WHOLE.float(), 0, True)),
        ("avg_pool1d", (WHOLE[0], 2)),
        ("avg_pool2d", (WHOLE, 3, 2, 1, True, False)),
        ("avg_pool3d", (WHOLE, 2, 1, 0, False, True, 3)),
        ("avg_pool2d", (WHOLE.double(), 2, 2, 0, False, True, 2**33)),
        ("max_pool2d", (WHOLE[..., :1].float(), 2, 1, 1, 2)),
        ("max_unpool2d", (WHOLE[..., :1].float(), 0 * WHOLE[..., :1], 2, 2, 1)),
    ],
)
def test_what_pytorch_takes_is_taken(name, arguments):
    ours, theirs = (getattr(library, name)(*arguments) for library in (pypool.torch, functional))
    torch.testing.assert_close(ours, theirs, equal_nan=True)


@pytest.mark.parametrize(
    ("module", "x", "shape"),
    [
        (nn.MaxPool2d(2), torch.ones(0, 4, 4), (0, 2, 2)),
        (nn.AvgPool2d(2), torch.ones(1, 0, 4, 4), (1, 0, 2, 2)),
        (nn.MaxPool1d(3, 1, 2), torch.ones(1, 4), (1, 6)),
        (nn.AvgPool3d(3, 1, 1), torch.ones(1, 2, 2, 2), (1, 2, 2, 2)),
        (nn.AvgPool3d(2), torch.ones(1, 2, 2, 2).half(), (1, 1, 1, 1)),
        (nn.AdaptiveMaxPool2d(2), torch.ones(1, 4, 4).bool(), (1, 2, 2)),
        (nn.AdaptiveMaxPool2d((2,)), torch.ones(1, 4, 4), (1, 2, 2)),
    ],
)
@pytest.mark.usefixtures("real_thresholds")
def test_what_only_pypool_takes(module, x, shape):
    with pytest.raises((RuntimeError, ValueError)):
        module(x)
    assert pypool.torch.convert(copy.deepcopy(module))(x).shape == shape


def test_an_empty_batch():
    x = torch.empty(0, 3, 4, 4)
    for module in (nn.MaxPool2d(2, return_indices=True), nn.AvgPool2d(2), nn.AdaptiveMaxPool2d(3)):
        assert_agree(module, x.detach())


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [(p.name, p.default) for p in parameters if p.kind != p.KEYWORD_ONLY]


@RANKS
def test_functions_have_pytorchs_signatures(rank):
    for name in ("max_pool{}d_with_indices", "adaptive_max_pool{}d_with_indices", "max_unpool{}d"):
        ours = getattr(pypool.torch, name.format(rank).removesuffix("_with_indices"))
        assert _parameters(ours) == _parameters(getattr(functional, name.format(rank)))
    for name in (f"avg_pool{rank}d", f"adaptive_avg_pool{rank}d", f"lp_pool{rank}d"):
        theirs = getattr(functional, name)
        parameters = _parameters(getattr(pypool.torch, name))
        if inspect.isbuiltin(theirs):  # its signature is only in its docstring
            words = [n if v is inspect.Parameter.empty else f"{n}={v}" for n, v in parameters]
            assert f"{name}({', '.join(words)})" in theirs.__doc__
        else:
            assert parameters == _parameters(theirs)


X = torch.rand(1, 1, 4, 4)
INDICES = torch.zeros(1, 1, 4, 4, dtype=torch.int64)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("max_pool2d", (X.numpy(), 2), TypeError, "input must be a tensor, not ndarray"),
        ("max_pool2d", (X[0, 0], 2), ValueError, r"shape \(4, 4\).*3 or 4 dimensions"),
        ("max_pool2d", (X[..., :0], 2, 1, 1), ValueError, "not empty"),
        ("max_pool2d", (X, 5), ValueError, r"no output for kernel_size \[5, 5\]"),
        ("max_pool2d", (X, 2.0), TypeError, "kernel_size must be an integer"),
        ("max_pool2d", (X, (2, 2, 2)), ValueError, "kernel_size has 3 entries"),
        ("max_pool2d", (X, 2, 0), ValueError, "stride must be between 1"),
        ("max_pool2d", (X, 2, 2, -1), ValueError, "padding must be between 0"),
        ("max_pool2d", (X, 2, 1, 2), ValueError, "falls in the padding"),
        ("max_pool2d", (X.cfloat(), 2), TypeError, "input has dtype torch.complex64"),
        ("avg_pool2d", (INDICES.int(), 2), TypeError, "need a floating type"),
        ("avg_pool2d", (X, 2, 2, 0, False, True, 0), ValueError, "divisor_override"),
        ("adaptive_avg_pool2d", (X, -1), ValueError, "output_size must be between 0"),
        ("max_unpool2d", (X, INDICES.byte(), 2), TypeError, "indices must be a tensor of int64"),
        ("max_unpool2d", (X, INDICES[0], 2), ValueError, r"indices has shape \(1, 4, 4\)"),
        ("max_unpool2d", (X, INDICES + 64, 2), ValueError, "is 64.*below 64"),
        ("max_unpool2d", (X, INDICES, 2, 2, 0, (8, 10)), ValueError, r"output_size \[8, 10\]"),
        ("max_pool2d", (X, 2, 2, "full"), ValueError, "padding must be one of"),
        ("max_pool2d", (X, 2, 2, [0, (1, 1, 1)]), ValueError, r"padding entry \(1, 1, 1\)"),
        ("max_pool2d", (X, 2, 2, [0, (1, -1)]), ValueError, "padding must be between 0"),
        ("lp_pool2d", (X, 0, 2), ValueError, "norm_type must not be 0"),
        ("lp_pool2d", (X, "2", 2), TypeError, "norm_type must be a real number"),
        ("explain", (X,), TypeError, "model must be a torch.nn.Module"),
        ("revert", (X,), TypeError, "model must be a torch.nn.Module"),
        ("convert", ([nn.MaxPool2d(2)],), TypeError, "model must be a torch.nn.Module"),
    ],
)
def test_bad_arguments(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(pypool.torch, name)(*arguments)
