"""Rolling windows and bins of time, for the tables of pandas, Polars and Arrow.

Install with the extra ``[tables]``. Each result is a table of the kind that was given.

>>> import pandas as pd
>>> import pypool.tables
>>> prices = pd.DataFrame({"shop": ["a", "b", "a", "b"], "price": [1, 10, 3, 30]})
>>> pypool.tables.rolling(prices, 2, by="shop").mean()["price"].tolist()
[nan, nan, 2.0, 20.0]
"""

from importlib.util import find_spec as _find_spec

if _find_spec("narwhals") is None:
    raise ImportError("pypool.tables needs Narwhals: install pypool with the extra [tables]")

from .._api.docstrings import fill_docstrings as _fill_docstrings
from ._resample import resample
from ._rolling import rolling
from ._shared_docs import SHARED as _SHARED

__all__ = ["resample", "rolling"]

# help() then names the public place, which leaves the private modules free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
_fill_docstrings([resample, rolling], _SHARED)
