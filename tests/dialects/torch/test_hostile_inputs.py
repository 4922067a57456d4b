"""Converted modules give PyTorch's results on NaN, infinities, integers and empty batches."""

import copy
from unittest import mock

import numpy as np
import pytest
import strategies
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import inf, nan, nn
from torch.nn import functional

import pypool.torch

RANKS = pytest.mark.parametrize("rank", [1, 2, 3])
INTEGERS = [torch.uint8, torch.int8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def converted(module):
    return pypool.torch.convert(copy.deepcopy(module))


def results_and_gradient(function, x):
    """The values, any indices, and the gradient if the input can have one."""
    x = x.detach().requires_grad_(x.is_floating_point())
    returned = function(x)
    y, *indices = returned if isinstance(returned, tuple) else [returned]
    if not x.requires_grad:
        return y, indices
    dy = (torch.arange(y.numel()) % 3 + 1).to(y.dtype).view(y.shape)
    return y, indices, torch.autograd.grad(y, x, dy)


def assert_same_results(ours, theirs, x, **tolerance):
    # PyTorch's channels-last MaxPool3d names a cell outside a window that holds only -inf.
    actual, expected = results_and_gradient(ours, x), results_and_gradient(theirs, x.contiguous())
    torch.testing.assert_close(actual, expected, equal_nan=True, **tolerance)


@st.composite
def hostile_inputs(draw, rank, dtypes):
    carried = draw(st.sampled_from([(2, 3), (1, 17), (3,), (0, 3)]))
    shape = (*carried, *(draw(st.integers(5, 9)) for _ in range(rank)))
    dtype = draw(st.sampled_from(dtypes))
    if dtype.is_floating_point:
        special = draw(st.lists(st.sampled_from([nan, inf, -inf, -0.0]), max_size=8))
    else:
        special = draw(st.lists(st.just(torch.iinfo(dtype).min), max_size=8))
    values = torch.tensor([0, 1, 2, *special], dtype=dtype)
    x = values[np.random.default_rng(draw(strategies.SEEDS)).integers(len(values), size=shape)]
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if draw(st.booleans()) else x


@RANKS
@given(data=st.data(), kernel=st.integers(2, 3), stride=st.integers(1, 3), flag=st.booleans())
def test_maxima(rank, data, kernel, stride, flag):
    padding, dilation = data.draw(st.integers(0, 1)), data.draw(st.integers(1, 2))
    module = getattr(nn, f"MaxPool{rank}d")(kernel, stride, padding, dilation, flag, True)
    x = data.draw(hostile_inputs(rank, FLOATS if rank == 1 else FLOATS + INTEGERS))
    assert_same_results(converted(module), module, x)
    module = getattr(nn, f"AdaptiveMaxPool{rank}d")(stride, flag)
    assert_same_results(converted(module), module, data.draw(hostile_inputs(rank, FLOATS)))


@RANKS
@given(data=st.data(), kernel=st.integers(2, 3), stride=st.integers(1, 3), flag=st.booleans())
def test_averages_and_norms(rank, data, kernel, stride, flag):
    x = data.draw(hostile_inputs(rank, [torch.float32, torch.float64]))
    for module in (
        getattr(nn, f"AvgPool{rank}d")(kernel, stride, 1, True, flag),
        getattr(nn, f"AdaptiveAvgPool{rank}d")(stride),
        getattr(nn, f"LPPool{rank}d")(
            data.draw(st.sampled_from([1, 2, 2.5])), kernel, stride, flag
        ),
    ):
        assert_same_results(converted(module), module, x)


def test_the_last_nan_gets_the_index_and_the_gradient():
    x = torch.tensor([[[1.0, nan], [nan, 2.0]]], requires_grad=True)
    assert pypool.torch.max_pool2d(x, 2, return_indices=True)[1].item() == 2
    where = torch.tensor([[True, True], [False, True]])
    assert pypool.torch.max_pool2d(x, 2, return_indices=True, where=where)[1].item() == 1
    with pypool.torch.patched():
        functional.max_pool2d(x, 2).backward(torch.ones(1, 1, 1))
    assert x.grad.flatten().tolist() == [0, 0, 1, 0]


@pytest.mark.usefixtures("real_thresholds")
@pytest.mark.parametrize(("batch", "on_pypool"), [(1, False), (64, True)])
@pytest.mark.parametrize("module", [nn.MaxPool2d(2, return_indices=True), nn.MaxPool2d(17, 17)])
def test_nan_does_not_make_a_result_depend_on_the_batch_size(module, batch, on_pypool):
    x = torch.rand(batch, 4, 34, 34)
    x[..., 0, :2] = nan
    assert pypool.torch.explain(converted(module), x)[0].on_pypool == on_pypool
    assert_same_results(converted(module), module, x)


class Functions(nn.Module):
    def forward(self, x):
        return pypool.torch.max_pool2d(x, 2, return_indices=True)


def test_compiled_and_exported_functions_name_the_last_nan():
    x = torch.tensor([[[[1.0, nan, nan, nan], [nan, 2.0, 3.0, 4.0]]]])
    compiled = torch.compile(Functions(), fullgraph=True, backend="aot_eager")
    for model in (compiled, torch.export.export(Functions(), (x,)).module()):
        assert_same_results(model, nn.MaxPool2d(2, return_indices=True), x)


@RANKS
@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS], ids=str)
def test_a_norm_of_integers_is_not_truncated(rank, dtype):
    x = torch.zeros(1, 1, *[2] * rank, dtype=dtype)
    x.view(-1)[0] = 1
    module = getattr(nn, f"LPPool{rank}d")(2, 2)
    assert converted(module)(x).item() == 1
    assert_same_results(converted(module), module, x)
    everywhere = torch.tensor(True)  # which PyTorch's module lacks, so that pypool's function runs
    assert converted(module)(x, where=everywhere).item() == 1


def test_the_gradient_of_a_norm_of_nan():
    x = torch.tensor([[[nan, 1.0]]])
    assert_same_results(
        lambda x: pypool.torch.lp_pool1d(x, 1.0, 2), lambda x: functional.lp_pool1d(x, 1.0, 2), x
    )


@pytest.mark.usefixtures("real_thresholds")
def test_a_tensor_as_norm_type_gets_its_gradient_at_a_small_size_too():
    p = torch.tensor(2.0, requires_grad=True)
    assert pypool.torch.LPPool1d(p, 2)(torch.ones(1, 1, 2)).requires_grad


def test_an_empty_batch_of_integers_has_adaptive_averages():
    module = nn.AdaptiveAvgPool2d(2)
    assert_same_results(converted(module), module, torch.empty(0, 3, 4, 4, dtype=torch.int32))


def test_narrow_integers_in_a_window_that_steps_over_the_input():
    x = torch.ones(2, 8, 5, 1, 5, dtype=torch.int8).contiguous(memory_format=torch.channels_last_3d)
    y, indices = pypool.torch.max_pool3d(x, 2, 2, (0, 1, 0), (1, 2, 1), return_indices=True)
    assert (y.unique().tolist(), indices.unique().tolist()) == ([-128], [-1])


@pytest.mark.usefixtures("real_thresholds")
@pytest.mark.parametrize("module", [nn.MaxPool2d(2), nn.MaxPool3d(2)])
def test_small_integer_inputs_on_cuda_do_not_go_to_pytorch(module):
    """PyTorch pools integers only on the CPU. These tensors are there, but claim to be on CUDA."""
    x = torch.ones(1, 2, 4, 4, dtype=torch.int32)
    assert not pypool.torch.explain(converted(module), x)[0].on_pypool
    with mock.patch.object(torch.Tensor, "is_cuda", True):
        assert [entry.on_pypool for entry in pypool.torch.explain(converted(module), x)] == [True]


@pytest.mark.parametrize("name", ["max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"])
def test_a_width_of_three_is_not_taken_for_colours(name):
    ours, theirs = (getattr(library, f"{name}2d") for library in (pypool.torch, functional))
    assert_same_results(lambda x: ours(x, 2), lambda x: theirs(x, 2), torch.rand(2, 16, 16, 3))
