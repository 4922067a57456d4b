"""Trailing windows and labels against pandas."""

import numpy as np
import pandas as pd
import pytest

import pypool

POOLS = {"mean": "avg", "sum": "sum", "max": "max", "min": "min", "median": "median", "var": "var"}


@pytest.fixture(scope="module")
def series():
    """It has equal times, long pauses and NaNs, and crosses a change to summer time."""
    rng = np.random.default_rng(0)
    seconds = np.cumsum(rng.choice([0, 1, 10, 30, 900], 150_000, p=[0.2, 0.3, 0.3, 0.19, 0.01]))
    times = pd.Timestamp("2024-03-20", tz="Europe/Paris") + pd.to_timedelta(seconds, "s")
    values = np.where(rng.random(len(times)) < 0.1, np.nan, rng.standard_normal(len(times)))
    return pd.Series(values, times)


def pooled(name, series, ranges):
    options = {"ddof": 1} if name == "var" else {}
    pool = getattr(pypool, f"{POOLS[name]}_pool")
    return pool(series.to_numpy(), ranges, nan_policy="omit", **options)


@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("closed", ["right", "both", "left", "neither"])
@pytest.mark.parametrize("span", ["30s", "3h"])
def test_rolling_by_time(series, name, closed, span):
    ranges = pypool.Ranges.trailing(series.index, pd.Timedelta(span), closed=closed)
    expected = getattr(series.rolling(span, closed=closed), name)()
    np.testing.assert_allclose(pooled(name, series, ranges), expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", POOLS)
def test_groups_by_day(series, name):
    days = series.index.date
    expected = getattr(series.groupby(days), name)()
    np.testing.assert_allclose(pooled(name, series, pypool.Ranges.from_labels(days)), expected)
