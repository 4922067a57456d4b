"""The pooling layers of well-known networks, and the data that the suites feed to them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Layout = Literal["NCHW", "NHWC"]

LAYOUTS: tuple[Layout, ...] = ("NCHW", "NHWC")


class Workload(NamedTuple):
    """A square window over all axes after the second. Averages count their padding.

    With a `size`, the windows are the adaptive ones that give so many outputs.
    """

    name: str
    op: Literal["max", "avg"]
    shape: Shape
    kernel: int
    stride: int
    padding: int
    size: int = 0

    @property
    def rank(self) -> int:
        return len(self.shape) - 2

    @property
    def output_shape(self) -> Shape:
        if self.size:
            return (*self.shape[:2], *[self.size] * self.rank)
        spare = 2 * self.padding - self.kernel
        return (*self.shape[:2], *((n + spare) // self.stride + 1 for n in self.shape[2:]))

    def with_batch(self, batch: int) -> Workload:
        return self._replace(shape=(batch, *self.shape[1:]))


NETWORK_LAYERS = (
    Workload("lenet", "max", (64, 20, 24, 24), 2, 2, 0),
    Workload("alexnet", "max", (32, 96, 55, 55), 3, 2, 0),
    Workload("vgg-1", "max", (8, 64, 224, 224), 2, 2, 0),
    Workload("vgg-5", "max", (32, 512, 14, 14), 2, 2, 0),
    Workload("resnet", "max", (16, 64, 112, 112), 3, 2, 1),
    Workload("resnet-single", "max", (1, 64, 112, 112), 3, 2, 1),
    Workload("googlenet-3a", "max", (32, 192, 28, 28), 3, 1, 1),
    Workload("googlenet-5a", "max", (32, 832, 7, 7), 3, 1, 1),
    Workload("yolo-sppf", "max", (8, 256, 20, 20), 5, 1, 2),
    Workload("yolo-spp", "max", (8, 512, 19, 19), 13, 1, 6),
    Workload("densenet", "avg", (32, 128, 56, 56), 2, 2, 0),
    Workload("inception-v3", "avg", (32, 256, 35, 35), 3, 1, 1),
    Workload("global", "avg", (32, 2048, 7, 7), 7, 1, 0),
)

# Not every dialect can express these, so only the suites of `networks` have them.
FURTHER_LAYERS = (
    Workload("nasnet", "avg", (32, 672, 17, 17), 5, 3, 0),
    Workload("spectrogram", "max", (8, 64, 80, 401), 3, 3, 0),
    Workload("darknet", "max", (8, 256, 26, 26), 2, 1, 0),
    Workload("psp", "avg", (8, 512, 15, 15), 0, 0, 0, size=6),
)
NEIGHBOURS = (
    Workload("max 2/2 at 37", "max", (16, 100, 37, 37), 2, 2, 0),
    Workload("max 3/2 at 27", "max", (32, 256, 27, 27), 3, 2, 0),
    Workload("max 3/2 at 13", "max", (32, 256, 13, 13), 3, 2, 0),
    Workload("max 3/1 at 14", "max", (32, 480, 14, 14), 3, 1, 1),
    Workload("max 9/1 at 19", "max", (8, 512, 19, 19), 9, 1, 4),
    Workload("avg 2/2 at 14", "avg", (32, 512, 14, 14), 2, 2, 0),
    Workload("avg 3/1 at 8", "avg", (32, 1280, 8, 8), 3, 1, 1),
    Workload("avg 3/2 at 42", "avg", (16, 168, 42, 42), 3, 2, 1),
    Workload("avg 5/3 at 14", "avg", (32, 512, 14, 14), 5, 3, 0),
    Workload("avg 8/1 at 8", "avg", (32, 1000, 8, 8), 8, 1, 0),
    Workload("avg 13 to 3", "avg", (8, 512, 13, 13), 0, 0, 0, size=3),
)

TINY = Workload("tiny", "max", (1, 1, 8, 8), 2, 2, 0)


def normal(shape: Shape, layout: Layout = "NCHW", seed: int = 0) -> Array:
    """Standard normal float32 values. The shape is (N, C, ...) whichever way they lie in memory."""
    rng = np.random.default_rng(seed)
    return laid_out(rng.standard_normal(_in_memory(shape, layout), np.float32), layout)


def cells(shape: Shape, dtype: str) -> Array:
    """Values from 0 to 100, which every type holds. They repeat, since drawing them is slow."""
    values = np.random.default_rng(0).uniform(0, 100, 100_003)
    return np.resize(values > 50 if dtype == "bool" else values.astype(dtype), shape)


def empty(shape: Shape, layout: Layout = "NCHW", dtype: DTypeLike = np.float32) -> Array:
    return laid_out(np.empty(_in_memory(shape, layout), dtype), layout)


def ones(shape: Shape, layout: Layout = "NCHW") -> Array:
    """Unlike `empty`, its pages are in memory already."""
    return laid_out(np.ones(_in_memory(shape, layout), np.float32), layout)


def laid_out(in_memory: Array, layout: Layout) -> Array:
    """The (N, C, ...) view of an array whose axes are in the layout's order."""
    return in_memory if layout == "NCHW" else np.moveaxis(in_memory, -1, 1)


def blocked(x: Array) -> Array:
    """A copy of shape (N, C/16, H, W, 16). As in oneDNN, zeros fill the last block of channels."""
    padded = np.pad(x, ((0, 0), (0, -x.shape[1] % 16), (0, 0), (0, 0)))
    return np.moveaxis(padded.reshape(len(x), -1, 16, *x.shape[2:]), 2, -1).copy()


def unblocked(x: Array, channels: int) -> Array:
    return np.moveaxis(x, -1, 2).reshape(len(x), -1, *x.shape[2:4])[:, :channels]


def _in_memory(shape: Shape, layout: Layout) -> Shape:
    return shape if layout == "NCHW" else (shape[0], *shape[2:], shape[1])
