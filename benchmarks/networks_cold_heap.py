"""The network layers with the default heap, where a large result takes new pages."""

from __future__ import annotations

from layer_rows import ALL_LAYERS, PEERS, time_layers
from results import Result
from suite import Options


def run(options: Options) -> Result:
    result = Result()
    for title, table in time_layers(result, options, ALL_LAYERS, "cold-", floors=False).items():
        speeds = table.ratios(PEERS, "pypool")
        result.each_at_least(f"{title}, default heap: speed over the fastest peer's", speeds, 0.9)
    return result
