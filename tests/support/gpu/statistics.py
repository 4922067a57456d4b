"""A fixed list of problems with missing cells and edge modes. Together they take every path."""

from unittest import mock

import numpy as np
from gpu import rig
from gpu.cases import ALL, CHANNELS_LAST
from statistic_checks import LAYERS as LAYER_NAMES
from statistic_checks import Problem, function_for
from strategies import Case

import pypool
from pypool._backends.cuda import HostBackend
from pypool._backends.faults import NO_FAULT

EVERY_AXIS = (0, 1, 2, 3)

_MORE = {
    "k5s1": Case((2, 9, 11), {"kernel": (5, 5), "stride": 1, "padding": 2}),
    "k7x8": Case((2, 9, 11), {"kernel": (7, 8), "stride": 1, "padding": 3}),
    "k4x7": Case((2, 9, 11), {"kernel": (4, 7), "stride": 1, "padding": 3}),
    "k4-channels-last": Case((1, 8, 6, 7), {"kernel": 4, "stride": 1, "padding": 2}, CHANNELS_LAST),
    "k4-whole-plane": Case((3, 2, 2, 2), {"kernel": 4, "padding": 1}),
    "k3-one-row": Case((2, 3, 1, 9), {"kernel": 3, "stride": 1, "padding": "same"}),
    "padding-past-the-data": Case((2, 3, 4), {"kernel": (3, 2), "stride": 2, "padding": 9}),
    "series": Case((3, 150), {"kernel": (40,), "stride": 1, "padding": "causal"}),
    "k70": Case((1, 2, 75, 140), {"kernel": 70}, CHANNELS_LAST),
    "shrunk": Case((2, 3, 11, 14), {"output_size": (4, 7)}, CHANNELS_LAST),
    "enlarged": Case((2, 3, 5), {"output_size": (2, 7, 9)}),
    "shrunk-far": Case((1, 2, 41, 1203), {"output_size": (30, 2)}),
    "k9-volume": Case((10, 11, 12), {"kernel": (9, 4, 5), "stride": 3, "padding": 2}),
    "disk": Case((2, 9, 11), {"kernel": pypool.disk(2), "padding": "same"}),
    "ring-channels-last": Case(
        (1, 3, 12, 13), {"kernel": pypool.disk(4, inner=2), "stride": 2}, CHANNELS_LAST
    ),
    "ranges": Case(
        (2, 9, 11), {"kernel": (pypool.Ranges([4, 0, 2, 2], [9, 3, 2, 7]), 2), "axes": (1, 2)}
    ),
    "gaussian": Case((2, 9, 11), {"kernel": (pypool.gaussian(1),) * 2, "padding": "same"}),
    "slope": Case((2, 9, 11), {"kernel": (2, pypool.Weights([-1, 0, 1])), "padding": "same"}),
}
CASES = ALL | _MORE


def problem(name, case, dtype, fill="extremes", /, where=None, weights=None, **options):
    """`where` lists the axes along which that array varies. `weights` has a type and such axes."""
    edges = {key: options.pop(key) for key in ("pad_mode", "pad_value") if key in options}
    chosen = CASES[case]._replace(fill=fill, window=CASES[case].window | edges)
    return Problem(name, chosen, np.dtype(dtype), options, 0.4, where, weights)


def _named(*rows):
    return {f"{row[0]}-{row[1]}-{row[2]}": problem(*row[:-1], **row[-1]) for row in rows}


_OMIT = {"nan_policy": "omit"}
_PADS_WITH_3 = {"pad_mode": "constant", "pad_value": 3}

# These have gradients too.
LAYERS = _named(
    ("max", "k3s2-padded-wide-rows", "f4", {"pad_mode": "reflect", "nodata": 2}),
    ("min", "k4-whole-plane", "f2", {"pad_mode": ("wrap", "constant"), "pad_value": -2, **_OMIT}),
    ("max", "wide-dilated", "f4", {"pad_mode": "symmetric", "where": (1,), "min_count": 50}),
    ("max", "padding-past-the-data", "f4", {"pad_mode": ("edge", "reflect")}),
    ("avg", "k3s2-channels-last", "f2", "few_nans", {"nodata": 1, "count_include_pad": True}),
    ("avg", "wide", "f8", "many_nans", {"pad_mode": ("edge", "wrap"), "min_count": 120, **_OMIT}),
    ("sum", "dilated-uneven", "f4", "spread", {"pad_mode": ("symmetric", None), "where": (0, 2)}),
    ("avg", "k3-one-row", "f4", "spread", {"pad_mode": ("reflect", "constant"), "pad_value": 7}),
    ("avg", "adaptive", "f4", "spread", {"where": EVERY_AXIS, "fill": -1}),
    ("sum", "k3s1-wide-rows", "f4", "spread", {"min_count": 6}),
    ("max", "disk", "f4", {"nodata": 2}),
    ("max", "ranges", "f4", {}),
    ("avg", "ranges", "f4", "few_nans", _OMIT),
    ("avg", "disk", "f4", "spread", {"count_include_pad": True}),
    ("avg", "gaussian", "f4", "few_nans", {"weights": ("f8", (1,)), **_OMIT}),
    ("sum", "slope", "f8", "spread", {"where": (1, 2), "pad_mode": "edge"}),
)

REDUCTIONS = _named(
    ("max", "k2-wide-rows", "i2", "lowest", {"nodata": -32768}),
    ("min", "global-in-parts", "u8", {"where": (1, 3), "fill": 2**64 - 2}),
    ("avg", "k2-wide-rows", "u1", "ties", {"nodata": 0, "dtype": np.dtype("u1")}),
    ("avg", "blocks", "i8", {"nodata": 2, "dtype": np.dtype("i8"), "count_include_pad": True}),
    ("sum", "rgb", "f4", "many_nans", {"min_count": 0, **_OMIT}),
    ("sum", "wide-channels-last", "i4", {"nodata": 3, "fill": -1, **_PADS_WITH_3}),
    ("count", "k3s1-wide-rows", "f4", "many_nans", {}),
    ("count", "wide-volume", "bool", "ties", {"nodata": 0, "pad_mode": "wrap", "dtype": "u2"}),
    ("var", "k3s2-channels-last", "f4", {"ddof": 1, **_OMIT}),
    ("std", "series", "f8", "offset", {"min_count": 20}),
    ("var", "blocks", "i2", "spread", {"nodata": 0, "pad_mode": "edge"}),
    ("std", "long-series", "f4", "spread", {"pad_mode": "edge"}),
    ("std", "ring-channels-last", "f4", "spread", {}),
    ("avg", "rgb", "u1", "spread", {"weights": ("u1", (0, 1)), "dtype": np.dtype("u1"), "fill": 0}),
)

ORDERS = _named(
    ("median", "k5s1", "f4", {"pad_mode": "reflect"}),
    ("quantile", "k3s2-channels-last", "f2", "few_nans", {"q": 0.3, "nodata": 1, **_OMIT}),
    ("quantile", "rgb", "u8", {"q": 0.40625, "dtype": np.dtype("u8"), "nodata": 2}),
    ("median", "k2-wide-rows", "i2", "ties", {"dtype": np.dtype("i2"), "nodata": 0}),
    ("quantile", "series", "f8", "any_finite", {"q": 0.9, "where": (1,), "min_count": 9}),
    ("quantile", "k9-volume", "i1", {"q": 0.75, "method": "nearest", "pad_mode": "wrap"}),
    ("median", "k70", "i8", {"method": "lower"}),
    ("mode", "volume", "u4", "highest", {"ties": "first", "where": (1, 3), "fill": 9}),
    ("mode", "k3s1-wide-rows", "f4", "few_nans", {}),
    ("mode", "dilation-above-constants", "bool", "ties", {"ties": "first"}),
    ("mode", "k13s1", "u8", "ties", {"ties": "first", "nodata": 0}),
    ("mode", "k4-whole-plane", "f8", "ties", {"pad_mode": "symmetric"}),
    ("median", "ranges", "f4", {}),
    ("median", "disk", "u2", {"pad_mode": "edge"}),
    ("mode", "ring-channels-last", "u1", "ties", {}),
)

_EDGES_AND_MISSING = {"pad_mode": "reflect", "where": (1, 2), "nodata": 1}

# Each takes the most registers that its loop may.
LARGEST = _named(
    ("mode", "k4x7", "u1", "ties", {"ties": "first", **_EDGES_AND_MISSING}),
    ("median", "k7x8", "f4", {"pad_mode": "reflect"}),
    ("median", "k4x7", "f8", {"pad_mode": "reflect"}),
    ("max", "k7x8", "f8", _EDGES_AND_MISSING),
    ("avg", "k4-channels-last", "f2", "spread", {"nodata": 1}),
)

PROBLEMS = LAYERS | REDUCTIONS | ORDERS | LARGEST

AREAS = _named(
    ("area", "shrunk", "f4", "few_nans", {"min_count": 5, **_OMIT}),
    ("area", "shrunk", "i8", {"dtype": np.dtype("i8"), "nodata": 2}),
    ("area", "enlarged", "f8", "largest", {}),
    ("area", "shrunk-far", "u1", "spread", {"dtype": np.dtype("u1"), "where": (2, 3), "fill": 3}),
    ("area", "shrunk-far", "f8", "offset", {}),
)


def kernels():
    """Those that the problems would launch, with their gradients. None is run."""
    with mock.patch.object(HostBackend, "launch", return_value=NO_FAULT) as launch:
        for key, each in list((PROBLEMS | AREAS).items())[:: 4 if rig.QUICK else 1]:
            name, x, window, options = each.arguments()
            function = pypool.area_pool if name == "area" else function_for(name, window)
            function(x, **window, **options, device="cuda")
            if key in LAYERS and "kernel" in window:
                arrays = {key: options.pop(key) for key in {"where", "weights"} & set(options)}
                layer = getattr(pypool, LAYER_NAMES[name])(**window, **options, device="cuda")
                y = layer(x, **arrays)
                layer.backward(y)
                if name in ("max", "min"):
                    layer.backward(y, np.zeros(y.shape, np.int32))
    return [kernel for call in launch.call_args_list for kernel in call.args[0].program.kernels]
