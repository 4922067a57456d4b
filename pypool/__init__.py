"""Pooling for arrays, forward and backward. `help` on a function explains its parameters.

Functions such as `max_pool` keep nothing. Layers such as `MaxPool` take the same parameters, and
keep from a forward pass what their `backward` needs.

>>> import pypool
>>> pypool.avg_pool([[1, 5, 2, 0], [3, 3, 8, 6]], 2).tolist()
[[3.0, 4.0]]
>>> pool = pypool.MaxPool(2)
>>> pool([1.0, 5.0, 7.0, 2.0]).tolist(), pool.backward([10.0, 20.0]).tolist()
([5.0, 7.0], [0.0, 10.0, 20.0, 0.0])

The modules ``pypool.caffe``, ``.paddle``, ``.onnx``, ``.torch`` and ``.xarray`` are imported on
request.
"""

from importlib.util import find_spec as _find_spec

if _find_spec(f"{__name__}._core") is None:
    raise ImportError(
        f"{__path__[0]} is pypool's source folder, which has no compiled kernels and hides any "
        "installed pypool: run Python from another folder, or install with `pip install -e .`"
    )

from . import _dll_search  # noqa: F401
from ._api.average import (
    AdaptiveAvgPool,
    AvgPool,
    GlobalAvgPool,
    adaptive_avg_pool,
    avg_pool,
    avg_pool_backward,
    global_avg_pool,
)
from ._api.config import VERSION as _VERSION
from ._api.config import (
    get_num_threads,
    get_result_cache_size,
    release_cuda_memory,
    set_num_threads,
    set_result_cache_size,
    show_config,
)
from ._api.docstrings import fill_docstrings as _fill_docstrings
from ._api.eltwise import Eltwise, eltwise
from ._api.embedding import get_include
from ._api.extremum import (
    AdaptiveMaxPool,
    GlobalMaxPool,
    MaxPool,
    MinPool,
    adaptive_max_pool,
    adaptive_min_pool,
    global_max_pool,
    global_min_pool,
    max_pool,
    max_pool_backward,
    min_pool,
)
from ._api.inspection import explain, output_shape
from ._api.kernels import disk, gaussian
from ._api.lp import LpPool, lp_pool
from ._api.moments import count_pool, std_pool, var_pool
from ._api.order import median_pool, mode_pool, quantile_pool
from ._api.regions import RoIAlign, RoIPool, roi_align, roi_pool
from ._api.resampling import area_pool, pyramid
from ._api.shared_docs import SHARED as _SHARED
from ._api.stochastic import StochasticPool, stochastic_pool
from ._api.sum import SumPool, sum_pool
from ._api.unpool import MaxUnpool, max_unpool
from ._spec.ranges import Ranges
from ._spec.weights import Weights

__version__ = _VERSION

__all__ = [
    "AdaptiveAvgPool",
    "AdaptiveMaxPool",
    "AvgPool",
    "Eltwise",
    "GlobalAvgPool",
    "GlobalMaxPool",
    "LpPool",
    "MaxPool",
    "MaxUnpool",
    "MinPool",
    "Ranges",
    "RoIAlign",
    "RoIPool",
    "StochasticPool",
    "SumPool",
    "Weights",
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "adaptive_min_pool",
    "area_pool",
    "avg_pool",
    "avg_pool_backward",
    "count_pool",
    "disk",
    "eltwise",
    "explain",
    "gaussian",
    "get_include",
    "get_num_threads",
    "get_result_cache_size",
    "global_avg_pool",
    "global_max_pool",
    "global_min_pool",
    "lp_pool",
    "max_pool",
    "max_pool_backward",
    "max_unpool",
    "median_pool",
    "min_pool",
    "mode_pool",
    "output_shape",
    "pyramid",
    "quantile_pool",
    "release_cuda_memory",
    "roi_align",
    "roi_pool",
    "set_num_threads",
    "set_result_cache_size",
    "show_config",
    "std_pool",
    "stochastic_pool",
    "sum_pool",
    "var_pool",
]

# Pickles and help() then name the public place, which leaves the private modules free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
_fill_docstrings([globals()[_name] for _name in __all__], _SHARED)
