"""The examples on the manual's page and in the docstrings."""

import pytest
import xarray as xr
from documents import examples, run_docstring

import pypool.xarray


@pytest.mark.parametrize("example", examples("xarray"), ids=str)
def test_page(example):
    example.run()


@pytest.mark.parametrize("public", [pypool.xarray, pypool.xarray.coarsen, pypool.xarray.rolling])
def test_docstrings(public):
    run_docstring(public, pypool=pypool, xr=xr)


def test_it_is_imported_on_request(python):
    modules = python("-c", "import pypool, sys; print(*sys.modules)").stdout.split()
    assert not {"xarray", "pypool.xarray"} & set(modules)
