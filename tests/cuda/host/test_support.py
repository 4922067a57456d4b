"""What only the CPU does is refused by name."""

import numpy as np
import pytest

import pypool
from pypool import _core
from pypool._execute.pooling import pool
from pypool._spec.operations import Operation, Options
from pypool._spec.windows import sliding

HUGE = np.broadcast_to(np.float32(0), (4096, 4096))


@pytest.mark.parametrize(
    ("function", "x", "options", "name"),
    [
        (pypool.max_pool, np.ones((2,) * 4), {"kernel": (2,) * 4}, "more than 3 axes"),
        (pypool.pyramid, np.ones((2,) * 4), {"factor": (2,) * 4}, "more than 3 axes"),
        (
            pypool.max_pool,
            np.ones((2,) * 4),
            {"kernel": (1, 1, 2, 2), "return_mask": True},
            "mask of indices in more than 3 axes",
        ),
        (pypool.max_pool, np.ones(4, "m8[s]"), {"kernel": 2}, "dtype timedelta64"),
        (pypool.sum_pool, np.ones(4, "c8"), {"kernel": 2}, "dtype complex64"),
        (pypool.pyramid, np.ones(4, "M8[s]"), {"op": "mode"}, "dtype datetime64"),
        (pypool.median_pool, HUGE, {"kernel": 257}, "quantile of a window of 66049 cells.* 65536"),
        (pypool.mode_pool, HUGE, {"kernel": 200, "stride": 1}, "mode of .* sort 607464360000 "),
    ],
)
def test_what_only_the_cpu_does_is_refused_by_name(function, x, options, name):
    with pytest.raises(NotImplementedError, match=name):
        function(x, device="cuda", **options)


def test_an_operation_without_a_kernel_is_refused_by_name():
    """It imitates a new row of the table, which only the CPU implements."""
    row = next(row for row in _core.OPERATIONS if row["name"] == "VARIANCE")
    options = Options(Operation(row | {"name": "SKEWNESS"}))
    _core.forget_prepared()  # the cache knows an operation by its number
    with pytest.raises(NotImplementedError, match="does not take the operation 'skewness'"):
        pool(np.ones(4), sliding(2), options, "cuda")
