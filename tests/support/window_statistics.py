"""Every statistic with missing cells and edges, from a table of each window's cells.

It pads with numpy.pad, computes in long doubles or Python integers, and shares no code with pypool.
"""

import math
from fractions import Fraction

import numpy as np
import oracle

WINDOW_KEYS = ("kernel", "stride", "padding", "dilation", "ceil_mode", "axes", "output_size")
PICKING = ("lower", "higher", "nearest")


def _as_box(window, rank):
    """The window with a box as its kernel, the box's footprint, and the weights of its taps."""
    kernel = window.get("kernel")
    if isinstance(kernel, np.ndarray):
        return {"stride": 1, **window, "kernel": kernel.shape}, kernel.ravel() != 0, None
    if hasattr(kernel, "values"):
        kernel = (kernel,) * (len(window["axes"]) if "axes" in window else min(rank, 2))
    if not isinstance(kernel, tuple) or not any(hasattr(entry, "values") for entry in kernel):
        return window, None, None
    weights = math.prod(np.ix_(*[_weights_of(entry).astype(np.longdouble) for entry in kernel]))
    box = tuple(len(entry) if hasattr(entry, "values") else entry for entry in kernel)
    return {"stride": 1, **window, "kernel": box}, None, weights.ravel()


def _weights_of(kernel):
    if oracle.is_listed(kernel):
        return np.ones(max((kernel.stops - kernel.starts).max(), 1))
    return np.ones(kernel) if isinstance(kernel, int) else kernel.values


def _padded_window(shape, window):
    """The window over what numpy.pad gives, and for each axis with a mode its widths and mode."""
    plain = {key: window[key] for key in WINDOW_KEYS if key in window}
    if "kernel" not in window:
        return plain, {}
    kernel = window["kernel"]
    rank = min(len(shape), 2) if isinstance(kernel, int) else len(kernel)
    axes = [axis % len(shape) for axis in window.get("axes") or range(-rank, 0)]

    def each(name, default):
        value = window.get(name) or default
        return list(value) if isinstance(value, (tuple, list)) else [value] * len(axes)

    kernels, padding, pads, modes = each("kernel", 1), window.get("padding", 0), [], {}
    numbers = kernels, each("stride", kernels), each("dilation", 1), each("padding", 0)
    for axis, size, stride, dilation, pad, mode in zip(
        axes, *numbers, each("pad_mode", None), strict=True
    ):
        if oracle.is_listed(size):
            pads.append(None)
            continue
        reach = dilation * (size - 1)
        total = max((math.ceil(shape[axis] / stride) - 1) * stride + reach + 1 - shape[axis], 0)
        named = {
            "valid": (0, 0),
            "causal": (reach, 0),
            "same": (total // 2, total - total // 2),
            "same_lower": (total - total // 2, total // 2),
        }
        pad = named[pad] if isinstance(pad, str) else (pad, pad) if isinstance(pad, int) else pad
        pads.append((0, 0) if mode else pad)
        if mode:
            modes[axis] = pad, mode
    ceil_mode = window.get("ceil_mode", False) and not isinstance(padding, str)
    return {**plain, "axes": axes, "padding": pads, "ceil_mode": ceil_mode}, modes


def _pad(array, modes, constant):
    for axis, (widths, mode) in modes.items():
        places = np.arange(array.shape[axis])
        extra = {"constant_values": -1} if mode == "constant" else {}
        places = np.pad(places, widths, mode, **extra)
        array = array.take(places, axis)
        np.moveaxis(array, axis, 0)[places < 0] = constant
    return array


class Table:
    """One row for each tap, one column for each output. Raises ValueError for bad windows."""

    @oracle.quiet
    def __init__(
        self, x, window, nan_policy="propagate", nodata=None, where=True, weights=None, **_
    ):
        window, footprint, tap_weights = _as_box(window, x.ndim)
        plain, modes = _padded_window(x.shape, window)
        cells = _pad(x, modes, window.get("pad_value", 0))
        self.windows = windows = oracle.Windows(cells.shape, plain)
        present = _pad(np.broadcast_to(where, x.shape), modes, True)
        present = present & ~((cells != cells) & (nan_policy == "omit" or nodata != nodata))
        if nodata is not None and nodata == nodata:
            present &= cells != np.array(nodata).astype(x.dtype)
        plane = [n if axis in windows.axes else 1 for axis, n in enumerate(x.shape)]
        indices = np.broadcast_to(np.arange(math.prod(plane)).reshape(plane), x.shape)
        taps, real = map(np.array, zip(*windows.taps(), strict=True))

        def table(array):
            return windows.columns(array)[taps].reshape(len(taps), -1)

        real = np.broadcast_to(real, (*taps.shape, windows.planes)).reshape(len(taps), -1)
        declared = np.repeat(windows.declared_taps(), windows.planes, axis=1)
        if footprint is not None:
            real, declared = real & footprint[:, None], declared & footprint[:, None]
        self.cells, self.present = table(cells), table(present) & real
        self.is_weighted = weights is not None or tap_weights is not None
        self.weights = self.tap_weights = 1 if tap_weights is None else tap_weights[:, None]
        if weights is not None:
            weights = np.broadcast_to(weights, x.shape).astype(float).astype(np.longdouble)
            self.weights = self.weights * table(_pad(weights, modes, 1))
        # A window whose weights have both signs needs all of its cells.
        self.lacks_signed_cell = (real & ~self.present & (self.tap_weights != 0)).any(0)
        self.lacks_signed_cell &= np.any(self.tap_weights < 0)
        self.indices = table(_pad(indices, modes, -1))
        self.positions = table(_pad(np.arange(x.size).reshape(x.shape), modes, -1))
        self.counts = self.present.sum(0)
        self.nans = self.present & (self.cells != self.cells) & (self.weights != 0)
        self.padding = ((declared & ~real) * self.tap_weights).sum(0)
        self.floating = oracle.is_floating(x.dtype)
        self.has_wide_integers = x.dtype.kind in "iu" and x.dtype.itemsize == 8

    def shaped(self, row):
        columns = row.reshape(self.windows.outputs, self.windows.planes)
        return self.windows.restored(columns, self.windows.output_shape)

    def row(self, array):
        return self.windows.columns(array).ravel()

    def numbers(self):
        """Exact, and 0 where they are missing."""
        if self.floating:
            return np.where(self.present, self.cells.astype(float).astype(np.longdouble), 0)
        return np.where(self.present, self.cells, False).astype(object) + 0

    def scaled(self, from_first=False):
        """Floats below 1, and each window's power of two. A longdouble may be a mere float64.

        With `from_first`, integers are first measured from their window's first, which is exact.
        """
        numbers = np.where(self.weights != 0, self.numbers(), 0)
        if from_first:
            numbers = (numbers - self.pick(numbers, self.present.argmax(0))) * self.present
        numbers = numbers.astype(float).astype(np.longdouble)
        _, exponents = np.frexp(abs(np.where(np.isfinite(numbers), numbers, 0)).max(0))
        return np.ldexp(numbers, -exponents), exponents

    def divisors(self, count_include_pad=False, divisor=None, **_):
        if self.is_weighted:
            counts = (self.present * self.weights).sum(0) + self.padding * count_include_pad
        else:
            counts = np.maximum(self.counts + self.padding * count_include_pad, 1)
        return counts if divisor is None else np.full_like(counts, divisor)

    @oracle.quiet
    def winners(self, minimum):
        """The tap of each window's first NaN, or else of its first extreme."""
        keys = self.numbers() * (-1 if minimum else 1)
        best = np.where(self.present & ~self.nans, keys, -math.inf).max(0)
        return np.where(
            self.nans.any(0), self.nans.argmax(0), (self.present & (keys == best)).argmax(0)
        )

    def pick(self, table, taps):
        return np.take_along_axis(table, taps[None], 0)[0]

    @oracle.quiet
    def variance(self, numbers, ddof=0, **_):
        numbers = np.where(self.present, numbers - self.pick(numbers, self.present.argmax(0)), 0)
        deviations = np.where(self.present, numbers - pairwise_sums(numbers) / self.counts, 0)
        return pairwise_sums(deviations**2) / (self.counts - ddof)

    def neighbours(self, q=0.5, method="linear", **_):
        """The cells on either side of a quantile, and its place between them."""
        place = np.maximum(self.counts - 1, 0) * q
        rounding = {"higher": np.ceil, "nearest": np.around}.get(method, np.floor)
        rank = rounding(place).astype(int)
        fraction = {"linear": place - rank, "midpoint": (place > rank) / 2}.get(method, 0 * place)
        cells = self.cells.astype(float) if self.floating else self.cells
        ordered = np.take_along_axis(cells, np.lexsort((cells, ~self.present), axis=0), 0)
        return self.pick(ordered, rank), self.pick(ordered, rank + (fraction > 0)), fraction

    def mode(self, ties="smallest", **_):
        modes = np.zeros(self.counts.shape, self.cells.dtype)
        cells = self.cells.astype(float) if self.floating else self.cells
        for column, (own, present) in enumerate(zip(cells.T, self.present.T, strict=True)):
            counts, most, best = {}, 0, 0
            for cell in own[present].tolist():
                counts[cell] = counts.get(cell, 0) + 1
                if counts[cell] > most or (
                    counts[cell] == most and ties != "first" and cell < best
                ):
                    most, best = counts[cell], cell
            modes[column] = best
        return modes


def pairwise_sums(table):
    """The sums of the columns. NumPy adds in pairs, which is accurate, only along memory."""
    return np.ascontiguousarray(table.T).sum(1)


def next_value(value, dtype):
    if not oracle.is_floating(dtype):
        return value - 1 if value == np.iinfo(dtype).max else value + 1
    value = np.array(value).astype(dtype)
    with np.errstate(over="ignore"):
        above = np.nextafter(value, np.array(np.inf, dtype))
    return above if np.isfinite(above) else np.nextafter(value, np.array(0, dtype))


def rounded(numbers, dtype):
    """Half up, and saturated."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    whole = [math.floor(Fraction(n) + Fraction(1, 2)) for n in numbers]
    return np.array([min(max(n, low), high) for n in whole], dtype)
