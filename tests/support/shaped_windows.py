"""Draw problems whose windows have a footprint or weights, from problems with boxes."""

import numpy as np
import oracle
from hypothesis import strategies as st

import pypool

WEIGHT_DTYPES = ("f8", "f4", "f2", "u1", "i8", "?")


def footprint_of(style, shape, rng):
    """A footprint that has some true entry."""
    centred = np.ix_(*[(np.arange(size) - (size - 1) / 2) / (size / 2) for size in shape])
    radius = np.sqrt(sum(offset**2 for offset in centred))
    if style == "ellipse":
        flags = radius <= 1
    elif style == "ring":
        flags = (radius <= 1) & (radius > 0.6)
    elif style == "wedge":
        flags = sum(centred) < 0.3
    else:
        flags = rng.random(shape) < {"sparse": 0.1, "random": 0.5, "nearly_full": 0.95}[style]
    flags.flat[rng.integers(flags.size)] |= not flags.any()
    return flags


def tap_weights_of(style, size, rng):
    values = rng.uniform(0.1, 3, size)
    if style == "bell":
        values = np.exp(-np.square(np.linspace(-3, 3, size)))
    elif style == "zeros":
        values *= rng.random(size) < 0.6
    elif style == "signed":
        values = rng.integers(-3, 4, size)
    return pypool.Weights(values)


def _with_kernel(problem, kernel):
    window = {**problem.case.window, "kernel": kernel}
    return problem._replace(case=problem.case._replace(window=window))


def with_fill(problem):
    """An integer result cannot hold the NaN of a window that lacks cells or weight."""
    if oracle.is_floating(problem.dtype) or problem.name == "count":
        return problem
    return problem._replace(options={**problem.options, "fill": 1})


@st.composite
def with_footprint(draw, problems):
    problem = draw(problems)
    styles = ["ellipse", "ellipse", "ring", "wedge", "sparse", "random", "nearly_full"]
    rng = np.random.default_rng(problem.case.seed)
    flags = footprint_of(draw(st.sampled_from(styles)), problem.case.window["kernel"], rng)
    return with_fill(_with_kernel(problem, flags))


@st.composite
def with_tap_weights(draw, problems):
    problem = draw(problems)
    rng, sizes = np.random.default_rng(problem.case.seed), problem.case.window["kernel"]
    styles = st.sampled_from(["bell", "uneven", "zeros", *["signed"] * (problem.name == "sum")])
    weighted = draw(st.sets(st.sampled_from(range(len(sizes))), min_size=1))
    kernel = tuple(
        tap_weights_of(draw(styles), size, rng) if number in weighted else size
        for number, size in enumerate(sizes)
    )
    return with_fill(_with_kernel(problem, kernel))


@st.composite
def with_cell_weights(draw, problems):
    problem = draw(problems)
    every_axis = tuple(range(len(problem.case.shape)))
    axes = draw(st.just(every_axis) | st.sets(st.sampled_from(every_axis)).map(tuple))
    return with_fill(problem._replace(cell_weights=(draw(st.sampled_from(WEIGHT_DTYPES)), axes)))


@st.composite
def without_missing_cells(draw, problems):
    """Such problems reach the loops directly, and not through the stage for missing cells."""
    problem = draw(problems)
    options = {**problem.options, "nodata": None, "nan_policy": "propagate"}
    options.pop("min_count", None)
    return problem._replace(options=options, where_axes=None)


def shaped(problems):
    """Sums or means with any kind of weights, a footprint beside cell weights included."""
    taps = with_tap_weights(problems)
    return taps | with_cell_weights(problems | taps | with_footprint(problems))
