"""Whatever the layers above it do, the binding gives a kernel no buffer that does not fit."""

import numpy as np
import pytest

from pypool._backends.cpu import CPU
from pypool._core import ByRole
from pypool._spec.operations import Operation, Options
from pypool._spec.plan import Geometry
from pypool._spec.windows import sliding

X, Y = np.ones((4, 4), "f4"), np.empty((2, 2), "f4")
GEOMETRY = sliding(2).plan(X.shape).geometry((0, 1))
F4 = X.dtype
AVERAGE = CPU.dense_kernel(GEOMETRY, Options(Operation.AVERAGE), ByRole(F4, F4), ByRole())
MISFITS = {
    "short": X[:2],
    "long": np.ones((5, 4), "f4"),
    "type": X.view("i4"),
    "byte order": X.astype(">f4"),
    "strided": np.ones((4, 8), "f4")[:, ::2],
    "reversed": X[::-1],
    "broadcast": np.broadcast_to(X[0], X.shape),
    "unaligned": np.ones(65, "u1")[1:].view("f4"),
    "absent": None,
}


@pytest.mark.parametrize("x", MISFITS.values(), ids=MISFITS)
def test_an_input_that_does_not_fit(x):
    with pytest.raises(ValueError, match="a kernel that takes"):
        AVERAGE.run(ByRole(x, Y))
    options = Options(Operation.ELTWISE_SUM, coeffs=(1, 1))
    types = ByRole(target=F4, terms=(F4, F4))
    job = CPU.dense_kernel(Geometry.of_cells(X.size), options, types, ByRole())
    with pytest.raises(ValueError, match="a kernel that takes"):
        job.run(ByRole(target=X.copy(), terms=(X, x)))


@pytest.mark.parametrize("y", [Y[:1], np.frombuffer(bytes(16), "f4")], ids=["short", "read-only"])
def test_a_result_that_does_not_fit(y):
    with pytest.raises(ValueError, match="a kernel that takes 4 writable cells"):
        AVERAGE.run(ByRole(X, y))


def test_each_operation_that_python_names_is_in_the_table():
    assert all(Operation.named(name).name == name for name in Operation.__annotations__)
