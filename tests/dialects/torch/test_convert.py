"""Converted models stay the models that they were."""

import io
import pickle
import re
import threading

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.functional import avg_pool2d
from torch.utils.checkpoint import checkpoint

import pypool.torch


class Custom(nn.MaxPool2d):
    def forward(self, x):
        return -super().forward(-x)


def _model():
    shared = nn.MaxPool2d(2)
    inner = nn.Sequential(nn.BatchNorm2d(2), nn.AvgPool2d(2, 1), shared)
    return nn.Sequential(nn.Conv2d(1, 2, 3), shared, inner, Custom(2))


def _made(name):
    return getattr(nn, name)(*(2, 2) if name.startswith("LP") else (2,))


def test_convert_and_revert_swap_every_kind_of_module():
    names = [name for name in pypool.torch.__all__ if name[0].isupper()]
    assert len(names) == 18
    model = nn.ModuleDict({name: nn.Sequential(_made(name)) for name in names})
    assert pypool.torch.convert(pypool.torch.convert(model)) is model
    for name in names:
        assert type(model[name][0]) is getattr(pypool.torch, name)
        assert isinstance(model[name][0], getattr(nn, name))
    assert pypool.torch.revert(model) is model
    assert [type(model[name][0]) for name in names] == [getattr(nn, name) for name in names]
    assert b"pypool" not in pickle.dumps(model)


@pytest.mark.parametrize(
    "module",
    [
        pypool.torch.AvgPool1d(3, 1, "same"),
        pypool.torch.MaxPool2d(3, 1, [0, (1, 0)]),
        pypool.torch.MaxPool2d((3, 5), 1, (2,)),
        pypool.torch.LPPool2d(2, 3, padding=1),
        pypool.torch.LPPool2d(nn.Parameter(torch.tensor(3.0)), 3),
    ],
)
def test_revert_refuses_what_pytorch_lacks(module):
    model = nn.Sequential(pypool.torch.MaxPool2d(2), module)
    with pytest.raises(ValueError, match=r"1 is \w+Pool\dd\(.*PyTorch's class cannot run"):
        pypool.torch.revert(model)
    assert type(model[0]) is pypool.torch.MaxPool2d


def test_convert_keeps_state_hooks_sharing_and_subclasses():
    model, x = _model().eval(), torch.rand(2, 1, 20, 20)
    expected, state, text = model(x), model.state_dict(), repr(model)
    calls = []
    model[1].register_forward_hook(lambda module, *_: calls.append(type(module)))
    pypool.torch.convert(model)
    torch.testing.assert_close(model(x), expected)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert calls == [pypool.torch.MaxPool2d] * 2
    assert (repr(model), model[1].training, type(model[3])) == (text, False, Custom)


def test_a_saved_model_loads_under_public_names():
    model, x = pypool.torch.convert(_model()[:3]).eval(), torch.rand(2, 1, 20, 20)
    file = io.BytesIO()
    torch.save(model, file)
    assert b"pypool.torch._" not in file.getvalue()
    file.seek(0)
    loaded = torch.load(file, weights_only=False)
    assert type(loaded[1]) is pypool.torch.MaxPool2d
    assert torch.equal(loaded(x), model(x))


def profiled(function, *args):
    """The pooling operators that ran."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function(*args)
    return {
        event.name for event in profile.events() if re.fullmatch(r"\w+::\w*pool\w*", event.name)
    }


def test_the_profiler_names_the_calls():
    x = torch.rand(1, 1, 8, 8, requires_grad=True)
    model = pypool.torch.convert(nn.Sequential(nn.MaxPool2d(2), nn.AvgPool2d(2)))
    names = "max_pool_with_mask", "max_pool_backward", "avg_pool", "avg_pool_backward"
    assert profiled(lambda: model(x).sum().backward()) == {f"pypool::{name}" for name in names}
    assert profiled(model, x.detach()) == {"pypool::max_pool", "pypool::avg_pool"}


@pytest.mark.usefixtures("real_thresholds")
@pytest.mark.parametrize(
    ("module", "shape", "channels_last", "on_pypool"),
    [
        (nn.MaxPool2d(2), (1, 8, 16, 16), False, False),
        (nn.MaxPool2d(2), (1, 32, 64, 64), False, True),
        (nn.MaxPool2d(2), (1, 32, 64, 64), True, False),
        (nn.MaxPool2d(2), (1, 3, 224, 224), True, True),
        (nn.MaxPool2d(5, 1, 2), (1, 32, 64, 64), True, True),
        (nn.MaxPool1d(2), (1, 32, 4096), False, False),
        (nn.AvgPool1d(2), (1, 32, 4096), False, True),
        (nn.AdaptiveAvgPool2d(1), (64, 2048, 7, 7), False, False),
    ],
)
def test_pytorch_keeps_the_inputs_on_which_it_is_quicker(module, shape, channels_last, on_pypool):
    x = torch.zeros(shape)
    x = x.contiguous(memory_format=torch.channels_last) if channels_last else x
    (entry,) = pypool.torch.explain(pypool.torch.convert(module), x)
    assert entry.on_pypool == on_pypool
    assert ("quicker" in entry.reason) != on_pypool
    assert any(name.startswith("pypool") for name in profiled(module, x)) == on_pypool


@pytest.mark.usefixtures("real_thresholds")
def test_a_refusal_reads_the_same_at_any_size():
    for channels in (1, 2**17):
        with pytest.raises(ValueError, match="has no output"):
            pypool.torch.MaxPool2d(3)(torch.zeros(1, channels, 2, 2))


@pytest.mark.usefixtures("real_thresholds")
@pytest.mark.parametrize(
    ("module", "shape", "on_pypool"),
    [
        (nn.MaxPool2d(2), (1, 16, 64, 64), False),
        (nn.MaxPool2d(2), (1, 32, 64, 64), True),
        (nn.AdaptiveAvgPool2d(1), (64, 2048, 7, 7), True),
    ],
)
def test_which_is_quicker_with_a_gradient(module, shape, on_pypool):
    x, module = torch.zeros(shape), pypool.torch.convert(module)
    assert pypool.torch.explain(module, x.requires_grad_())[0].on_pypool == on_pypool


@pytest.mark.usefixtures("real_thresholds")
def test_a_small_unpooling_skips_the_index_of_an_empty_window():
    y, indices = torch.tensor([[7.0, 8.0]]), torch.tensor([[-1, 2]])
    assert pypool.torch.MaxUnpool1d(2)(y, indices).tolist() == [[0, 0, 8, 0]]


def direct_calls(x):
    y, indices = functional.max_pool2d(input=x, kernel_size=2, return_indices=True)
    return [
        functional.max_unpool2d(y, indices, 2),
        *functional.max_pool2d_with_indices(x, 3, 2),
        *functional.adaptive_max_pool1d_with_indices(x[0], 3),
        torch.max_pool2d(x, 2),
        avg_pool2d(x, 3, padding=1, count_include_pad=False),
        functional.adaptive_avg_pool3d(x, (1, None, 3)),
        functional.lp_pool2d(x, 2, 2),
        Custom(2)(x),
    ]


def test_patched_reaches_direct_calls():
    x = torch.rand(2, 3, 8, 8)
    with pypool.torch.patched():
        actual, names = direct_calls(x), profiled(direct_calls, x)
    torch.testing.assert_close(actual, direct_calls(x))
    assert {name.partition("::")[0] for name in names} == {"pypool"}
    assert {name.partition("::")[0] for name in profiled(direct_calls, x)} == {"aten"}


def test_patched_leaves_other_threads_alone():
    x, names = torch.rand(1, 4, 4, requires_grad=True), []

    def pool():
        names.append(type(avg_pool2d(x, 2).grad_fn).__name__)

    thread = threading.Thread(target=pool)
    with pypool.torch.patched():
        thread.start()
        thread.join()
        pool()
    assert ["pypool" in name for name in names] == [False, True]


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints_under_patched(reentrant):
    x, converted = torch.rand(1, 2, 8, 8, requires_grad=True), pypool.torch.MaxPool2d(2)
    with pypool.torch.patched():
        y = checkpoint(lambda x: converted(functional.max_pool2d(x, 2)), x, use_reentrant=reentrant)
        y.sum().backward()
    torch.testing.assert_close(x.grad, *torch.autograd.grad(functional.max_pool2d(x, 4).sum(), x))


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.custom = nn.BatchNorm2d(1), Custom(1)
        self.inner = nn.Sequential(pypool.torch.MaxPool2d(2), nn.AvgPool2d(2))
        self.fractional = nn.FractionalMaxPool2d(2, 3)

    def forward(self, x):
        return functional.max_pool2d(self.fractional(self.inner(self.custom(self.norm(x)))), 2)


def test_explain_tells_what_was_converted():
    model, x = Mixed(), torch.rand(2, 1, 20, 20)
    modules = [
        ("custom", "Custom", False, "a subclass, which needs patched()"),
        ("inner.0", "MaxPool2d", True, ""),
        ("inner.1", "AvgPool2d", False, "not converted"),
    ]
    assert pypool.torch.explain(model)[:3] == modules
    direct = ("", "max_pool2d", False, "a direct call, which needs patched()")
    *calls, fractional, last = pypool.torch.explain(model, x)
    assert (calls, fractional[::2], last) == (modules, ("fractional", False), direct)
    with pypool.torch.patched():
        entries = pypool.torch.explain(model, x=x)
    assert [entry.module for entry in entries if not entry.on_pypool] == ["fractional"]
    assert model.norm.num_batches_tracked == 0
    assert not model.norm.running_mean.any()
