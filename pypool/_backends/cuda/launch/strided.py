"""Copy and compare device arrays with any strides."""

from __future__ import annotations

import math
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from ...._spec.dtypes import DType
from ...._spec.plan import Shape
from ...cpu import CPU
from ..runtime.launcher import Launcher
from ..runtime.source import Source, bits_dtype, cell_type, source
from .arguments import divisors, integers


class Strided(Protocol):
    address: int
    shape: Shape
    strides: Shape
    dtype: DType


def copy_strided(launcher: Launcher, target: Strided, origin: Strided) -> None:
    """The arrays have one shape and type, and are not empty. The launcher must be entered."""
    kernel, members = _copying(target.shape, target.strides, origin.strides, target.dtype)
    job = integers(target.address, origin.address) + members
    launcher.launch(kernel, math.prod(target.shape), job)


@lru_cache(maxsize=256)
def _copying(
    shape: Shape, target_strides: Shape, source_strides: Shape, dtype: DType
) -> tuple[Source, bytes]:
    axes: list[tuple[int, int, int]] = []
    given = zip(shape, target_strides, source_strides, strict=True)
    for length, to, origin in sorted(given, key=lambda axis: abs(axis[1])):
        if axes and (to, origin) == (axes[-1][0] * axes[-1][1], axes[-1][0] * axes[-1][2]):
            axes[-1] = (axes[-1][0] * length, *axes[-1][1:])
        elif length > 1:
            axes.append((length, to, origin))
    axes = axes or [(1, 0, 0)]
    members = integers(math.prod(shape))
    for length, to, origin in axes:
        members += divisors(64, length) + integers(to // dtype.itemsize, origin // dtype.itemsize)
    types, constants = {"Target": cell_type(bits_dtype(dtype))}, {"rank": len(axes)}
    return source(["ops/copy.cu"], "copy", "CopyJob<Spec::rank>", types, constants), members


def may_overlap(first: Strided, second: Strided) -> bool:
    if 0 in first.shape or 0 in second.shape:
        return False
    first_low, first_high = _reach(first.shape, first.strides, first.dtype.itemsize)
    second_low, second_high = _reach(second.shape, second.strides, second.dtype.itemsize)
    if not first_low - second_high < second.address - first.address < first_high - second_low:
        return False
    return CPU.overlaps(outline(first), outline(second))


@lru_cache(maxsize=1024)
def _reach(shape: Shape, strides: Shape, itemsize: int) -> tuple[int, int]:
    """The first byte and one past the last, counted from an array's address."""
    spans = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    return sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans) + itemsize


def outline(array: Strided) -> Any:
    """A NumPy array at the device's addresses, which keeps `array` alive. Never read it."""
    if 0 in array.shape:  # its address is null, which NumPy refuses before version 2.4
        return np.empty(array.shape, bits_dtype(array.dtype))
    interface = {
        "shape": array.shape,
        "strides": array.strides,
        "typestr": bits_dtype(array.dtype).str,
        "data": (array.address, False),
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, array=array))
