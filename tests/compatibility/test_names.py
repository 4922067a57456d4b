"""The public names and signatures of the first release."""

import importlib
import json

import pytest
from compatibility import interface
from compatibility.record import RELEASED

NEEDS = {"pypool.onnx": "onnx", "pypool.torch": "torch"}


@pytest.mark.parametrize("module", interface.MODULES)
def test_released_names_take_released_calls(module):
    if module in NEEDS:
        pytest.importorskip(NEEDS[module])
    released = json.loads((RELEASED / f"{module}.json").read_text())
    today = interface.describe(importlib.import_module(module))
    assert released.keys() - today.keys() == set()
    # A layer's `forward` now defaults to the layer's own `return_mask`, which defaults to False.
    for name, words in today.items():
        if name.endswith(".forward") and "return_mask=None" in words:
            assert "return_mask=False" in today[name.replace(".forward", ".__init__")]
            words[words.index("return_mask=None")] = "return_mask=False"
    changed = {
        name: (old, today[name])
        for name, old in released.items()
        if old is not None
        and (today[name] is None or not interface.accepts_old_calls(old, today[name]))
    }
    assert changed == {}


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        (lambda x, k=1, *, out=None: 0, True),
        (lambda x, k=1, *, mode="a", out=None: 0, True),
        (lambda x=0, k=1, mode="a", out=None, **more: 0, True),
        (lambda x, mode="a", k=1, *, out=None: 0, False),
        (lambda a, k=1, *, out=None: 0, False),
        (lambda x, /, k=1, *, out=None: 0, False),
        (lambda x, *, k=1, out=None: 0, False),
        (lambda x, k=2, *, out=None: 0, False),
        (lambda x, k, *, out=None: 0, False),
        (lambda x, k=1: 0, False),
        (lambda x, k=1, *, mode, out=None: 0, False),
    ],
)
def test_only_additions_are_accepted(new, accepted):
    old = ["x", "k=1", "*", "out=None"]
    assert interface.accepts_old_calls(old, interface.parameters(new)) == accepted
