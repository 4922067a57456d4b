"""What a call would do, without doing it."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .._core import defer, prepared
from .._execute.explanation import DryRun, Explanation
from .._spec.windows import Ints, Padding, PadMode, planned, sliding
from .resampling import pyramid


def output_shape(
    input_shape: Sequence[int],
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Any = 0,
) -> tuple[int, ...]:
    """The shape that pooling an array of `input_shape` gives. See `max_pool` for the window.

    >>> pypool.output_shape((8, 64, 112, 112), 3, stride=2, padding=1)
    (8, 64, 56, 56)
    """
    windows = defer(
        sliding, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    plan = prepared(planned, windows, input_shape)
    return plan.output_shape


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """How ``function(*args, **kwargs)`` would run. It checks the call, and computes nothing.

    The report has `output_shape`, `dtype`, `backend`, `loop`, `instruction_set`, `threads`,
    `scratch_bytes` (of all threads) and `copied_bytes`, the size of any whole copies of operands.
    The names of loops may change. For a `pyramid`, the report is about the first level.

    >>> report = pypool.explain(pypool.max_pool, np.zeros((8, 16), "f4")[:, :8], 3, stride=2)
    >>> report.output_shape, report.backend, report.copied_bytes
    ((3, 3), 'cpu', 0)
    """
    ours = inspect.isfunction(function) and function.__module__ == "pypool"
    if not ours or not ("device" in (function.__kwdefaults__ or ()) or function is pyramid):
        raise TypeError(f"function must be one of pypool's that compute arrays, not {function!r}")
    if "rng" in kwargs:
        kwargs["rng"] = copy.deepcopy(kwargs["rng"])  # a call draws from it
    kwargs["device"] = DryRun(kwargs.get("device"))
    explanation: Explanation = function(*args, **kwargs)
    return explanation
