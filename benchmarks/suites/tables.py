"""pypool.tables beside Polars and pandas, with all conversion. Each gets its own kind of table."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from harness.results import Result
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.array_inputs import Contenders

import pypool.tables


class Case(NamedTuple):
    rows: int
    columns: int
    window: int | str  # a string is spelled alike in both libraries
    groups: int = 0  # whose rows are interleaved

    def __str__(self) -> str:
        window = f"{self.window} rows" if isinstance(self.window, int) else self.window
        groups = f", {self.groups:,} groups" if self.groups else ""
        return f"{window}, {self.rows:,} x {self.columns}{groups}"


CASES = [
    Case(2_000_000, 2, 100),
    Case(2_000_000, 2, "100s"),
    Case(2520, 1000, 250),
    Case(2520, 1000, "60s"),
    Case(2_000_000, 2, 20, 10_000),
    Case(2_000_000, 2, "60h", 10_000),
]
NEIGHBOURS = [
    Case(200_000, 20, 10),
    Case(50_000, 100, "1h"),
    Case(1_000_000, 1, "900s", 30),
    Case(5000, 4, 30),
]


def _contenders(case: Case, name: str) -> Contenders:
    import polars as pl

    rng, keys = np.random.default_rng(0), {}
    table = pl.DataFrame({f"x{n}": rng.standard_normal(case.rows) for n in range(case.columns)})
    values = pl.col(table.columns)
    if isinstance(case.window, str):
        gaps = rng.exponential(1e6, case.rows).astype(np.int64) + 1
        table, keys["on"] = (
            table.with_columns(t=np.cumsum(gaps).view("M8[us]")).set_sorted("t"),
            "t",
        )
        windows = getattr(values, f"rolling_{name}_by")("t", case.window)
    else:
        windows = getattr(values, f"rolling_{name}")(case.window)
    if case.groups:
        table, keys["by"] = table.with_columns(g=rng.integers(case.groups, size=case.rows)), "g"
        windows = windows.over("g")
    frame = table.to_pandas()

    def by_pypool(given: Any) -> Any:
        rolled = pypool.tables.rolling(given, case.window, on=keys.get("on"), by=keys.get("by"))
        return getattr(rolled, name)()

    def by_pandas() -> Any:
        grouped = frame.groupby("g") if case.groups else frame
        return getattr(grouped.rolling(case.window, on=keys.get("on")), name)()

    ours, theirs = by_pypool(table).select(values), table.select(windows)
    require_agreement(f"{name} of {case}", ours.to_numpy(), theirs.to_numpy())
    return {
        "pypool": partial(by_pypool, table),
        "Polars": partial(table.with_columns, windows),
        "given pandas": partial(by_pypool, frame),
        "pandas": by_pandas,
    }


def run(options: Options) -> Result:
    result = Result()
    for name, caption, cases in (
        (
            "tables",
            'Rolling windows of Polars\' tables, in ms. "given pandas" is pypool too.',
            CASES,
        ),
        ("tables-neighbours", "The same on other sizes, in ms.", NEIGHBOURS),
    ):
        table = result.table(name, caption)
        for case in cases if options.wants_table(name) else []:
            for statistic in "mean", "std", "median":
                if options.wants(row := f"{statistic} of {case}"):
                    small = case._replace(rows=min(case.rows, 3000), columns=min(case.columns, 20))
                    contenders = _contenders(small if options.smoke else case, statistic)
                    table.rows[row] = options.race(contenders, Effort(rounds=2))
    return result
