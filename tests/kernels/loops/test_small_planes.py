"""The loops for the layers of networks: planes across the lanes, and the gathered max gradient."""

import checks
import numpy as np
import pytest
import strategies
from guard_pages import guarded_like
from resampling import pick

import pypool

TYPES = [dtype for dtype in strategies.FLOATS if dtype != np.float64]


def sliding(rng, shape, kernels, strides):
    while True:
        kernel = [pick(rng, kernels) for _ in range(2)]
        kernel, stride = pick(rng, [kernel, kernel[:1] * 2]), pick(rng, strides)
        window = {
            "kernel": tuple(kernel),
            "stride": (pick(rng, [stride, stride, 1, 2]), stride),
            "padding": pick(
                rng, ["same", tuple(tuple(rng.integers(k, size=2)) for k in kernel), 0]
            ),
            "ceil_mode": bool(rng.integers(2)),
            "axes": (1, 2),
        }
        if strategies.is_valid(shape, window):
            return window


@pytest.mark.parametrize("seed", range(100))
def test_many_small_planes_against_the_oracle(seed):
    rng = np.random.default_rng(seed)
    shape = (pick(rng, [16, 17, 35]), *rng.integers(1, [16, 26]).tolist())
    size = tuple(rng.integers(1, 12, 2).tolist())
    windows = [sliding(rng, shape, [1, 2, 3, 5, 7], [1, 3, 4])] * 3
    window = pick(rng, [*windows, {"output_size": size, "axes": (1, 2)}, {"axes": (1, 2)}])
    x = strategies.data(shape, pick(rng, TYPES), pick(rng, strategies.ALL_FILLS), seed)
    checks.check_max_pool(x, window, minimum="kernel" in window and bool(rng.integers(2)))
    options = pick(rng, [{}, {"count_include_pad": True}, {"divisor": 3}])
    checks.check_avg_pool(x, window, **(options if "kernel" in window else {}))


@pytest.mark.parametrize("cell", range(0, 20 * 49, 61))
def test_a_nan_or_an_overflow_in_one_plane_leaves_the_others_alone(cell):
    x = strategies.data((20, 7, 7), np.float32, "normal")
    for value in np.nan, np.finfo(np.float32).max:
        x.flat[cell : cell + 2] = value
        for window in {"kernel": 5, "stride": 1, "padding": 2, "axes": (1, 2)}, {"axes": (1, 2)}:
            checks.check_max_pool(x, window)
            checks.check_avg_pool(x, window)


@pytest.mark.parametrize("seed", range(300))
def test_a_stored_mask_gives_the_bits_of_an_exposed_one(seed, set_threads):
    """The first is gathered where it can be, and the second is always scattered."""
    rng = np.random.default_rng(seed)
    channels = pick(rng, [1, 1, 1, 2, 3, 8, 16, 37])
    rows, columns = rng.integers(1, [pick(rng, [20, 700]), pick(rng, [40, 150])]).tolist()
    shape = (max(70_000 // (rows * columns * channels), 1), rows, columns, channels)
    window = sliding(rng, shape, [1, 2, 3, 3, 4], [1, 1, 2, 2, 3])
    dtype = pick(rng, strategies.FLOATS)
    x = strategies.data(shape, dtype, pick(rng, ["ties", "normal", "many_nans", "lowest"]), seed)
    layer = pypool.MaxPool(**window, nan_policy=pick(rng, ["propagate", "omit"]))
    y, mask = layer(x, return_mask=True)
    dy = guarded_like(y, pick(rng, ["start", "end"]))
    dy[...] = strategies.data(y.shape, dtype, pick(rng, ["normal", "extremes"]), seed)
    wanted = layer.backward(dy, mask)
    layer(x)
    set_threads(pick(rng, [1, 3]))
    checks.assert_same(layer.backward(dy, out=guarded_like(x, "end")), wanted, zero_signs=False)
