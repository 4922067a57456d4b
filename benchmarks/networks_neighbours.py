"""Layers of other sizes than the networks', with a warm heap."""

from __future__ import annotations

from layer_rows import PEERS, time_layers, warm_heap
from results import Result
from suite import Options
from workloads import NEIGHBOURS


def run(options: Options) -> Result:
    warm_heap()
    result = Result()
    for title, table in time_layers(result, options, NEIGHBOURS, "near-", floors=False).items():
        speeds = table.ratios(PEERS, "pypool")
        result.each_at_least(
            f"{title}, other sizes: speed over the fastest peer's", speeds, 0.75, 1
        )
    return result
