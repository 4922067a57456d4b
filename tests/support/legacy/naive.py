"""Caffe's and Paddle's pooling as plain loops. They share nothing with the package."""

import itertools
import math
from fractions import Fraction

import numpy as np


def caffe_sizes(lengths, kernel, stride, pad, round_mode="CEIL", dilation=(1, 1)):
    rounded = math.ceil if round_mode == "CEIL" else math.floor
    sizes = []
    for length, k, s, p, d in zip(lengths, kernel, stride, pad, dilation, strict=True):
        size = rounded(Fraction(length + 2 * p - (k - 1) * d - 1, s)) + 1
        padded = p if max(dilation) > 1 else any(pad)
        sizes.append(size - 1 if padded and (size - 1) * s >= length + p else size)
    return tuple(sizes)


def paddle_sizes(lengths, kernel, stride, pad):
    return tuple(
        math.trunc(Fraction(length - k + 2 * p + s - 1, s)) + 1
        for length, k, s, p in zip(lengths, kernel, stride, pad, strict=True)
    )


def windows(shape, sizes, kernel, stride, pad, dilation=(1, 1)):
    """Each output's index, the indices of its cells in C order, and Caffe's divisor."""
    for n, c, *output in np.ndindex(*shape[:2], *sizes):
        spans, divisor = [], 1
        per_axis = zip(output, shape[2:], kernel, stride, pad, dilation, strict=True)
        for i, length, k, s, p, d in per_axis:
            taps = [i * s - p + tap * d for tap in range(k)]
            spans.append([tap for tap in taps if 0 <= tap < length])
            divisor *= sum(tap < length + p for tap in taps)
        yield (n, c, *output), list(itertools.product([n], [c], *spans)), divisor


def maximum(x, dy, window, every_tie=False):
    """The output, the mask and the gradient. `window` is (kernel, stride, pad[, dilation])."""
    y = np.full(dy.shape, np.finfo(x.dtype).min, x.dtype)
    mask, dx = np.full(dy.shape, -1), np.zeros(x.shape)
    for output, cells, _ in windows(x.shape, dy.shape[2:], *window):
        numbers = [cell for cell in cells if not math.isnan(x[cell])]
        if numbers:
            y[output] = max(x[cell] for cell in numbers)
            winners = [cell for cell in numbers if x[cell] == y[output]]
            mask[output] = winners[0][2] * x.shape[3] + winners[0][3]
            for cell in winners if every_tie else winners[:1]:
                dx[cell] += dy[output]
    return y, mask, dx


def average(x, dy, window, exclude_mode=None):
    """The output and the gradient."""
    y, dx = np.zeros(dy.shape), np.zeros(x.shape)
    for output, cells, padded in windows(x.shape, dy.shape[2:], *window):
        divisor = {None: padded, True: len(cells), False: math.prod(window[0])}[exclude_mode]
        for cell in cells:
            y[output] += float(x[cell]) / divisor
            dx[cell] += float(dy[output]) / divisor
    return y, dx


def eltwise(operation, coeff, inputs, dy):
    """The output, and the gradient of each input."""
    y, gradients = np.zeros(dy.shape), np.zeros((len(inputs), *dy.shape))
    for cell in np.ndindex(dy.shape):
        values = [float(x[cell]) for x in inputs]
        if operation == "SUM":
            slopes = coeff or [1] * len(values)
            y[cell] = sum(slope * value for slope, value in zip(slopes, values, strict=True))
        elif operation == "PROD":
            slopes = [math.prod(values[:i] + values[i + 1 :]) for i in range(len(values))]
            y[cell] = math.prod(values)
        else:
            winner = 0 if values[0] > values[1] else 1
            for i in range(2, len(values)):
                winner = i if values[i] > values[winner] else winner
            slopes = [i == winner for i in range(len(values))]
            y[cell] = values[winner]
        gradients[(slice(None), *cell)] = [slope * dy[cell] for slope in slopes]
    return y, gradients
