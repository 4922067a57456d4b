"""The card marks and refuses gaps as the CPU does, and keeps deviations in range."""

import numpy as np
import pytest
from gap_rules import REFUSALS, VALUES, check_result
from gpu import rig

import pypool


@pytest.mark.parametrize(("function", "x", "options", "wanted"), VALUES[rig.SAMPLE])
def test_values(function, x, options, wanted):
    check_result(function(x, **options, device="cuda"), wanted)


@pytest.mark.parametrize(("function", "x", "options", "message"), REFUSALS[rig.SAMPLE])
def test_refusals(function, x, options, message):
    with pytest.raises(ValueError, match=message):
        function(x, **options, device="cuda")


@pytest.mark.parametrize("kernel", [2, 400])
def test_deviations_whose_squares_or_cells_do_not_fit_in_float64(kernel):
    signs = np.tile([1, -1], kernel // 2)
    sizes = np.array([1e308, 1e200, 1, 1e-200, 0])
    y = pypool.std_pool(np.outer(sizes, signs), (kernel,), device="cuda")
    np.testing.assert_allclose(y.ravel(), sizes, 1e-14)
    y = pypool.std_pool(50 * signs + 17 * 10**17, kernel, device="cuda")
    np.testing.assert_allclose(y, [50], 1e-14)


def test_a_mode_pyramid_pools_x_itself():
    x = np.uint8([7, 7, 7, 0])
    assert pypool.pyramid(x, "mode", device="cuda")[-1].tolist() == [7]


def test_a_level_past_the_limit_is_refused_by_name():
    message = "window of 90000 cells: the limit is 65536. Level 9 needs that, so pass levels=8"
    with pytest.raises(NotImplementedError, match=message):
        pypool.pyramid(np.zeros((300, 300), "u1"), "mode", device="cuda")
