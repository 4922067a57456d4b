"""The examples in docstrings, and the quickstart, work as shown."""

from inspect import getdoc

import docstrings
import documents
import numpy as np
import pytest

import pypool

QUICKSTART = documents.ROOT / "examples" / "quickstart.py"


@pytest.mark.parametrize("name", pypool.__all__)
def test_each_public_name_has_a_working_example(name):
    documents.run_docstring(getattr(pypool, name), pypool=pypool, np=np)


@pytest.mark.parametrize("name", pypool.__all__)
def test_each_public_name_documents_its_signature(name):
    assert docstrings.problems(getattr(pypool, name)) == []


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("\nddof : int", "\ndof : int", "ddof is not documented"),
        ("\nddof : int", "\nbias : bool\n    Gone.\nddof : int", "bias is not a parameter"),
        ("ddof : int, default 0", "ddof : int, default 1", "ddof does not default to 1"),
        (', "omit"}', "}", "nan_policy does not list 'omit'"),
        ("\nReturns\n", "\nResult\n", "it has no Returns"),
        ("std_pool : ", "sd_pool : ", "sd_pool does not exist"),
        ("\n\nReturns", "\n%(out)s\n\nReturns", "it has a placeholder"),
    ],
)
def test_a_flaw_in_a_docstring_is_found(monkeypatch, old, new, problem):
    monkeypatch.setattr(pypool.var_pool, "__doc__", getdoc(pypool.var_pool).replace(old, new))
    assert f"var_pool: {problem}" in docstrings.problems(pypool.var_pool)


def test_pypool_works_without_docstrings(python):
    code = (
        "import pypool, pypool.caffe, pypool.paddle;"
        "print(pypool.max_pool.__doc__, pypool.MaxPool(2)([1, 2]))"
    )
    assert python("-OO", "-c", code).stdout.split() == ["None", "[2]"]


def test_the_package_has_a_working_example():
    documents.run_docstring(pypool)


def test_importing_pypool_loads_nothing_optional(python):
    modules = python("-c", "import pypool, sys; print(*sys.modules)").stdout.split()
    optional = {"torch", "onnx", "dask", "pycuda", "ml_dtypes", "google.protobuf", "xarray"}
    dialects = {f"pypool.{name}" for name in ("caffe", "paddle", "onnx", "torch", "xarray")}
    assert not (optional | dialects) & set(modules)


def test_the_quickstart_pools_its_photograph(python):
    printed = python(QUICKSTART).stdout
    assert all(word in printed for word in ("instruction set:", "threads:", " ms", "Checked"))


@pytest.mark.parametrize(
    "picture",
    [
        np.ones((5, 7), ">i2"),
        np.full((4, 6, 4), np.nan),
        np.eye(3, dtype=bool),
        np.full((2, 2), 1e300),
    ],
)
def test_the_quickstart_pools_a_given_file(python, tmp_path, picture):
    np.save(tmp_path / "picture.npy", picture)
    assert "Checked" in python(QUICKSTART, "picture.npy").stdout


@pytest.mark.parametrize(
    "make",
    [
        lambda path: None,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text("not an array"),
        lambda path: np.save(path, np.ones(5)),
        lambda path: np.save(path, np.ones((1, 1))),
        lambda path: np.save(path, np.ones((4, 4), complex)),
    ],
    ids=["missing", "empty", "text", "vector", "tiny", "complex"],
)
def test_the_quickstart_explains_a_bad_file(python, tmp_path, make):
    make(tmp_path / "picture.npy")
    process = python(QUICKSTART, "picture.npy", check=False)
    assert process.returncode == 1
    assert "picture.npy" in process.stderr and "Traceback" not in process.stderr
