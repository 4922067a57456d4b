"""pypool's forward pass and step on a workload, as calls that are ready to be timed."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from harness.floor import Floor

import pypool
from jobs.workloads import Array, Workload


class Passes:
    """Averages keep the type of `x`. A step gives the gradient of the input."""

    def __init__(self, workload: Workload, x: Array, axes: tuple[int, ...] | None = None) -> None:
        self._is_max = workload.op == "max"
        self.x = x
        kernel = workload.kernel if workload.rank == 2 else (workload.kernel,) * workload.rank
        self._window: tuple[Any, ...] = (kernel, workload.stride, workload.padding)
        self._function: Any = pypool.max_pool if self._is_max else pypool.avg_pool
        self._kind: Any = pypool.MaxPool if self._is_max else pypool.AvgPool
        self._options: dict[str, Any] = {} if self._is_max else {"count_include_pad": True}
        if workload.size:
            self._window, self._options = (workload.size,), {}
            self._function = getattr(pypool, f"adaptive_{workload.op}_pool")
            self._kind = pypool.AdaptiveMaxPool if self._is_max else pypool.AdaptiveAvgPool
        if axes is not None:
            self._options["axes"] = axes
        if not self._is_max and x.dtype.kind in "biu":
            self._options["dtype"] = x.dtype

    def forward(self, out: Array | None = None) -> partial[Any]:
        options = self._options if out is None else {**self._options, "out": out}
        return partial(self._function, self.x, *self._window, **options)

    def layer_forward(self, out: Array) -> partial[Any]:
        return partial(self._layer().forward, self.x, out=out)

    def step(self, dy: Array, y: Array | None = None, dx: Array | None = None) -> partial[Any]:
        return partial(_step, self._layer(), self.x, dy, y, dx)

    def forward_floor(self, y: Array) -> Floor:
        return Floor([([self.x], [y])])

    def step_floor(self, dy: Array, y: Array, dx: Array) -> Floor:
        mask = [np.zeros(y.size, np.uint8)] if self._is_max else []
        return Floor([([self.x], [y, *mask]), ([dy, *mask], [dx])])

    def _layer(self) -> Any:
        return self._kind(*self._window, **self._options)


def _step(layer: Any, x: Array, dy: Array, y: Array | None, dx: Array | None) -> Any:
    y = layer.forward(x, out=y)  # a network holds the result while it runs backward
    return layer.backward(dy, out=dx)
