"""Rewrite the tables of docs/performance.md and the README's chart from benchmarks/results.

A table goes between the lines `<!-- table: NAME -->` and `<!-- end -->`. NAME is a table of any
suite, `targets` (all of them), `targets SUITE...`, or `environment`.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping
from pathlib import Path

import chart
from results import DIRECTORY, Result, environment_markdown, targets_markdown
from run import SUITES

_DOCS = Path(__file__).parent.parent / "docs"
_BLOCK = re.compile(r"(<!-- table: ([^\n]+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=DIRECTORY)
    parser.add_argument("--page", type=Path, default=_DOCS / "performance.md")
    parser.add_argument("--chart", type=Path, default=_DOCS / "speed.svg")
    arguments = parser.parse_args()

    paths = {name: arguments.results / f"{name}.json" for name in SUITES}
    results = {name: Result.load(path) for name, path in paths.items() if path.exists()}
    tables = {table.name: table for result in results.values() for table in result.tables}

    def rewritten(block: re.Match[str]) -> str:
        name, *suites = block[2].split()
        if name == "targets":
            text = targets_markdown(t for s in suites or results for t in results[s].targets)
        elif name == "environment":
            text = environment_markdown(_merged_environments(results))
        else:
            text = tables[name].markdown()
        return f"{block[1]}{text}\n{block[3]}"

    page = arguments.page.read_text(encoding="utf-8")
    try:
        page = _BLOCK.sub(rewritten, page)
        chart.draw(tables, results["networks"].environment, arguments.chart)
    except KeyError as missing:
        parser.error(f"{arguments.results} has no {missing}; it has {', '.join(tables) or 'none'}")
    arguments.page.write_text(page, encoding="utf-8")
    if unused := set(tables) - {block[2] for block in _BLOCK.finditer(page)}:
        print(f"Not shown in {arguments.page.name}: {', '.join(sorted(unused))}")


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
