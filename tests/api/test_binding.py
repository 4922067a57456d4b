"""Whatever the layers above it do, the binding gives a kernel no buffer that does not fit."""

import numpy as np
import pytest

from pypool import _core
from pypool._backends.cpu import CPU
from pypool._spec.operations import Operation, Options
from pypool._spec.windows import sliding

X, Y = np.ones((4, 4), "f4"), np.empty((2, 2), "f4")
GEOMETRY = sliding(2).plan(X.shape).geometry((0, 1))
FLOAT32, ABSENT = _core.TYPE_NAMES.index("float32"), -1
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
    job = _core.WindowJob(GEOMETRY, Options(Operation.AVERAGE), FLOAT32, FLOAT32, *[ABSENT] * 3)
    with pytest.raises(ValueError, match="a kernel that takes"):
        job.run(x, Y, None, None, None)
    with pytest.raises(ValueError, match="a kernel that takes"):
        CPU.launch_eltwise(Options(Operation.ELTWISE_SUM, (1, 1)), [X, x], X.copy(), None)


@pytest.mark.parametrize("y", [Y[:1], np.frombuffer(bytes(16), "f4")], ids=["short", "read-only"])
def test_a_result_that_does_not_fit(y):
    with pytest.raises(ValueError, match="a kernel that takes 4 writable cells"):
        CPU.launch(GEOMETRY, Options(Operation.AVERAGE), X, y, None, None, None)
