"""Tensors that the operators reshape or index before and after pooling them."""

import numpy as np
import pytest
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

from pypool._backends import layout
from pypool.onnx import OPS


def run(op, inputs, outputs=("y",), **attributes):
    node = make_node(op, list(inputs), outputs, **attributes)
    return ReferenceEvaluator(node, new_ops=OPS).run(None, inputs)


class Subclass(np.ndarray):
    pass


@pytest.mark.parametrize(
    ("op", "names", "attributes"),
    [
        ("GlobalMaxPool", "x", {}),
        ("GlobalLpPool", "x", {}),
        ("LpPool", "x", {"kernel_shape": [1, 1]}),
        ("MaxUnpool", "xi", {"kernel_shape": [1, 1]}),
    ],
)
def test_a_mask_is_refused(op, names, attributes):
    plain = np.arange(4).reshape(1, 1, 2, 2)
    subclass = plain.view(Subclass)
    subclass.mask = plain == 1
    for name in names:
        for masked in subclass, np.ma.masked_equal(plain, 1):
            with pytest.raises(TypeError) as caught:
                run(op, dict.fromkeys(names, plain) | {name: masked}, **attributes)
            assert "carries a mask" in str(caught.value.__cause__ or caught.value)


@pytest.mark.parametrize("cells", [1, 5, 40])
def test_indices_are_made_and_checked_in_pieces(cells, monkeypatch):
    monkeypatch.setattr(layout, "PIECE_CELLS", cells)
    x = np.random.default_rng(0).random((2, 6, 8, 3)).transpose(0, 3, 2, 1)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    y, columns = run("MaxPool", {"x": x}, ("y", "i"), storage_order=1, **window)
    assert np.array_equal(x.swapaxes(2, 3).ravel()[columns], y)
    y, indices = run("MaxPool", {"x": x}, ("y", "i"), **window)
    assert np.array_equal(x.ravel()[indices], y)
    (unpooled,) = run("MaxUnpool", {"x": y, "i": indices}, **window)
    assert np.array_equal(unpooled, np.where(np.isin(x, y), x, 0))
    assert np.array_equal(run("GlobalMaxPool", {"x": x})[0], x.max((2, 3), keepdims=True))
    indices[-1, -1, -1, -1] = -1
    with pytest.raises(ValueError, match="I holds -1"):
        run("MaxUnpool", {"x": y, "i": indices}, **window)
