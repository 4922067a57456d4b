import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


def _in_chunks(frame):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return pa.concat_tables([table[:7], table[7:7], table[7:]])


# Each makes a table as people have them from a plain one of pandas.
KINDS = {
    "pandas": pd.DataFrame.copy,
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda frame: pl.from_arrow(_in_chunks(frame), rechunk=False),
    "arrow": _in_chunks,
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]
