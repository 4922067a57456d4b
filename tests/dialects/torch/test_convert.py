"""Converted models stay the models that they were."""

import io

import torch
from torch import nn

import pypool.torch


class Custom(nn.MaxPool2d):
    def forward(self, x):
        return -super().forward(-x)


def _model():
    shared = nn.MaxPool2d(2)
    inner = nn.Sequential(nn.BatchNorm2d(2), nn.AvgPool2d(2, 1), shared)
    return nn.Sequential(nn.Conv2d(1, 2, 3), shared, inner, Custom(2))


def test_convert_swaps_every_kind_of_module():
    names = [name for name in pypool.torch.__all__ if name[0].isupper()]
    assert len(names) == 15
    model = nn.ModuleDict({name: nn.Sequential(getattr(nn, name)(2)) for name in names})
    assert pypool.torch.convert(pypool.torch.convert(model)) is model
    for name in names:
        assert type(model[name][0]) is getattr(pypool.torch, name)
        assert isinstance(model[name][0], getattr(nn, name))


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
