"""pypool.xarray, against xarray's own methods under its fastest options."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from harness.results import Result
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.array_inputs import with_gaps

import pypool.xarray

# With both on, xarray tries numbagg and then bottleneck, so numbagg alone would add nothing.
_SETTINGS = {
    "both": {"use_numbagg": True, "use_bottleneck": True},
    "bottleneck": {"use_numbagg": False, "use_bottleneck": True},
    "NumPy": {"use_numbagg": False, "use_bottleneck": False},
}
_FLOX_SETTINGS = {"flox": {"use_flox": True}, "without flox": {"use_flox": False}}
# Rolling in NumPy copies or visits each cell once for every window over it.
_LONGEST_ROLLING_IN_NUMPY = 10
_LONGEST_IN_SMOKE = {1: 6000, 2: 240, 3: 48}  # by rank
_GAPS = 0.05
# bottleneck keeps running sums in float32, so its deviation of equal cells comes to 0.002.
_TOLERANCE = 5e-3


class Data(NamedTuple):
    sizes: dict[str, int]
    dtype: str

    def array(self, options: Options) -> xr.DataArray:
        longest = _LONGEST_IN_SMOKE[len(self.sizes)] if options.smoke else max(self.sizes.values())
        coords = {dim: _labels(dim, min(n, longest)) for dim, n in self.sizes.items()}
        shape = tuple(map(len, coords.values()))
        values = np.random.default_rng(0).standard_normal(shape).astype(self.dtype)
        return xr.DataArray(with_gaps(values, _GAPS), coords, tuple(coords))

    def __str__(self) -> str:
        return f"{self.dtype} ({', '.join(f'{dim}: {n}' for dim, n in self.sizes.items())})"


class Case(NamedTuple):
    data: str
    windows: dict[str, Any]
    arguments: dict[str, Any]
    statistics: tuple[str, ...]


_DATA = {
    "maps": Data({"time": 8, "lat": 720, "lon": 1440}, "float32"),
    "raster": Data({"y": 3001, "x": 3001}, "float32"),
    "cube": Data({"time": 720, "lat": 90, "lon": 180}, "float32"),
    "stations": Data({"station": 500, "time": 8760}, "float64"),
    "series": Data({"time": 2_000_000}, "float64"),
}
_BLOCKS = ("mean", "std", "median")
_MOVING = ("mean", "sum", "max", "std", "median")
_COARSEN = [
    Case("maps", {"lat": 4, "lon": 4}, {}, _BLOCKS),
    Case("raster", {"y": 2, "x": 2}, {"boundary": "trim"}, _BLOCKS),
    Case("raster", {"y": 10, "x": 10}, {"boundary": "pad"}, _BLOCKS),
    Case("cube", {"time": 24}, {}, _BLOCKS),
    Case("stations", {"time": 24}, {}, _BLOCKS),
]
_ROLLING = [
    Case("cube", {"time": 7}, {"min_periods": 1}, _MOVING),
    Case("cube", {"time": 31}, {"min_periods": 16, "center": True}, _MOVING),
    Case("stations", {"time": 24}, {"min_periods": 12}, _MOVING),
    Case("series", {"time": 600}, {"min_periods": 300}, _MOVING),
]
_RESAMPLE = [
    Case("cube", {"time": "1D"}, {}, ("mean", "max", "std", "median")),
    Case("stations", {"time": "MS"}, {}, ("mean", "max", "std", "median")),
    Case("series", {"time": "MS"}, {}, ("mean", "max", "std", "median")),
]
_ROLLING_PLANES = [
    Case("maps", {"lat": 3, "lon": 3}, {"min_periods": 1, "center": True}, ("mean", "max")),
]


def run(options: Options) -> Result:
    result = Result()
    result.environment["xarray"] = xr.__version__

    def add_table(name: str, what: str, method: str, cases: list[Case]) -> None:
        shapes = "; ".join(f"{d} is {_DATA[d]}" for d in dict.fromkeys(c.data for c in cases))
        table = result.table(
            name,
            f"{what}, with coordinates, in ms. {_GAPS:.0%} of the cells are NaN. xarray has the "
            f"fastest of its settings for numbagg, bottleneck and flox. Here {shapes}.",
        )
        for case in cases if options.wants_table(name) else ():
            table.rows |= _rows(options, method, case)

    add_table("xarray-coarsen", "`coarsen` of a DataArray", "coarsen", _COARSEN)
    add_table("xarray-rolling", "`rolling` along one dimension", "rolling", _ROLLING)
    add_table("xarray-resample", "`resample` of hourly data", "resample", _RESAMPLE)
    # A table of its own, since xarray can use neither numbagg nor bottleneck along two dimensions.
    # These rows would flatter a mean of the others.
    add_table("xarray-rolling-2d", "`rolling` along two dimensions", "rolling", _ROLLING_PLANES)
    return result


def _labels(dim: str, length: int) -> Any:
    if dim == "time":
        return np.arange(length).astype("datetime64[h]").astype("datetime64[ns]")
    return np.linspace(0, 90, length)


def _rows(options: Options, method: str, case: Case) -> dict[str, dict[str, float]]:
    windows = [f"{dim}={size}" for dim, size in case.windows.items()]
    arguments = [f"{name}={value}" for name, value in case.arguments.items()]
    names = {s: f"{s} of {case.data}, {', '.join(windows + arguments)}" for s in case.statistics}
    wanted = {statistic: name for statistic, name in names.items() if options.wants(name)}
    if not wanted:
        return {}
    array = _DATA[case.data].array(options)
    ours = partial(getattr(pypool.xarray, method), array, case.windows, **case.arguments)
    theirs = partial(getattr(array, method), case.windows, **case.arguments)
    rows = {}
    for statistic, name in wanted.items():
        contenders = {"pypool": partial(_reduced, ours, statistic)}
        for setting, chosen in _settings(method, case).items() if options.peers else ():
            peer = partial(_under, chosen, theirs, statistic)
            # The last bits of the labels depend on the setting.
            actual = _under(chosen, ours, statistic)
            _require_same(f"{name}, with {setting}", actual, peer())
            contenders[f"xarray/{setting}"] = peer
        rows[name] = options.race(contenders, Effort(rounds=3))
    return rows


def _settings(method: str, case: Case) -> dict[str, dict[str, bool]]:
    if method == "resample":
        return _FLOX_SETTINGS
    too_long = method == "rolling" and max(case.windows.values()) > _LONGEST_ROLLING_IN_NUMPY
    return {name: own for name, own in _SETTINGS.items() if not (too_long and name == "NumPy")}


def _reduced(windows: Callable[[], Any], statistic: str) -> Any:
    return getattr(windows(), statistic)()


def _under(settings: dict[str, bool], windows: Callable[[], Any], statistic: str) -> Any:
    with xr.set_options(**settings), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, on windows without data
        return _reduced(windows, statistic)


def _require_same(what: str, actual: xr.DataArray, expected: xr.DataArray) -> None:
    require_agreement(what, actual, expected, _TOLERANCE)
    xr.testing.assert_identical(actual.coords.to_dataset(), expected.coords.to_dataset())
