"""The examples on the manual's page."""

import pytest
from documents import examples


@pytest.mark.parametrize("example", examples("dask"), ids=str)
def test_page(example):
    example.run()
