"""Find, among hundreds of cases, those that cost far more per byte than a twin does."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from results import Result, Row
from suite import Options
from timing import Effort
from workloads import Array

_GLANCE = Effort(rounds=1, turn=0.001, pause=False)
_SECOND_LOOK = Effort(rounds=3, turn=0.003, pause=False)
_WORST_SHOWN, _MOST_SECOND_LOOKS = 10, 30

Key = TypeVar("Key")


class Work(NamedTuple):
    """A call into a ready `out`, so that page faults stay out of the comparison."""

    call: Callable[[], Any]
    results: tuple[Array, ...]
    nbytes: int  # of the cells read and written, whatever lies between them

    @classmethod
    def of(cls, function: Callable[..., Any], source: Array, out: Any = None) -> Work:
        out = function(source, out=out)
        results = out if isinstance(out, tuple) else (out,)
        nbytes = sum(array.nbytes for array in (source, *results))
        return cls(partial(function, source, out=out), results, nbytes)


class Case(NamedTuple):
    name: str
    cell: tuple[str, str]  # the row and column of the summary, which shows a cell's worst case
    prepare: Callable[[], tuple[Work, Work]]  # the work, and its twin


def compare(
    result: Result, options: Options, name: str, what: str, twin: str, cases: Iterable[Case]
) -> None:
    """Add a summary called `name`, a table of the worst cases, and a target on the very worst."""
    if not (options.wants_table(name) or options.wants_table(f"{name}-worst")):
        return
    chosen = [case for case in cases if options.wants(case.name)]
    costs: dict[Case, Row] = {}

    def ratio(case: Case, effort: Effort) -> float:
        works = dict(zip(("cost", "twin"), case.prepare(), strict=True))
        times = options.race({key: work.call for key, work in works.items()}, effort)
        row = costs[case] = {key: 1e9 * times[key] / work.nbytes for key, work in works.items()}
        row["ratio"] = row["cost"] / row["twin"]
        return row["ratio"]

    ratios = {case: ratio(case, _GLANCE) for case in chosen}
    look_again = partial(ratio, effort=_SECOND_LOOK)
    worst = confirmed_worst(_WORST_SHOWN, ratios, look_again, _MOST_SECOND_LOOKS)

    caption = f"{what}: cost per byte over {twin}. {len(chosen)} cases; each cell is its worst."
    summary = result.table(name, caption)
    for case in chosen:
        row, column = summary.rows.setdefault(case.cell[0], {}), case.cell[1]
        row[column] = max(row.get(column, 0), ratios[case])
    which = "each chosen case" if options.rows else "the worst cases"
    table = result.table(f"{name}-worst", f"{what}: {which}, in ps per byte.")
    table.rows = {case.name: costs[case] for case in (chosen if options.rows else worst)}
    result.each_at_most(f"{what}: cost per byte over {twin}", table.ratios("cost", "twin"), 4, 2)


def confirmed_worst(
    count: int, badness: dict[Key, float], look_again: Callable[[Key], float], most_looks: int = 200
) -> list[Key]:
    """The worst keys. Most outliers of thousands of glances are noise, so each is retimed."""
    confirmed: set[Key] = set()
    while True:
        worst = heapq.nlargest(count, badness, key=badness.__getitem__)
        doubtful = [key for key in worst if key not in confirmed]
        if not doubtful or len(confirmed) >= most_looks:
            return worst
        badness.update((key, look_again(key)) for key in doubtful)
        confirmed.update(doubtful)
