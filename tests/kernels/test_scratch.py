"""The scratch memory of wide windows stays within the size of the arrays, at any thread count."""

import math

import numpy as np
import pytest

import pypool

FREE_BYTES = 8 * 2**20  # for each thread
SAME = {"padding": "same"}


@pytest.mark.parametrize("threads", [1, 2, 16, 256])
@pytest.mark.parametrize(
    ("name", "shape", "dtype", "side", "options"),
    [
        ("std", (10_000, 10_000), "f4", 1001, {}),
        ("avg", (10_000, 10_000), "u2", 1001, {}),
        ("var", (512, 512, 512), "u1", 101, {}),
        ("var", (512, 512, 512), "f4", 101, {}),
        ("max", (512, 512, 512), "u1", 101, {**SAME, "pad_mode": "reflect"}),
        ("max", (3000, 3000), "u1", 2001, {**SAME, "nodata": 0}),
        ("avg", (4000, 4000), "f4", 1001, {**SAME, "pad_mode": "wrap", "nan_policy": "omit"}),
        ("std", (1000, 1000), "f2", 401, SAME),
        ("median", (3000, 3000), "u2", 301, SAME),
    ],
)
def test_the_planned_scratch_is_bounded(request, threads, name, shape, dtype, side, options):
    request.addfinalizer(lambda: pypool.set_num_threads(None))
    pypool.set_num_threads(threads)
    x = np.empty(shape, dtype)  # whose pages are never touched
    report = pypool.explain(getattr(pypool, f"{name}_pool"), x, (side,) * x.ndim, 1, **options)
    arrays = x.nbytes + math.prod(report.output_shape) * report.dtype.itemsize
    assert report.scratch_bytes <= max(arrays, FREE_BYTES * report.threads)
