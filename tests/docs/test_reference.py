"""The reference pages in build/site show the shared entries of the docstrings."""

import pytest
from documents import ROOT

REFERENCE = ROOT / "build" / "site" / "reference"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("pypool/function/median_pool", "The no-data value."),
        ("pypool/function/median_pool", 'href="quantile_pool.html#pypool.quantile_pool"'),
        ("pypool/class/MaxPool", "A mask to use in place of the stored one."),
        ("pypool.torch/class/MaxPool2d", "The distance from one window to the next."),
        ("pypool.caffe/class/PoolingLayer", "The input blobs."),
    ],
)
def test_a_page_has_the_filled_text(page, text):
    assert text in (REFERENCE / f"{page}.html").read_text(encoding="utf-8")


def test_no_page_shows_a_placeholder():
    pages = list(REFERENCE.rglob("*.html"))
    assert pages, "run `mkdocs build` first"
    assert [page for page in pages if "%(" in page.read_text(encoding="utf-8")] == []
