"""xarray is compared in its plain NumPy form, whatever else is installed."""

import pytest
import xarray as xr


@pytest.fixture(autouse=True, scope="session")
def plain_xarray():
    with xr.set_options(use_bottleneck=False, use_flox=False, use_numbagg=False):
        yield
