"""Copy and compare device arrays with any strides."""

from __future__ import annotations

import math
from functools import lru_cache
from types import SimpleNamespace
from typing import NamedTuple, Protocol

import numpy as np

from ...._spec.dtypes import DType, HostArray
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


class _Axis(NamedTuple):
    """An axis of a copy. The strides are in bytes."""

    length: int
    target_stride: int
    source_stride: int


class _Copy(NamedTuple):
    kernel: Source
    members: bytes  # those of CopyJob that follow the two addresses


class _Span(NamedTuple):
    """The first byte of an array and one past its last, counted from the array's address."""

    first: int
    end: int


def copy_strided(launcher: Launcher, target: Strided, origin: Strided) -> None:
    """Launch a copy from `origin` to `target`, which have one shape and type and are not empty.

    The launcher must be entered.
    """
    copy = _copying(target.shape, target.strides, origin.strides, target.dtype)
    argument = integers(target.address, origin.address) + copy.members
    launcher.launch(copy.kernel, math.prod(target.shape), argument)


@lru_cache(maxsize=256)
def _copying(shape: Shape, target_strides: Shape, source_strides: Shape, dtype: DType) -> _Copy:
    """Plan a copy. Its axes are in the target's memory order, and are merged where they can be."""
    axes: list[_Axis] = []
    given = map(_Axis, shape, target_strides, source_strides)
    for axis in sorted(given, key=lambda axis: abs(axis.target_stride)):
        if axes and _continues(axes[-1], axis):
            axes[-1] = axes[-1]._replace(length=axes[-1].length * axis.length)
        elif axis.length > 1:
            axes.append(axis)
    axes = axes or [_Axis(1, 0, 0)]
    members, size = integers(math.prod(shape)), dtype.itemsize
    for axis in axes:
        members += divisors(64, axis.length)
        members += integers(axis.target_stride // size, axis.source_stride // size)
    types, constants = {"Target": cell_type(bits_dtype(dtype))}, {"rank": len(axes)}
    return _Copy(source(["ops/copy.cu"], "copy", "CopyJob<Spec::rank>", types, constants), members)


def _continues(inner: _Axis, outer: _Axis) -> bool:
    """Whether one step along `outer` is the whole length of `inner`, in both arrays."""
    return (
        outer.target_stride == inner.length * inner.target_stride
        and outer.source_stride == inner.length * inner.source_stride
    )


def may_overlap(first: Strided, second: Strided) -> bool:
    """Whether two arrays may share memory. It reads neither of them."""
    if 0 in first.shape or 0 in second.shape:
        return False
    one = _span(first.shape, first.strides, first.dtype.itemsize)
    other = _span(second.shape, second.strides, second.dtype.itemsize)
    if not one.first - other.end < second.address - first.address < one.end - other.first:
        return False
    return CPU.overlaps(outline(first), outline(second))


@lru_cache(maxsize=1024)
def _span(shape: Shape, strides: Shape, itemsize: int) -> _Span:
    ends = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    return _Span(sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends) + itemsize)


def outline(array: Strided) -> HostArray:
    """Make a NumPy array at the device's addresses, which keeps `array` alive. Never read it."""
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
