"""resample against xarray's own, weights in coarsen, and edge modes in rolling."""

import re

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from xarray.groupers import TimeResampler

import pypool.xarray
from pypool.xarray import coarsen, resample, rolling

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, within xarray

STATISTICS = ["mean", "sum", "min", "max", "var", "std", "median", "count"]
HOURS = pd.date_range("2024-03-20", periods=400, freq="5h")
TIMES = {
    "regular": HOURS,
    "with-a-pause": HOURS[:100].append(HOURS[330:]),
    "zone": HOURS.tz_localize("UTC").tz_convert("Europe/Paris"),
    "360-day": xr.date_range("2000", periods=400, freq="5h", calendar="360_day", use_cftime=True),
}


def field(times=HOURS, dtype="f8"):
    rng = np.random.default_rng(0)
    cells = (20 * rng.standard_normal((3, len(times), 4))).astype(dtype)
    if cells.dtype.kind == "f":
        cells[rng.random(cells.shape) < 0.2] = cells[0, :40] = np.nan
    coords = {"lat": [10, 40, 70], "time": times, "run": ("time", np.arange(len(times))), "z": 2}
    return xr.DataArray(cells, coords, ("lat", "time", "lon"), "rain", {"units": "mm"})


def assert_like(actual, expected):
    xr.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-4)
    xr.testing.assert_identical(actual.coords.to_dataset(), expected.coords.to_dataset())
    assert actual.attrs == expected.attrs


@pytest.mark.parametrize("name", STATISTICS)
@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize("frequency", ["MS", "2D"])
def test_resample_in_memory_and_lazily(name, times, dtype, frequency):
    array = field(TIMES[times], dtype)
    expected = getattr(array.resample(time=frequency), name)(keep_attrs=True)
    result = getattr(resample(array, time=frequency), name)()
    assert_like(result, expected)
    assert (result.dtype, result.name) == (expected.dtype, "rain")
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it computed")):
        lazy = getattr(resample(array.drop_vars("run").chunk(time=37), time=frequency), name)()
    assert_like(lazy.compute(), expected)


@pytest.mark.parametrize("closed", [None, "left", "right"])
@pytest.mark.parametrize("label", [None, "left", "right"])
@pytest.mark.parametrize("frequency", ["ME", "10h", pd.Timedelta(hours=3)])
def test_the_ends_of_the_bins(closed, label, frequency):
    options = {"time": frequency, "closed": closed, "label": label}
    assert_like(
        resample(field(), **options).mean(), field().resample(**options).mean(keep_attrs=True)
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sum", {"min_count": 9}),
        ("mean", {"skipna": False}),
        ("std", {"ddof": 1}),
        ("quantile", {"q": 0.3}),
    ],
)
def test_the_options_of_the_methods(name, options):
    resampler = TimeResampler("2D", offset="7h")
    expected = getattr(field().resample(time=resampler), name)(**options, keep_attrs=True)
    result = getattr(resample(field(), {"time": resampler}), name)(**options)
    xr.testing.assert_allclose(result.variable, expected.transpose(*result.dims).variable)


def test_a_dataset_with_times_and_a_constant():
    times = TIMES["with-a-pause"]
    dataset = xr.Dataset(
        {"rain": field(times), "seen": ("time", times), "area": ("lat", [3, 2, 1])}
    )
    for name in "max", "mean":
        result = getattr(resample(dataset, time="2D"), name)()
        for variable in "rain", "seen":
            expected = getattr(dataset[variable].resample(time="2D"), name)()
            xr.testing.assert_allclose(result[variable], expected)
        assert result["area"].dims == ("time", "lat")


@pytest.mark.parametrize("skipna", [True, False])
@pytest.mark.parametrize("name", ["mean", "max"])
def test_a_fill_value_is_missing(skipna, name):
    array = field(TIMES["with-a-pause"]).round()
    packed = array.fillna(-999).astype("i2").assign_attrs(_FillValue=-999)
    result = getattr(resample(packed, time="1D"), name)(skipna=skipna)
    expected = getattr(array.resample(time="1D"), name)(skipna=skipna)
    xr.testing.assert_allclose(result.where(result != -999), expected)


@pytest.mark.parametrize("name", ["mean", "sum"])
@pytest.mark.parametrize("boundary", ["trim", "pad"])
@pytest.mark.parametrize("dtype", ["f8", "i2"])
@pytest.mark.parametrize("lazy", [False, True])
def test_weights_are_matched_by_name(name, boundary, dtype, lazy):
    array = field(dtype=dtype).drop_vars("run")
    weights = xr.DataArray([1, 0, 2.5, 4], dims="lon") * np.cos(np.deg2rad(array.lat))
    windows = {"lat": 2, "lon": 3, "boundary": boundary, "side": "right"}
    expected = (array * weights).coarsen(**windows).sum()
    if name == "mean":
        expected /= (array.notnull() * weights).coarsen(**windows).sum()
    blocks = coarsen(array.chunk(time=90, lon=2) if lazy else array, **windows)
    result = getattr(blocks, name)(weights=weights)
    assert (result.chunks is not None) == lazy
    xr.testing.assert_allclose(result, expected)


@pytest.mark.parametrize("name", ["mean", "max", "median", "count"])
@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("dtype", ["f8", "i2"])
@pytest.mark.parametrize("lazy", [False, True])
def test_edge_modes(name, mode, dtype, lazy):
    array, sizes = field(dtype=dtype)[:, :30], {"time": 3, "lon": 7}
    padded = array.pad(lon=3, mode=mode).rolling(sizes, 12, center=True)
    windows = rolling(
        array.chunk(lon=3) if lazy else array, sizes, 12, True, pad_mode={"lon": mode}
    )
    xr.testing.assert_allclose(getattr(windows, name)(), getattr(padded, name)()[..., 3:-3])


def test_one_edge_mode_for_all_dimensions():
    level = xr.DataArray([1, 2, 6], dims="x")
    assert pypool.xarray.rolling(level, x=2, pad_mode="wrap").sum().values.tolist() == [7, 3, 8]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resample(field(HOURS[::-1]), time="D"), "must be sorted, but position 1"),
        (lambda: resample(field(HOURS.insert(3, pd.NaT)), time="D"), "position 3 has NaT"),
        (lambda: resample(field(), lat="D"), "needs a coordinate of dates"),
        (lambda: resample(field()), "exactly one dimension"),
        (lambda: resample(field(), time="D", closed="both"), "closed"),
        (lambda: resample(field(), time="often"), "often"),
        (lambda: coarsen(field(), lon=2).mean(weights=[1, 2]), "must be a DataArray"),
        (lambda: coarsen(field(), lon=2).mean(weights=field().lat[:2]), "these weights"),
        (lambda: coarsen(field()[0], lon=2).mean(weights=field().lat), "but weights ('lat',)"),
        (lambda: coarsen(field(), lon=2).mean(weights=-field().lat), "weights"),
        (lambda: rolling(field(), lon=2, pad_mode="mirror"), "pad_mode"),
        (lambda: rolling(field(), lon=2, pad_mode={"lat": "wrap"}), "pad_mode names 'lat'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        call()
