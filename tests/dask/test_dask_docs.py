"""The examples on the manual's page."""

from documents import run_examples


def test_page():
    assert run_examples("docs/dask.md") > 0
