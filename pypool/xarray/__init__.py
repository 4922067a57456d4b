"""xarray's `coarsen`, `rolling` and `resample` on pypool's kernels, with a mode and quantiles too.

>>> import xarray as xr
>>> import pypool.xarray
>>> depth = xr.DataArray([1.0, 3.0, 4.0, 8.0], coords={"x": [0, 10, 20, 30]})
>>> coarse = pypool.xarray.coarsen(depth, x=2).mean()
>>> coarse.values.tolist(), coarse.x.values.tolist()
([2.0, 6.0], [5.0, 25.0])
"""

from .._api.docstrings import fill_docstrings as _fill_docstrings
from .._windowed._shared_docs import SHARED as _OF_METHODS
from . import _coarsen, _resample
from ._coarsen import coarsen
from ._resample import resample
from ._rolling import rolling
from ._shared_docs import SHARED as _SHARED

__all__ = ["coarsen", "resample", "rolling"]

# help() then names the public place, which leaves the private modules free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
_fill_docstrings(
    [coarsen, resample, rolling, _coarsen.Coarsen, _resample.Resample], _SHARED | _OF_METHODS
)
