"""The examples on the manual's page."""

import pytest
from documents import examples


@pytest.mark.parametrize("page_example", examples("rasterio"), ids=str)
def test_page(page_example):
    page_example.run()
