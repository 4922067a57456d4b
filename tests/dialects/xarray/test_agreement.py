"""Both functions against xarray's own methods, over every option."""

import warnings
from functools import partial

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pypool.xarray

STATISTICS = ["mean", "sum", "min", "max", "var", "std", "median", "count"]
NUMBERS = ["f4", "f8", ">f4", "f2", "i1", "u1", "i2", "u4", "i8"]
DIMS = ("a", "b", "c", "d", "e")
LAZY = pytest.mark.parametrize("lazy", [False, True], ids=["memory", "dask"])


def cells(shape, dtype="f8", seed=0, gaps=0.2):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 9, shape).astype(dtype)
    if values.dtype.kind == "c":
        values += 1j * rng.integers(0, 9, shape)
    if values.dtype.kind in "fcmM":
        values[rng.random(shape) < gaps] = "NaT" if values.dtype.kind in "mM" else np.nan
    return values


def without_idle_padding(obj, arguments):
    """Older versions of xarray make integers floating even where "pad" adds nothing."""
    if xr.DataArray([1], dims="x").coarsen(x=1, boundary="pad").max().dtype.kind == "i":
        return arguments
    given, rules = arguments["boundary"], {}
    for dim, size in arguments.get("dim", arguments).items():
        if dim in obj.dims:
            rule = given if isinstance(given, str) else given[dim]
            rules[dim] = rule if obj.sizes[dim] % size else "exact"
    return arguments | {"boundary": rules}


def by_xarray(method, obj, arguments, statistic, keywords):
    if "boundary" in arguments:
        arguments = without_idle_padding(obj, arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy's, on windows without data
        windows = getattr(obj, method)(**arguments)
        if method == "rolling" or keywords.keys() <= {"keep_attrs"}:
            return getattr(windows, statistic)(**keywords)
        # xarray's coarsen hands these to the coordinates' mean too, which fails on most, and some
        # versions fail on all. So its statistic is reached through `reduce`.
        own = {name: value for name, value in keywords.items() if name != "keep_attrs"}
        shared = {name: keywords[name] for name in keywords.keys() & {"keep_attrs", "skipna"}}

        def reduction(values, axis, **_):
            variable = xr.Variable([f"axis{n}" for n in range(values.ndim)], values)
            return getattr(variable, statistic)(axis=axis, **own).data

        return windows.reduce(reduction, **shared)


def variables_of(obj):
    own = {None: obj.variable} if isinstance(obj, xr.DataArray) else obj.data_vars.variables
    return {**own, **obj.coords.variables}


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    assert actual.attrs == expected.attrs
    assert getattr(actual, "name", None) == getattr(expected, "name", None)
    assert set(actual.xindexes) == set(expected.xindexes)
    ours, theirs = variables_of(actual), variables_of(expected)
    assert list(ours) == list(theirs)
    for name, variable in ours.items():
        other = theirs[name]
        assert (variable.dims, variable.attrs) == (other.dims, other.attrs), name
        assert variable.encoding == other.encoding, name
        assert variable.dtype.newbyteorder("=") == other.dtype.newbyteorder("="), name
        assert variable.values.dtype == variable.dtype, name
        if variable.dtype.kind in "fc" and not (name in actual.coords and variable.ndim == 1):
            tolerance = 20 * np.finfo(variable.dtype).eps
            assert variable.shape == other.shape
            np.testing.assert_allclose(variable.values, other.values, tolerance, tolerance)
        else:
            xr.testing.assert_equal(variable, other)


def check(method, obj, arguments, statistic, lazy=False, chunks=2, **keywords):
    before = obj.copy(deep=True)
    source = obj.chunk(chunks) if lazy else obj
    actual = getattr(getattr(pypool.xarray, method)(source, **arguments), statistic)(**keywords)
    assert bool(actual.chunksizes) == lazy  # which raises unless the variables' chunks agree
    with warnings.catch_warnings():
        if lazy:  # the coordinates are xarray's own work
            warnings.filterwarnings("ignore", "All-NaN|invalid value|Mean of empty")
        assert_same(actual, by_xarray(method, obj, arguments, statistic, keywords))
    xr.testing.assert_identical(obj, before)


@st.composite
def objects(draw):
    """A DataArray or a Dataset, and windows over some of its dimensions in any order."""
    dims = DIMS[: draw(st.integers(1, 5))]
    longest, widest = (9, 11) if len(dims) < 3 else (4, 3)
    sizes = {dim: draw(st.integers(1, longest)) for dim in dims}

    def some():
        return draw(st.lists(st.sampled_from(dims), min_size=1, unique=True))

    def variable(own):
        values = cells(
            [sizes[dim] for dim in own],
            draw(st.sampled_from(NUMBERS)),
            draw(st.integers(0, 99)),
            draw(st.sampled_from([0, 0.2, 0.8])),
        )
        return xr.Variable(own, values, {"units": "K"}).transpose(*draw(st.permutations(own)))

    coords = {dim: (dim, np.linspace(0, 1, sizes[dim]), {"axis": dim}) for dim in some()}
    coords["height"] = xr.Variable((), 2.0, {"units": "m"})
    own = some()
    coords["area"] = (own, cells([sizes[dim] for dim in own], gaps=0), {"units": "m2"})
    variables = {"whole": variable(dims), "part": variable(some()), "crs": ((), 4326, {"a": 1})}
    obj = xr.Dataset(variables, coords, {"title": "drawn"})
    windows = {dim: draw(st.integers(1, widest)) for dim in some()}
    return obj if draw(st.booleans()) else obj["whole"], windows


def one_or_each(values, dims):
    return st.one_of(values, st.fixed_dictionaries(dict.fromkeys(dims, values)))


def keywords_of(statistic, **more):
    optional = {"keep_attrs": st.booleans(), **more}
    if statistic != "count":
        optional["skipna"] = st.booleans()
    if statistic in ("var", "std"):
        optional["ddof"] = st.integers(0, 2)
    return st.fixed_dictionaries({}, optional=optional)


@pytest.mark.parametrize("statistic", STATISTICS)
@given(drawn=objects(), data=st.data())
def test_coarsen(statistic, drawn, data):
    obj, windows = drawn
    boundary = {
        dim: data.draw(st.sampled_from(["pad", "trim", "exact"][: 3 - bool(obj.sizes[dim] % size)]))
        for dim, size in windows.items()
    }
    # xarray cannot reduce every empty array. Those have a test of their own.
    boundary |= {dim: "pad" for dim, size in windows.items() if size > obj.sizes[dim]}
    funcs = st.sampled_from(["mean", "median", "min", "max", "sum"])
    arguments = {
        "dim": windows,
        "boundary": data.draw(st.sampled_from([boundary, "pad"])),
        "side": data.draw(one_or_each(st.sampled_from(["left", "right"]), windows)),
        "coord_func": data.draw(one_or_each(funcs, [*windows, "area"])),
    }
    more = {"min_count": st.integers(0, 5)} if statistic == "sum" else {}
    keywords = data.draw(keywords_of(statistic, **more))
    if keywords.get("skipna") is False and "ddof" in keywords:
        keywords["ddof"] = 0  # see test_too_few_cells_for_ddof_give_nan
    elif "ddof" in keywords:
        keywords["skipna"] = True
    lazy = data.draw(st.sampled_from([False, False, True]))
    check("coarsen", obj, arguments, statistic, lazy, data.draw(st.integers(3, 5)), **keywords)


@pytest.mark.parametrize("statistic", STATISTICS)
@given(drawn=objects(), data=st.data())
def test_rolling(statistic, drawn, data):
    obj, windows = drawn
    arguments = {
        "dim": windows,
        "min_periods": data.draw(st.none() | st.integers(1, 4) | st.integers(1, 30)),
        "center": data.draw(one_or_each(st.booleans(), list(windows)[1:])),
    }
    keywords = data.draw(keywords_of(statistic))
    if keywords.get("skipna") is False and "ddof" in keywords:
        keywords["ddof"] = 0  # see test_too_few_cells_for_ddof_give_nan
    if statistic == "count":  # see test_a_rolling_count_treats_variables_as_the_others_do
        obj, keywords = obj["whole"] if isinstance(obj, xr.Dataset) else obj, {}
    lazy = data.draw(st.sampled_from([False, False, True]))
    check("rolling", obj, arguments, statistic, lazy, data.draw(st.integers(3, 5)), **keywords)


CALLS = {
    "exact": ("coarsen", {"y": 2, "x": 3}),
    "pad": ("coarsen", {"x": 4, "boundary": "pad", "side": "right"}),
    "pad-long": ("coarsen", {"x": 50, "y": 3, "boundary": "pad"}),
    "trim": ("coarsen", {"x": 4, "y": 3, "boundary": "trim", "side": "right"}),
    "trailing": ("rolling", {"x": 3}),
    "even": ("rolling", {"x": 4, "y": 2, "center": True, "min_periods": 3}),
    "long": ("rolling", {"x": 20, "center": True, "min_periods": 1}),
}


def plane(dtype):
    return xr.DataArray(cells((4, 6), dtype), {"x": np.arange(6)}, ("y", "x"))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("dtype", ["f4", "f2", "u1", "i2", "i4", "u8", "c8"])
def test_types(call, dtype):
    method, arguments = CALLS[call]
    for statistic in STATISTICS:
        check(method, plane(dtype), arguments, statistic)


@pytest.mark.parametrize("call", CALLS)
def test_booleans_are_numbers_where_xarray_would_make_objects(call):
    method, arguments = CALLS[call]
    flags = plane("i8") > 4
    for statistic in STATISTICS:
        stays_boolean = call in ("exact", "trim") and statistic in ("min", "max")
        like = flags if stays_boolean else flags.astype("i8")
        actual = getattr(getattr(pypool.xarray, method)(flags, **arguments), statistic)()
        assert_same(actual, by_xarray(method, like, arguments, statistic, {}))


@LAZY
@pytest.mark.parametrize("call", ["exact", "pad", "trim"])
@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]"])
def test_coarsening_times(call, dtype, lazy):
    times = plane(dtype)
    for statistic in "min", "max", "count", "mean":
        check("coarsen", times, CALLS[call][1], statistic, lazy and statistic != "mean")
    check("coarsen", times, CALLS[call][1], "max", lazy, skipna=True)
    if dtype == "m8[ns]":
        check("coarsen", times, CALLS[call][1], "sum")
        check("coarsen", times, CALLS[call][1], "median")


@pytest.mark.parametrize("statistic", ["min", "max"])
@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]"])
def test_rolling_extremes_of_times_are_times(dtype, statistic):
    times = plane(dtype)
    numbers = times.copy(data=times.values.view("i8")).where(times.notnull())
    expected = getattr(numbers.rolling(x=3, min_periods=2), statistic)()
    actual = getattr(pypool.xarray.rolling(times, x=3, min_periods=2), statistic)()
    assert actual.dtype == times.dtype
    xr.testing.assert_equal(
        actual.copy(data=actual.values.view("i8")).where(actual.notnull()), expected
    )


def climate(calendar):
    if calendar == "numpy":
        edges = pd.date_range("2000-02-25", periods=8).values
    else:
        edges = cftime.num2date(np.arange(8), "days since 2000-02-25", calendar)
    return xr.Dataset(
        {
            "tas": (("time", "y", "x"), cells((7, 4, 6), "f4"), {"units": "K"}),
            "time_bnds": (("time", "bnds"), np.stack([edges[:-1], edges[1:]], 1)),
            "land": (("y", "x"), cells((4, 6), "u1")),
            "source": ((), "made up"),
        },
        {
            "time": ("time", edges[:-1], {"bounds": "time_bnds"}),
            "day": ("time", np.arange(7)),
            "lat": (("y", "x"), cells((4, 6), gaps=0), {"units": "degrees_north"}),
            "bnds": ["start", "end"],
        },
        {"title": "a week"},
    )


@LAZY
@pytest.mark.parametrize("calendar", ["numpy", "noleap", "360_day"])
@pytest.mark.parametrize("boundary", ["trim", "pad"])
def test_time_coordinates_and_bounds(calendar, boundary, lazy):
    obj, arguments = climate(calendar), {"time": 2, "x": 3, "boundary": boundary}
    if calendar != "numpy" and boundary == "pad":  # which xarray cannot do with cftime labels
        arguments["time"] = 7
    check("coarsen", obj.tas, arguments, "mean", lazy)
    check("coarsen", obj.tas, arguments | {"coord_func": {"time": "min"}}, "max", lazy)
    check("coarsen", obj, arguments, "mean")
    check("rolling", obj.drop_vars("time_bnds"), {"time": 3, "center": True}, "mean", lazy)


@pytest.mark.parametrize("coord_func", [np.max, {"lat": np.min, "day": "max"}, {"lat": "prod"}])
def test_coord_func(coord_func):
    obj = climate("numpy").tas
    given = dict(coord_func) if isinstance(coord_func, dict) else coord_func
    arguments = {"time": 7, "x": 2, "coord_func": given}
    actual = pypool.xarray.coarsen(obj, **arguments).mean()
    assert given == coord_func
    assert_same(actual, obj.coarsen(**arguments).mean())


@pytest.mark.parametrize("name", ["time", "day", "lat"])
def test_a_coordinate_as_the_array(name):
    obj = climate("numpy")[name]
    check("coarsen", obj, {obj.dims[-1]: 2, "boundary": "trim"}, "max")


@pytest.mark.parametrize("method", ["coarsen", "rolling"])
def test_an_index_of_another_dimension_is_kept(method):
    stacked = climate("numpy").tas.drop_vars("lat").stack(cell=("y", "x"))
    actual = getattr(pypool.xarray, method)(stacked, time=7).mean()
    expected = getattr(stacked.unstack("cell"), method)(time=7).mean()
    xr.testing.assert_allclose(actual.unstack("cell"), expected)


@pytest.mark.parametrize("method", ["coarsen", "rolling"])
@pytest.mark.parametrize("option", [True, False, "default"])
def test_the_keep_attrs_option(method, option):
    with xr.set_options(keep_attrs=option):
        check(method, climate("numpy"), {"x": 2}, "max")


def test_names_that_are_no_strings_or_are_parameters():
    obj = xr.DataArray(cells((4, 6)), dims=(0, "side"), name=("a", 1))
    check("coarsen", obj, {"dim": {0: 2, "side": 3}}, "mean")
    check("rolling", obj, {"dim": {0: 2, "side": 3}, "min_periods": 1}, "mean")


def test_coarsening_nothing():
    check("coarsen", climate("numpy"), {"dim": {}}, "mean")


@pytest.mark.parametrize("statistic", ["mean", "sum", "var", "std"])
def test_dtype(statistic):
    check("coarsen", plane("f4"), {"x": 2}, statistic, dtype="f8")
    actual = getattr(pypool.xarray.rolling(plane("f4"), x=2), statistic)(dtype="f8")
    assert_same(actual, by_xarray("rolling", plane("f8"), {"x": 2}, statistic, {}))


def test_an_integer_sum_in_a_chosen_type():
    check("coarsen", plane("u1"), {"x": 2}, "sum", dtype="i2")


@pytest.mark.parametrize("statistic", STATISTICS)
def test_infinities(statistic):
    values = [1, np.inf, 2, 3, -np.inf, -np.inf, np.inf, -np.inf, np.nan, np.inf, np.inf, np.inf]
    obj = xr.DataArray(values, dims="x")
    for size in 2, 3:
        check("coarsen", obj, {"x": size}, statistic)
        check("rolling", obj, {"x": size, "min_periods": 1}, statistic)


@pytest.mark.parametrize("engine", ["netcdf4", "scipy"])
@pytest.mark.parametrize("chunks", [None, 3])
@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.filterwarnings("ignore:The specified chunks separate")
def test_files(tmp_path, engine, chunks):
    packing = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    stored = climate("numpy").drop_vars(["land", "source", "bnds"])
    stored.time.encoding["units"] = "days since 2000-01-01"
    stored.to_netcdf(tmp_path / "week.nc", engine=engine, encoding={"tas": packing})
    opened = partial(xr.open_dataset, tmp_path / "week.nc", engine=engine)
    for method, arguments in ("coarsen", {"x": 4, "boundary": "trim"}), ("rolling", {"x": 2}):
        with opened(chunks=chunks) as obj, opened() as plain:
            actual = getattr(pypool.xarray, method)(obj, **arguments).mean()
            assert (actual.tas.chunks is None) == (chunks is None)
            expected = by_xarray(method, plain, arguments, "mean", {})
            for variable in (*actual.variables.values(), *expected.variables.values()):
                for key in packing:  # which xarray passes on: see test_metadata.py
                    variable.encoding.pop(key, None)
            assert_same(actual, expected)


def test_too_few_cells_for_ddof_give_nan():
    pairs = xr.DataArray([1.0, 3.0], dims="x")
    assert np.isnan(pypool.xarray.coarsen(pairs, x=2).var(ddof=2, skipna=False)).all()
    assert np.isnan(pypool.xarray.rolling(pairs, x=2).var(ddof=2, skipna=False)).all()


def test_a_rolling_count_treats_variables_as_the_others_do():
    obj = climate("numpy").drop_vars("time_bnds")
    actual = pypool.xarray.rolling(obj, time=3, x=2).count()
    assert_same(actual.tas, obj.tas.rolling(time=3, x=2).count())
    assert_same(actual.land, obj.land.rolling(x=2).count())
    assert_same(actual.source, obj.source)
