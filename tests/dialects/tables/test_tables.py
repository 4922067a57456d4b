"""pypool.tables against pandas and Polars."""

import datetime
import re

import docstrings
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from documents import examples, run_docstring
from polars.testing import assert_frame_equal

import pypool.tables
from pypool.tables import resample, rolling

STATISTICS = ["mean", "sum", "min", "max", "var", "std", "median", "count"]
VALUES = ["level", "small", "whole", "flag"]
SIDES = ["right", "both", "left", "neither"]
MINUTE = datetime.timedelta(minutes=1)


def readings(start="2024-10-26 18:00", zone="Europe/Paris", rows=300):
    """It has equal times, pauses, a change of the clocks, gaps and interleaved groups."""
    rng = np.random.default_rng(0)
    minutes = np.cumsum(rng.choice([0, 1, 7, 200], rows, p=[0.2, 0.4, 0.38, 0.02]))
    return pd.DataFrame(
        {
            "level": np.where(rng.random(rows) < 0.2, np.nan, rng.standard_normal(rows)),
            "time": pd.Timestamp(start, tz=zone) + pd.to_timedelta(minutes, "min"),
            "site": rng.choice(np.array(["b", "a", None]), rows),
            "small": rng.standard_normal(rows, np.float32),
            "sensor": rng.choice([7, 3, 5], rows),
            "whole": rng.integers(-9, 9, rows),
            "flag": rng.random(rows) < 0.5,
        }
    )


def as_pandas(table):
    return table if isinstance(table, pd.DataFrame) else table.to_pandas()


def assert_same_values(result, expected):
    actual = as_pandas(result)[expected.columns].to_numpy(float, na_value=np.nan)
    np.testing.assert_allclose(actual, expected.to_numpy(float), rtol=2e-6, atol=2e-6)


def by_pandas(frame, name, window, by, *arguments, **options):
    groups = [frame] if by is None else [own for _, own in frame.groupby(by, dropna=False)]
    windows = [own[["time", *VALUES]].rolling(window, on="time", **options) for own in groups]
    return pd.concat([getattr(own, name)(*arguments)[VALUES] for own in windows]).sort_index()


def keyed(by):
    return readings().drop(columns=list({"site", "sensor"} - set(np.ravel(by))))


@pytest.mark.parametrize("name", STATISTICS)
@pytest.mark.parametrize("window", [5, 20 * MINUTE])
@pytest.mark.parametrize("by", [None, "sensor", "site", ["site", "sensor"]])
def test_rolling_on_every_kind_of_table(kind, name, window, by):
    table = kind(frame := keyed(by))
    result = getattr(rolling(table, window, on="time", by=by), name)()
    assert type(result) is type(table)
    assert_same_values(result, by_pandas(frame, name, window, by))
    pd.testing.assert_frame_equal(
        as_pandas(result).drop(columns=VALUES), as_pandas(table).drop(columns=VALUES)
    )
    assert list(as_pandas(result)) == list(frame)
    pd.testing.assert_frame_equal(as_pandas(table), as_pandas(kind(frame)))


@pytest.mark.parametrize("name", ["sum", "median", "count"])
@pytest.mark.parametrize("closed", SIDES)
@pytest.mark.parametrize("min_periods", [None, 0, 1])
@pytest.mark.parametrize("by", [None, "sensor"])
@pytest.mark.parametrize(
    ("window", "center"), [(1, False), (4, False), (4, True), (5, True), (900, True), ("1h", False)]
)
def test_every_option_of_rolling(name, closed, min_periods, by, window, center):
    frame, options = keyed(by), {"closed": closed, "min_periods": min_periods, "center": center}
    result = getattr(rolling(frame, window, on="time", by=by, **options), name)()
    assert_same_values(result, by_pandas(frame, name, window, by, **options))


def test_the_options_of_the_methods():
    frame = keyed(None)
    windows = rolling(frame, 6, on="time", min_periods=2)
    expected = frame[VALUES].rolling(6, min_periods=2)
    assert_same_values(windows.quantile(0.3, method="lower"), expected.quantile(0.3, "lower"))
    assert_same_values(windows.std(ddof=0), expected.std(ddof=0))
    assert_same_values(windows.mode(), expected.apply(lambda cells: cells.mode()[0]))
    assert_same_values(windows.max(skipna=False), expected.apply(np.max, raw=True))
    assert windows.mean(dtype="float32")["level"].dtype == np.float32


@pytest.mark.parametrize("name", ["mean", "std", "median"])
@pytest.mark.parametrize("columns", [1, 30])
def test_polars_own_results(name, columns):
    """Its times all differ, since a window of Polars holds later rows of the same time."""
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.integers(1, 99, 500)).astype("M8[s]").astype("M8[ms]")
    values = pl.DataFrame(rng.standard_normal((500, columns)))
    table, cells = values.with_columns(t=times, g=rng.integers(9, size=500)), pl.exclude("t", "g")
    assert_frame_equal(
        getattr(rolling(values, 7), name)(), values.select(getattr(cells, f"rolling_{name}")(7))
    )
    assert_frame_equal(
        getattr(rolling(table, "1h30s", on="t", by="g"), name)(),
        table.with_columns(getattr(cells, f"rolling_{name}_by")("t", "1h30s").over("g")),
    )
    assert_frame_equal(
        getattr(resample(table.drop("g"), "15m", on="t"), name)(),
        table.group_by_dynamic("t", every="15m").agg(getattr(cells, name)()).select(cells, "t"),
    )


@pytest.mark.parametrize("name", STATISTICS)
@pytest.mark.parametrize("by", [None, "site", ["site", "sensor"]])
def test_resample_on_every_kind_of_table(kind, name, by):
    frame = keyed(by)
    result = getattr(resample(kind(frame), 30 * MINUTE, on="time", by=by), name)()
    starts = frame["time"].dt.tz_convert("UTC").dt.floor("30min")
    keys = [] if by is None else [frame[key] for key in np.ravel(by)]
    expected = getattr(frame[VALUES].groupby([*keys, starts], dropna=False), name)()
    assert_same_values(result, expected)
    assert as_pandas(result)["time"].tolist() == expected.index.get_level_values("time").tolist()
    assert list(as_pandas(result)) == list(frame)


@pytest.mark.parametrize("start", ["2024-03-30 18:00", "2024-10-26 18:00"])
def test_days_follow_the_zone(kind, start):
    frame = readings(start, rows=900)[["time", "whole"]]
    table = kind(frame)
    result = resample(table, "1D" if isinstance(table, pd.DataFrame) else "1d", on="time").sum()
    expected = frame.resample("1D", on="time").sum()
    assert_same_values(result, expected)
    assert as_pandas(result)["time"].tolist() == expected.index.tolist()


@pytest.mark.parametrize(
    ("every", "period"), [("MS", "M"), ("ME", "M"), ("W", "W"), ("QS", "Q"), ("YE", "Y")]
)
def test_calendar_bins_are_labelled_by_their_start(every, period):
    series = pd.Series(np.arange(2000), pd.date_range("2023-01-31", periods=2000, freq="9h"))
    expected = series.groupby(series.index.to_period(period).start_time).sum()
    pd.testing.assert_series_equal(
        resample(series, every).sum(), expected, check_index_type=False, check_freq=False
    )


@pytest.mark.parametrize("columns", [2, 20])
def test_pandas_keeps_its_index_labels_and_attrs(columns):
    index = pd.DatetimeIndex(readings()["time"], name="when")
    frame = pd.DataFrame(np.random.default_rng(0).random((len(index), columns)), index)
    frame.attrs["unit"] = "m"
    for window in 3, "10min":
        result = rolling(frame, window).mean()
        pd.testing.assert_frame_equal(result, frame.rolling(window).mean())
        assert result.attrs == frame.attrs
        pd.testing.assert_series_equal(rolling(frame[1], window).mean(), result[1])
    expected = frame.resample("1h").max().dropna()
    pd.testing.assert_frame_equal(resample(frame, "1h").max(), expected, check_freq=False)


def test_gaps_are_null_outside_pandas_and_a_series_stays_one():
    assert rolling(pl.Series("x", [1, None, 3, 5]), 2).sum().to_list() == [None, None, None, 8]
    assert rolling(pa.table({"x": [1.0, np.nan, 3, 5]}), 2).sum()["x"].null_count == 3


def test_bins_keep_large_integers_exact(kind):
    frame = pd.DataFrame({"day": [datetime.date(2024, 1, 1)] * 3, "n": [2**60 + 1, 2, 4]})
    frame["day"] = pd.to_datetime(frame["day"])
    for cells, total in (
        (frame, 2**60 + 7),
        (frame.astype({"n": "Int64"}).mask(frame == 4), 2**60 + 3),
    ):
        bins = resample(kind(cells), datetime.timedelta(days=1), on="day")
        assert as_pandas(bins.sum())["n"].tolist() == [total]
        assert as_pandas(bins.max())["n"].tolist() == [2**60 + 1]


def test_dates_and_categories(kind):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 2, 5)]
    frame = pd.DataFrame({"day": days, "key": pd.Categorical(list("xyxx")), "n": [1, 2, 4, 8]})
    result = rolling(kind(frame), datetime.timedelta(days=2), on="day", by="key").sum()
    assert as_pandas(result)["n"].tolist() == [1, 2, 5, 8]


@pytest.mark.parametrize("by", [None, "sensor"])
@pytest.mark.parametrize("name", ["mean", "max", "count"])
def test_an_empty_table(kind, by, name):
    table, keys = kind(keyed(by))[:0], {"on": "time", "by": by}
    for windows in (
        rolling(table, 3, **keys),
        rolling(table, MINUTE, **keys),
        resample(table, MINUTE, **keys),
    ):
        assert getattr(windows, name)().shape == table.shape


@pytest.mark.parametrize("function", [rolling, resample])
def test_bad_times_and_columns_are_named(kind, function):
    frame = keyed("sensor").assign(sensor=np.arange(300) % 2)
    late = frame.assign(time=frame["time"].where(frame.index != 41, frame["time"][0]))
    with pytest.raises(
        ValueError, match="column 'time' must be sorted within each group, but row 41"
    ):
        function(kind(late), MINUTE, on="time", by="sensor")
    with pytest.raises(ValueError, match="column 'time' has no time in row 9"):
        function(kind(frame.assign(time=frame["time"].where(frame.index != 9))), MINUTE, on="time")
    with pytest.raises(TypeError, match=r"column 'site' has the type .*, which is not numeric"):
        function(kind(readings()), MINUTE, on="time")
    with pytest.raises(TypeError, match=r"column 'whole' has the type .*, but must hold times"):
        function(kind(frame.drop(columns="time")), MINUTE, on="whole")
    with pytest.raises(ValueError, match="by is 'place', but 0 columns"):
        function(kind(frame), MINUTE, on="time", by="place")
    with pytest.raises(ValueError, match="'soon'"):
        function(kind(frame), "soon", on="time")
    with pytest.raises(ValueError, match="must be above 0"):
        function(kind(frame), -MINUTE, on="time")


NUMBERS = pl.DataFrame({"x": [1.0, 2.0]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rolling(NUMBERS, "5m", center=True), "center needs a number of rows"),
        (lambda: rolling(NUMBERS, "5m"), "pass on"),
        (lambda: rolling(NUMBERS.to_pandas(), "5min"), "the index has the type"),
        (lambda: rolling(NUMBERS, 0), "window"),
        (lambda: rolling(NUMBERS, 2, min_periods=3), "min_periods is 3"),
        (lambda: rolling(NUMBERS, 2).quantile([0.1, 0.9]), "q must be one number"),
        (lambda: rolling(NUMBERS.lazy(), 2), "table must be"),
        (lambda: rolling([1, 2], 2), "table must be"),
        (lambda: resample(NUMBERS, 5), "every must be a timedelta or a string"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        call()


@pytest.mark.parametrize("example", examples("tables"), ids=str)
def test_page(example):
    example.run()


def test_docstrings():
    for public in pypool.tables, rolling, resample:
        run_docstring(public, pypool=pypool, pd=pd)
    assert docstrings.problems(rolling) + docstrings.problems(resample) == []
