"""Rewrite the tables of RESULTS.md and of the pages on performance, and the chart.

A table goes between the lines `<!-- table: NAME -->` and `<!-- end -->`. NAME is a table of any
suite, `environment`, or one of the summaries in harness/highlights.py. A table that no results hold
is marked as not recorded.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping
from pathlib import Path

from harness import chart, highlights
from harness.results import DIRECTORY, TABLE_BLOCK, Result, environment_markdown
from harness.suite import SUITES

_DOCS = Path(__file__).parent.parent / "docs"
_PAGES = [Path(__file__).parent / "RESULTS.md", *_DOCS.glob("*performance.md")]
_NOT_RECORDED = "Not recorded."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=DIRECTORY)
    parser.add_argument("--pages", type=Path, nargs="+", default=_PAGES)
    parser.add_argument("--chart", type=Path, default=_DOCS / "speed.svg")
    arguments = parser.parse_args()

    paths = {name: arguments.results / f"{name}.json" for name in SUITES}
    results = {name: Result.load(path) for name, path in paths.items() if path.exists()}
    tables = {table.name: table for result in results.values() for table in result.tables}

    def rewritten(block: re.Match[str]) -> str:
        name = block[2]
        if name == "environment":
            text = environment_markdown(_merged_environments(results))
        elif name in highlights.SUMMARIES:
            suite, summarise = highlights.SUMMARIES[name]
            text = summarise(results[suite]) if suite in results else _NOT_RECORDED
        else:
            text = tables[name].markdown() if name in tables else _NOT_RECORDED
        return f"{block[1]}{text}\n{block[3]}"

    pages = {path: path.read_text(encoding="utf-8") for path in arguments.pages}
    try:
        pages = {path: TABLE_BLOCK.sub(rewritten, page) for path, page in pages.items()}
        chart.draw(results, arguments.chart)
    except KeyError as missing:
        parser.error(f"{arguments.results} has no {missing}; it has {', '.join(tables) or 'none'}")
    for path, page in pages.items():
        path.write_text(page, encoding="utf-8")
    blocks = list(TABLE_BLOCK.finditer("".join(pages.values())))
    if missing_tables := {block[2] for block in blocks if _NOT_RECORDED in block[0]}:
        print(f"Not in any results: {', '.join(sorted(missing_tables))}")
    if unused := set(tables) - {block[2] for block in blocks}:
        print(f"Not shown on any page: {', '.join(sorted(unused))}")


def _merged_environments(results: Mapping[str, Result]) -> dict[str, str]:
    """Where suites differ in a fact, each value with the suites that had it."""
    suites: dict[str, dict[str, list[str]]] = {}
    for suite, result in results.items():
        for fact, value in result.environment.items():
            suites.setdefault(fact, {}).setdefault(value, []).append(suite)
    return {
        fact: "; ".join(
            value if len(values) == 1 else f"{value} ({', '.join(names)})"
            for value, names in values.items()
        )
        for fact, values in suites.items()
    }


if __name__ == "__main__":
    main()
