"""Draw problems that have Ranges on some axes, from problems with boxes."""

import math

import numpy as np
from hypothesis import strategies as st
from shaped_windows import with_fill

import pypool

STYLES = ("segments", "trailing", "trailing", "random", "descending", "giant", "sparse")


def ranges_of(style, length, count, longest, rng):
    """About `count` ranges, most of which have no more than `longest` cells."""
    sizes = rng.integers(0, min(longest, length) + 1, count)
    if style == "segments":
        return pypool.Ranges.from_offsets(np.sort(rng.integers(0, length + 1, count + 1)))
    if style == "trailing":
        times = np.cumsum(rng.integers(0, 3, length) * rng.choice([1, 20], length, p=[0.97, 0.03]))
        every = pypool.Ranges.trailing(times, longest, closed=rng.choice(["right", "left"]))
        first = rng.integers(max(length - count, 0) + 1)
        return pypool.Ranges(every.starts[first:][:count], every.stops[first:][:count])
    starts = rng.integers(0, length - sizes + 1)
    if style == "giant":
        starts[0], sizes[0] = min(3, length - 1), max(length - 5, 1)
    order = {"descending": np.argsort(-starts), "sparse": np.argsort(starts)}.get(style, ...)
    return pypool.Ranges(starts[order], (starts + sizes)[order])


def _passing_over(window, listed):
    """The window with None for each listed axis, wherever it has an entry for each axis."""
    window = dict(window)
    for name in "stride", "padding", "dilation", "pad_mode":
        value = window.get(name)
        if isinstance(value, (tuple, list)):
            window[name] = tuple(None if n in listed else each for n, each in enumerate(value))
        elif len(listed) == len(window["kernel"]):
            window.pop(name, None)
    if "constant" not in np.ravel(window.get("pad_mode")):
        window.pop("pad_value", None)
    return window


@st.composite
def with_ranges(draw, problems, work=60_000, longest_axis=6000):
    """`work` bounds the entries of the oracle's table, roughly."""
    problem = draw(problems)
    case, rng = problem.case, np.random.default_rng(problem.case.seed)
    kernel, shape, axes = list(case.window["kernel"]), list(case.shape), case.window["axes"]
    numbers = st.sampled_from(range(len(kernel)))
    lead = draw(numbers)
    listed = draw(st.just({lead}) | st.sets(numbers).map({lead}.union))
    for number in listed - {lead}:
        kernel[number] = ranges_of(draw(st.sampled_from(STYLES)), shape[axes[number]], 3, 4, rng)
    sizes = [k if isinstance(k, int) else len(k) for n, k in enumerate(kernel) if n != lead]
    across = max(math.prod(shape) // shape[axes[lead]], 1)
    room = max(work // (across * math.prod(sizes)), 4)
    length = shape[axes[lead]] = min(draw(st.sampled_from([1, 9, 70, 700, longest_axis])), room)
    longest = min(draw(st.sampled_from([1, 3, 12, 40, 150, 700, length])), length)
    style = draw(st.sampled_from(STYLES))
    if style in ("giant", "segments"):
        longest = length
    count = min(max(room // longest, 1), 3000)
    kernel[lead] = ranges_of(
        style, length, draw(st.sampled_from([count, count // 7 + 1])), longest, rng
    )
    window = _passing_over({**case.window, "kernel": tuple(kernel)}, listed)
    return with_fill(problem._replace(case=case._replace(shape=tuple(shape), window=window)))
