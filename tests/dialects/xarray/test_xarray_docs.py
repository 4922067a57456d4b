"""The examples on the manual's page and in the docstrings."""

import docstrings
import pytest
import xarray as xr
from documents import examples, run_docstring

import pypool.xarray

FUNCTIONS = [pypool.xarray.coarsen, pypool.xarray.rolling, pypool.xarray.resample]


@pytest.mark.parametrize("example", examples("xarray"), ids=str)
def test_page(example):
    example.run()


@pytest.mark.parametrize("public", [pypool.xarray, *FUNCTIONS])
def test_docstrings(public):
    run_docstring(public, pypool=pypool, xr=xr)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_and_its_methods_document_their_signatures(function):
    array = xr.DataArray([1.0], {"x": xr.date_range("2024", periods=1)})
    windowed = type(function(array, x="D" if function is pypool.xarray.resample else 1))
    assert docstrings.problems(function) + docstrings.problems_of_methods(windowed) == []


def test_it_is_imported_on_request(python):
    modules = python("-c", "import pypool, sys; print(*sys.modules)").stdout.split()
    assert not {"xarray", "pypool.xarray"} & set(modules)
