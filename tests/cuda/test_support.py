"""What only the CPU does is refused by name."""

import numpy as np
import pytest

import pypool


@pytest.mark.parametrize(
    ("function", "x", "options", "name"),
    [
        (pypool.median_pool, np.ones(4), {}, "median_pool"),
        (pypool.std_pool, np.ones(4), {}, "std_pool"),
        (pypool.count_pool, np.ones(4), {}, "count_pool"),
        (pypool.mode_pool, np.ones(4), {}, "mode_pool"),
        (pypool.area_pool, np.ones(5), {}, "area_pool"),
        (pypool.sum_pool, np.ones(4), {"nodata": 0}, "nodata"),
        (pypool.sum_pool, np.ones(4), {"where": True}, "where"),
        (pypool.sum_pool, np.ones(4), {"min_count": 0}, "min_count"),
        (pypool.max_pool, np.ones(4), {"fill": 0}, "fill"),
        (pypool.max_pool, np.ones(4), {"padding": 1, "pad_mode": "edge"}, "pad_mode"),
        (pypool.max_pool, np.ma.ones(4), {}, "masked input"),
        (pypool.max_pool, np.ones((2,) * 4), {"axes": (0, 1, 2, 3)}, "more than 3 axes"),
        (pypool.max_pool, np.ones(4, "m8[s]"), {}, "dtype timedelta64"),
        (pypool.sum_pool, np.ones(4, "c8"), {}, "dtype complex64"),
    ],
)
def test_what_only_the_cpu_does_is_refused_by_name(function, x, options, name):
    with pytest.raises(NotImplementedError, match=name):
        function(x, 2, device="cuda", **options)
