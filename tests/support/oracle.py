"""Every operation as a naive loop over the taps of its windows. It shares no code with pypool.

A `window` is a dict of the public arguments: it has `kernel` for sliding windows, `output_size`
for adaptive ones, and neither for global pooling. Computed results are float64; selected values
keep their type, and masks are int64.

Sums are compensated and powers are scaled, so results are good to a few roundings of float64
whatever the window's size, and overflow only if the true value does.
"""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np

PADDING, OVERHANG = -1, -2  # where a tap lands when it misses the data
GOLDEN, FIRST_MIXER, SECOND_MIXER = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def quiet(function):
    """Infinities and NaN are ordinary data here, so they must not warn."""

    @functools.wraps(function)
    def without_warnings(*args, **kwargs):
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return without_warnings


def sum_dtype(dtype):
    """NumPy's own, but for NumPy 1 on Windows, whose default integers have 32 bits."""
    if is_floating(dtype):
        return dtype.newbyteorder("=")
    return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)


def is_floating(dtype):
    return "float" in np.dtype(dtype).name


def compensated_sum(terms):
    """The sum of float64 arrays, with each addition's rounding error carried by Knuth's TwoSum."""
    total = lost = 0.0
    for term in terms:
        earlier, total = total, total + term
        added = total - earlier
        lost += (earlier - (total - added)) + (term - added)
    return np.where(np.isfinite(total), total + lost, total)


def _each(value, count):
    return [value] * count if isinstance(value, (int, str)) else list(value)


def is_listed(kernel):
    return hasattr(kernel, "starts")


def _listed_taps(starts, stops):
    at = starts + np.arange(max((stops - starts).max(), 1))[:, None]
    return np.where(at < stops, at, OVERHANG)


def _sliding_taps(length, kernel, stride, padding, dilation, ceil_mode):
    if is_listed(kernel):
        return _listed_taps(kernel.starts, kernel.stops)
    extent = dilation * (kernel - 1) + 1
    if isinstance(padding, str):
        ceil_mode = False
        missing = max((math.ceil(Fraction(length, stride)) - 1) * stride + extent - length, 0)
        less, more = missing // 2, missing - missing // 2
        padding = {"valid": (0, 0), "same": (less, more), "same_lower": (more, less)}[padding]
    before, after = _each(padding, 2)
    steps = Fraction(length + before + after - extent, stride)
    count = (math.ceil(steps) if ceil_mode else math.floor(steps)) + 1
    if ceil_mode and (count - 1) * stride >= length + before:
        count -= 1
    if count < 1:
        raise ValueError("no output")
    at = np.arange(count) * stride - before + np.arange(kernel)[:, None] * dilation
    table = np.where(
        at >= length + after, OVERHANG, np.where((at < 0) | (at >= length), PADDING, at)
    )
    if (table < 0).all(axis=0).any():
        raise ValueError("a window has no tap on the data")
    return table


def _adaptive_taps(length, count):
    starts = np.array([i * length // count for i in range(count)])
    ends = np.array([-(-(i + 1) * length // count) for i in range(count)])
    return _listed_taps(starts, ends)


class Windows:
    """Where each tap of each window lands. Raises ValueError if pypool must refuse them."""

    def __init__(self, shape, window):
        sizes = window.get("kernel", window.get("output_size", 1))
        axes = window.get("axes")
        if axes is None:
            axes = range(-(min(len(shape), 2) if isinstance(sizes, int) else len(sizes)), 0)
        self.axes = [axis % len(shape) for axis in axes]
        self.lengths = [shape[axis] for axis in self.axes]
        rank = len(self.axes)
        if "kernel" in window:
            per_axis = zip(
                self.lengths,
                _each(sizes, rank),
                _each(window.get("stride") or sizes, rank),
                _each(window.get("padding", 0), rank),
                _each(window.get("dilation", 1), rank),
                strict=True,
            )
            ceil_mode = window.get("ceil_mode", False)
            self.tables = [_sliding_taps(*numbers, ceil_mode) for numbers in per_axis]
        else:
            self.tables = list(map(_adaptive_taps, self.lengths, _each(sizes, rank)))
        self.kernel = [table.shape[0] for table in self.tables]
        counts = {axis: table.shape[1] for axis, table in zip(self.axes, self.tables, strict=True)}
        self.input_shape = tuple(shape)
        self.output_shape = tuple(counts.get(axis, n) for axis, n in enumerate(shape))
        self.cells = math.prod(self.lengths)
        self.outputs = math.prod(counts.values())
        self.planes = math.prod(n for axis, n in enumerate(shape) if axis not in self.axes)

    def columns(self, array):
        """`array` with one column per plane, and the pooled axes flattened down the columns."""
        moved = np.moveaxis(np.asarray(array), self.axes, range(len(self.axes)))
        return moved.reshape(math.prod(moved.shape[: len(self.axes)]), self.planes)

    def restored(self, columns, shape):
        """The inverse of `columns`."""
        carried = [n for axis, n in enumerate(shape) if axis not in self.axes]
        moved = columns.reshape([shape[axis] for axis in self.axes] + carried)
        return np.moveaxis(moved, range(len(self.axes)), self.axes)

    def taps(self):
        """For each tap in C order: the cell of every window, and whether that cell is real."""
        offsets = []
        for number, table in enumerate(self.tables):
            step = math.prod(self.lengths[number + 1 :])
            offset = np.where(table < 0, -self.cells, table * step)  # a miss makes any sum negative
            offsets.append(offset.reshape(table.shape + (1,) * (len(self.tables) - number - 1)))
        for parts in itertools.product(*offsets):
            cells = sum(parts).ravel()
            yield np.maximum(cells, 0), (cells >= 0)[:, None]

    def declared_taps(self):
        """For each tap and window, whether the tap lies on a cell or on the padding."""
        flags = np.ones((1, 1), bool)
        for table in self.tables:
            flags = np.kron(flags, table >= PADDING)
        return flags

    def counts(self, with_padding):
        least = PADDING if with_padding else 0
        per_axis = [(table >= least).sum(axis=0) for table in self.tables]
        return math.prod(np.ix_(*per_axis)).reshape(-1, 1)

    def gathered(self, columns):
        """For each tap: its cell of `columns` in every window, or 0 where it misses the data."""
        return (np.where(real, columns[cells], 0) for cells, real in self.taps())

    def total(self, columns):
        """The sum over each window."""
        return (compensated_sum if columns.dtype.kind == "f" else sum)(self.gathered(columns))

    def spread(self, shares):
        """The transpose of `total`. `shares` has, for each tap, what every window gives to it."""

        def terms():
            for (cells, real), share in zip(self.taps(), shares, strict=False):
                at = cells[:, None] * self.planes + np.arange(self.planes)
                weights = np.where(real, share, 0).ravel()
                yield np.bincount(at.ravel(), weights, self.cells * self.planes)

        return compensated_sum(terms()).reshape(self.cells, self.planes)


def output_shape(input_shape, window):
    return Windows(input_shape, window).output_shape


def _widened(array):
    array = np.asarray(array)
    return array.astype(np.float64) if is_floating(array.dtype) else array


def _beats(value, best, minimum=False):
    ahead = value < best if minimum else value > best
    return ahead | ((value != value) & (best == best))


@quiet
def max_pool(x, window, nan_policy="propagate", minimum=False):
    """The values and the mask."""
    windows = Windows(x.shape, window)
    values = windows.columns(_widened(x))
    best = np.full((windows.outputs, windows.planes), np.nan if is_floating(x.dtype) else 0)
    best = best.astype(values.dtype)
    mask = np.full(best.shape, -1, np.int64)
    for cells, real in windows.taps():
        value = values[cells]
        wins = real & ((mask < 0) | _beats(value, best, minimum))
        if nan_policy == "omit":
            wins &= value == value
        best = np.where(wins, value, best)
        mask = np.where(wins, cells[:, None], mask)
    shape = windows.output_shape
    return windows.restored(best.astype(x.dtype), shape), windows.restored(mask, shape)


@quiet
def max_pool_backward(dy, mask, input_shape, window):
    windows = Windows(input_shape, window)
    dy, mask = windows.columns(_widened(dy)), windows.columns(mask).astype(np.int64)
    output, plane = np.nonzero(mask >= 0)
    at, terms = mask[output, plane] * windows.planes + plane, dy[output, plane].astype(np.float64)
    dx = np.zeros(windows.cells * windows.planes)
    np.add.at(dx, at, terms)
    if np.isfinite(dx).all() and (terms != np.round(terms)).any():  # whole numbers add exactly
        order = np.argsort(at)
        cells, starts = np.unique(at[order], return_index=True)
        dx[cells] = list(map(math.fsum, np.split(terms[order], starts[1:])))
    return windows.restored(dx, input_shape)


def _divisors(windows, missing, count_include_pad, divisor):
    """Each window's divisor, or 0 for a window of only `missing` cells."""
    gaps = windows.total(missing.astype(np.int64)) if missing.any() else 0
    divisors = windows.counts(count_include_pad) - gaps if divisor is None else float(divisor)
    return np.where(gaps == windows.counts(False), 0, divisors)


def _missing(values, nan_policy):
    return (values != values) & (nan_policy == "omit")


@quiet
def avg_pool(x, window, count_include_pad=False, divisor=None, dtype=None, nan_policy="propagate"):
    """float64, unless `dtype` is an integer type."""
    windows = Windows(x.shape, window)
    values = windows.columns(_widened(x))
    missing = _missing(values, nan_policy)
    divisors = _divisors(windows, missing, count_include_pad, divisor)
    rounds = dtype is not None and not is_floating(dtype)
    if rounds and not is_floating(x.dtype):
        totals = windows.total(values.astype(object if x.itemsize == 8 else np.int64))
        above, below = (
            (divisors.astype(object), 1) if divisor is None else divisor.as_integer_ratio()
        )
        y = _saturated((2 * below * totals.astype(object) + above) // (2 * above), dtype)
    else:
        values = np.where(missing, 0, values).astype(np.float64)
        y = windows.total(values) / divisors
        if (np.isfinite(values) & (np.abs(values) > 2.0**960)).any():
            # What the scaling rounds away is nothing beside a sum that overflowed.
            y = np.where(np.isfinite(y), y, windows.total(values / 2.0**64) / divisors * 2.0**64)
        y = np.where(divisors == 0, np.nan, y)
        if rounds:
            y = rounded(y, dtype)
    return windows.restored(y, windows.output_shape)


@quiet
def rounded(y, dtype):
    """Floats in an integer type: half up, saturated, and 0 for NaN."""
    whole = np.floor(np.nan_to_num(y)) + (y - np.floor(y) >= 0.5)
    return _saturated(np.frompyfunc(int, 1, 1)(whole), dtype)


def _saturated(integers, dtype):
    limits = np.iinfo(dtype)
    return np.frompyfunc(lambda n: min(max(n, limits.min), limits.max), 1, 1)(integers).astype(
        dtype
    )


@quiet
def avg_pool_backward(dy, x, window, count_include_pad=False, divisor=None, nan_policy="propagate"):
    """`x` gives the shape, and the missing cells under "omit"."""
    windows = Windows(x.shape, window)
    missing = _missing(windows.columns(_widened(x)), nan_policy)
    divisors = _divisors(windows, missing, count_include_pad, divisor)
    dx = windows.spread(itertools.repeat(windows.columns(_widened(dy)) / divisors))
    return windows.restored(np.where(missing, 0, dx), x.shape)


def _scales(windows, values):
    """Each window's largest magnitude, or 1 where that is 0 or not finite."""
    peaks = functools.reduce(np.maximum, windows.gathered(np.abs(values)))
    return np.where(np.isfinite(peaks) & (peaks > 0), peaks, 1)


def _power_sums(windows, values, scales, p):
    return compensated_sum((tap / scales) ** p for tap in windows.gathered(np.abs(values)))


def exact_sum_pool(x, window):
    """Python integers, for integer or boolean cells."""
    windows = Windows(x.shape, window)
    columns = windows.columns(x.astype(np.uint8) if x.dtype == bool else x).astype(object)
    return windows.restored(windows.total(columns), windows.output_shape)


@quiet
def lp_pool(x, window, p=2):
    windows = Windows(x.shape, window)
    values = windows.columns(x).astype(np.float64)
    scales = _scales(windows, values)
    y = scales * _power_sums(windows, values, scales, p) ** (1 / p)
    return windows.restored(y, windows.output_shape)


@quiet
def lp_pool_backward(dy, x, window, p=2):
    windows = Windows(x.shape, window)
    values, dy = windows.columns(x).astype(np.float64), windows.columns(_widened(dy))
    scales = _scales(windows, values)
    norms = _power_sums(windows, values, scales, p) ** (1 / p)
    shares = (
        np.where(norms == 0, 0, dy * np.sign(tap) * (np.abs(tap) / scales / norms) ** (p - 1))
        for tap in windows.gathered(values)
    )
    return windows.restored(windows.spread(shares), x.shape)


def stochastic_key(rng):
    return int(np.random.default_rng(rng).integers(2**64, dtype=np.uint64))


def draws(key, counters):
    """SplitMix64 at each counter, as a number in [0, 1)."""
    z = np.uint64(key) + (counters.astype(np.uint64) + np.uint64(1)) * np.uint64(GOLDEN)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(FIRST_MIXER)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(SECOND_MIXER)
    z ^= z >> np.uint64(31)
    return (z >> np.uint64(11)) * 2.0**-53


@quiet
def stochastic_pool(x, window, key):
    """The values and the mask in training."""
    windows = Windows(x.shape, window)
    values = windows.columns(x).astype(np.float64)
    peak = windows.columns(max_pool(x, window)[0]).astype(np.float64)
    total = sum(np.where(real, values[cells] / peak, 0) for cells, real in windows.taps())
    counters = np.arange(windows.planes) * windows.outputs + np.arange(windows.outputs)[:, None]
    threshold = draws(key, counters) * total
    running, mask = np.zeros(peak.shape), np.full(peak.shape, -1, np.int64)
    for cells, real in windows.taps():
        running += np.where(real, values[cells] / peak, 0)
        wins = real & (mask < 0) & ((running > threshold) | (peak == 0))
        mask = np.where(wins, cells[:, None], mask)
    y = np.take_along_axis(windows.columns(x), mask, axis=0)
    return windows.restored(y, windows.output_shape), windows.restored(mask, windows.output_shape)


@quiet
def stochastic_expectation(x, window):
    windows = Windows(x.shape, window)
    values = windows.columns(x).astype(np.float64)
    scales = _scales(windows, values)
    total, squares = (_power_sums(windows, values, scales, p) for p in (1, 2))
    y = np.where(total == 0, 0, scales * (squares / total))
    return windows.restored(y, windows.output_shape)


def _writers(windows, mask):
    """For each cell, the last output that names it, or -1."""
    writers = np.full((windows.cells, windows.planes), -1)
    for output, named in enumerate(windows.columns(mask).astype(np.int64)):
        planes = np.flatnonzero(named >= 0)
        writers[named[planes], planes] = output
    return writers


def max_unpool(y, mask, input_shape, window):
    windows = Windows(input_shape, window)
    writers = _writers(windows, mask)
    x = np.take_along_axis(windows.columns(y), writers, axis=0)
    x[writers < 0] = 0
    return windows.restored(x, input_shape)


def max_unpool_backward(dx, mask, window):
    windows = Windows(dx.shape, window)
    writers = _writers(windows, mask)
    cell, plane = np.nonzero(writers >= 0)
    dy = np.zeros((windows.outputs, windows.planes), dx.dtype)
    dy[writers[cell, plane], plane] = windows.columns(dx)[cell, plane]
    return windows.restored(dy, windows.output_shape)


@quiet
def eltwise(op, arrays, coeffs=None):
    """The values, and the mask or None."""
    if op == "max":
        best, mask = arrays[0], np.zeros(arrays[0].shape, np.int64)
        for number, array in enumerate(arrays):
            wins = _beats(_widened(array), _widened(best))
            best, mask = np.where(wins, array, best), np.where(wins, number, mask)
        return best, mask
    values = [array.astype(np.float64) for array in arrays]
    if op == "prod":
        return np.asarray(math.prod(values)), None
    terms = zip(coeffs or [1] * len(values), values, strict=True)
    return compensated_sum(coeff * value for coeff, value in terms), None


@quiet
def eltwise_backward(op, dy, arrays, coeffs=None):
    if op == "max":
        mask = eltwise(op, arrays)[1]
        return [np.where(mask == number, _widened(dy), 0) for number in range(len(arrays))]
    if op == "prod":
        return [eltwise(op, [dy, *arrays[:n], *arrays[n + 1 :]])[0] for n in range(len(arrays))]
    return [np.asarray(coeff * _widened(dy)) for coeff in coeffs or [1] * len(arrays)]
