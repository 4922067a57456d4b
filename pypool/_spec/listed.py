"""Ranges as a kernel: what the other window arguments may say, and the bounds of each call."""

from __future__ import annotations

from typing import Any

from .._core import Deferred
from .arguments import is_sequence
from .plan import Plan
from .ranges import Ranges, require_fit

# For each argument that does not apply to ranges: its default, and the entry that stands for None.
_PASSED_OVER: dict[str, tuple[int | None, int | None]] = {
    "stride": (None, 1),
    "padding": (0, 0),
    "dilation": (1, 1),
    "pad_mode": (None, None),
}


def listed_in(kernel: object) -> tuple[Ranges | None, ...]:
    """The Ranges or None for each pooled axis, or no entry at all if the kernel has no Ranges."""
    if isinstance(kernel, Ranges):
        return (kernel,)
    if isinstance(kernel, (tuple, list)) and any(isinstance(entry, Ranges) for entry in kernel):
        return tuple(entry if isinstance(entry, Ranges) else None for entry in kernel)
    return ()


def passing_over(ranges: tuple[Ranges | None, ...], kernel: Any, *arguments: Any) -> list[Any]:
    """Give the kernel, stride, padding, dilation and pad_mode, with plain entries for ranges."""
    entries = (kernel,) if isinstance(kernel, Ranges) else kernel
    results: list[Any] = [[1 if isinstance(entry, Ranges) else entry for entry in entries]]
    for (name, (default, plain)), value in zip(_PASSED_OVER.items(), arguments, strict=True):
        if not is_sequence(value):
            if value != default and None not in ranges:
                raise ValueError(
                    f"{name} is {value!r}, but does not apply to Ranges, and no other axis pools"
                )
            results.append(value)
        elif len(value) != len(ranges):
            raise ValueError(f"{name} has {len(value)} entries, but kernel has {len(ranges)}")
        else:
            pairs = list(zip(ranges, value, strict=True))
            if any(listed is not None and entry is not None for listed, entry in pairs):
                raise ValueError(
                    f"{name} is {value!r}, but does not apply to Ranges: write None for their axis"
                )
            results.append([entry if listed is None else plain for listed, entry in pairs])
    return results


def ranges_in(windows: object) -> tuple[Ranges, ...]:
    """The Ranges of a call, from its deferred windows or plan, whose first argument has them."""
    while isinstance(windows, Deferred):
        windows = windows.arguments[0]
    if type(windows) is Ranges:
        return (windows,)
    return tuple(ranges for ranges in listed_in(windows) if ranges is not None)


def fitting(ranges: tuple[Ranges, ...], plan: Plan) -> tuple[Ranges, ...]:
    """Check a call's ranges against their axes. A cached plan cannot have done that."""
    for axis, window in zip(plan.axes, plan.windows, strict=True):
        if window.listed:
            require_fit(ranges[window.listed - 1], axis, window.length)
    return ranges
