"""The list of suites, and what they share. A suite is a function from `Options` to a `Result`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
from jobs.workloads import NETWORK_LAYERS, Workload
from numpy.typing import ArrayLike

from harness.timing import Call, Effort, race

# Each suite's "module:function". A module is imported only in the process that runs its suite.
SUITES = {
    "networks": "suites.networks:run",
    "cold-heap": "suites.networks:run_with_default_heap",
    "neighbours": "suites.networks:run_other_sizes",
    "arrays": "suites.arrays:run",
    "everyday": "suites.everyday:run",
    "shapes": "suites.shaped_windows:run",
    "ranges": "suites.ranges:run",
    "regions": "suites.regions:run",
    "tables": "suites.tables:run",
    "dialects": "suites.dialects:run",
    "sweep": "suites.sweep:run",
    "scaling": "suites.scaling:run",
    "scratch": "suites.scratch:run",
    "torch": "suites.torch_autograd:run",
    "training": "suites.torch_training:run",
    "models": "suites.torch_models:run",
    "dask": "suites.dask_coarsen:run",
    "xarray": "suites.xarray_windows:run",
    "embed": "suites.embed_calls:run",
    "cuda": "cuda_suites.cuda_pooling:run",
    "cuda-half": "cuda_suites.cuda_half:run",
    "cuda-filters": "cuda_suites.cuda_filters:run",
    "cuda-torch": "cuda_suites.cuda_torch:run",
    "cuda-host": "cuda_suites.cuda_host:run",
}


class Options(NamedTuple):
    rows: tuple[str, ...] = ()  # shell patterns; none selects every row
    tables: tuple[str, ...] = ()
    peers: bool = True
    smoke: bool = False  # small sizes, to check the suite itself: the figures mean nothing

    def wants(self, row: str) -> bool:
        return _matches(row, self.rows)

    def wants_table(self, table: str) -> bool:
        return _matches(table, self.tables)

    def workloads(self, candidates: Iterable[Workload] = NETWORK_LAYERS) -> list[Workload]:
        chosen = [workload for workload in candidates if self.wants(workload.name)]
        return [workload.with_batch(1) for workload in chosen] if self.smoke else chosen

    def race(
        self, contenders: Mapping[str, Call], effort: Effort | None = None
    ) -> dict[str, float]:
        """Milliseconds per call, by contender."""
        return race(contenders, Effort(1, 0, False) if self.smoke else effort or Effort())


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def require_agreement(
    what: str, actual: ArrayLike, expected: ArrayLike, tolerance: float = 1e-5
) -> None:
    """Stop the run unless two contenders computed the same thing.

    The tolerance is absolute, and for floating results also relative.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        raise AssertionError(f"{what}: shape {actual.shape}, but expected {expected.shape}")
    if not np.array_equal(actual, expected):  # much quicker, and the usual case
        relative = 0 if expected.dtype.kind in "iu" else tolerance
        np.testing.assert_allclose(actual, expected, relative, tolerance, err_msg=what)


def require_all_agree(
    what: str, contenders: Mapping[str, Callable[[], Any]], tolerance: float = 1e-5
) -> None:
    """Hold the result of every contender against that of the first."""
    (first, call), *others = contenders.items()
    expected = call()
    for name, call in others:
        require_agreement(f"{what}: {name} against {first}", call(), expected, tolerance)
