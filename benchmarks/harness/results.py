"""What a suite gives back, as objects, as JSON and as Markdown."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

Row = dict[str, float]

DIRECTORY = Path(__file__).parents[1] / "results"
# A generated part of a page: its opening line, its name, and its closing line.
TABLE_BLOCK = re.compile(r"(<!-- table: ([^\n]+?) -->\n).*?(<!-- end -->)", re.DOTALL)
ONE_THREAD = "pypool, 1 thread"  # the name of a column
_NOT_PEERS = ("pypool", ONE_THREAD, "with out=", "floor", "given Ranges", "given pandas", "regular")


class Speed(NamedTuple):
    peer: str
    ratio: float  # the peer's time over pypool's


@dataclass
class Table:
    """Figures by row and column. A row may lack some columns. The caption gives the units."""

    name: str
    caption: str
    rows: dict[str, Row] = field(default_factory=dict)

    def ratios(self, over: str | Sequence[str], under: str) -> dict[str, float]:
        """Column `over`, or the least of several, divided by `under`, in rows that have both."""
        columns = [over] if isinstance(over, str) else over
        return {
            name: min(present) / row[under]
            for name, row in self.rows.items()
            if under in row and (present := [row[column] for column in columns if column in row])
        }

    def speeds(self, ours: str = "pypool") -> dict[str, Speed]:
        """The speed of column `ours` over the fastest peer's, in the rows that have that column."""
        speeds = {}
        for name, row in self.rows.items():
            peer = min((column for column in row if column not in _NOT_PEERS), key=row.__getitem__)
            if ours in row:
                speeds[name] = Speed(peer, row[peer] / row[ours])
        return speeds

    def run_by(self, peer: str) -> Table:
        """The rows that `peer` runs. A mean that names a peer must leave out the others."""
        rows = {name: row for name, row in self.rows.items() if peer in row}
        return Table(self.name, self.caption, rows)

    def markdown(self) -> str:
        columns = list(dict.fromkeys(column for row in self.rows.values() for column in row))
        lines = [
            [name, *(rounded(row[column]) if column in row else "" for column in columns)]
            for name, row in self.rows.items()
        ]
        return f"{self.caption}\n\n{grid(['', *columns], lines, range(1, len(columns) + 1))}"


@dataclass
class Result:
    """The tables of one run of a suite, and the facts of the machine that it ran on."""

    tables: list[Table] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    failed_rows: list[str] = field(default_factory=list)  # of a suite that goes on after one

    def __getitem__(self, name: str) -> Table:
        return {table.name: table for table in self.tables}[name]

    @property
    def machine(self) -> str:
        """Suites are run one at a time, so each may have had another processor."""
        facts = "{processor}, with {instruction set} and {threads} threads"
        return facts.format_map(self.environment)

    def table(self, name: str, caption: str) -> Table:
        self.tables.append(Table(name, caption))
        return self.tables[-1]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Parsing once more is the way to shorten the floats that json writes.
        data = json.loads(json.dumps(asdict(self)), parse_float=lambda n: float(f"{float(n):.5g}"))
        path.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Result:
        data = json.loads(path.read_text(encoding="utf-8"))
        tables = [Table(**table) for table in data["tables"]]
        return cls(tables=tables, environment=data["environment"])


def environment_markdown(environment: Mapping[str, str]) -> str:
    return grid(["", ""], [list(item) for item in environment.items()], [])


def rounded(figure: float) -> str:
    """Three significant digits, with no exponent for large figures."""
    return f"{figure:.0f}" if abs(figure) >= 99.95 else f"{figure:#.3g}"


def grid(header: list[str], lines: list[list[str]], numeric: Sequence[int]) -> str:
    """A Markdown table that is aligned in a terminal too."""
    widths = [max(3, *map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * (width - 1) + (":" if i in numeric else "-") for i, width in enumerate(widths)]

    def aligned(cells: list[str]) -> Iterable[str]:
        for i, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            yield cell.rjust(width) if i in numeric else cell.ljust(width)

    return "\n".join(f"| {' | '.join(aligned(cells))} |" for cells in [header, rule, *lines])
