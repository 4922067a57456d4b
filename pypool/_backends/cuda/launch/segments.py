"""Launch the pooling of segments of rows, and its gradient (cuda/ops/segments.cu)."""

from __future__ import annotations

import math
import struct
from functools import cache
from typing import NamedTuple

from ...._spec.dtypes import DType
from ..runtime.launcher import Launcher
from ..runtime.source import (
    ALIGNMENT,
    BLOCK,
    WARP,
    Source,
    cell_type,
    cells_per_access,
    power_of_two,
    source,
)
from .arguments import divisors, integers

_STEPS = 8  # the stores of one thread of the gradient
_BUSY_THREADS = 2**17  # about as many as keep a large card's memory busy
_FEWEST_ROWS = 16  # for a thread, since combining the parts of a segment has a cost too
_NARROWEST_STRIPE = 32  # bytes, the least that the card reads at once


class Segments(NamedTuple):
    """A pooling of the rows of a matrix. No number is 0."""

    reduce: str  # "mean", "sum", "max" or "min"
    dtype: DType
    rows: int
    columns: int
    segments: int


class Addresses(NamedTuple):
    """Where the dense arrays of a launch lie on the card."""

    source: int  # x, or dy for a gradient
    target: int  # y, or dx for a gradient
    mask: int  # the row that each maximum or minimum came from, as int32; 0 for a mean or a sum
    offsets: int  # of int64


@cache
def segment_kernel(reduce: str, dtype: DType, lanes: int, backward: bool) -> Source:
    mask = "int32" if reduce in ("max", "min") else "None"
    types = {"Index": "int32", "Source": cell_type(dtype), "Target": cell_type(dtype), "Mask": mask}
    # `large` makes sums add in float64. A gradient follows the mask, so min shares that of max.
    constants = {"lanes": lanes, "steps": _STEPS, "large": True, "omit_nan": False}
    constants["minimum"] = reduce == "min" and not backward
    name = "segment_gradient" if backward else "pool_segments"
    return source(["ops/segments.cu"], name, "SegmentJob", types, constants)


def launch_pooling(launcher: Launcher, job: Segments, addresses: Addresses, longest: int) -> None:
    """Launch the forward pass. The `longest` segment decides only how threads share the work.

    A thread loads `lanes` adjacent cells at once, which are a pack. A segment's rows are dealt out
    to `parts` threads, and its packs are cut into `stripes`, each `stripe` packs wide. A block has
    parts * stripe threads for each of its segments, so more parts leave a narrower stripe.
    """
    lanes = _lanes(job, addresses)
    packs = job.columns // lanes
    rows_each = max(job.rows * packs // _BUSY_THREADS, _FEWEST_ROWS)
    # With more parts than an average segment has rows, most threads would have nothing to do.
    wanted = min(-(-longest // rows_each), job.rows // job.segments)
    narrowest = power_of_two(min(packs, _NARROWEST_STRIPE // (lanes * job.dtype.itemsize)))
    parts = min(power_of_two(wanted), BLOCK // narrowest)
    stripe = min(power_of_two(packs), WARP, BLOCK // parts)
    stripes = -(-packs // stripe)
    blocks = -(-job.segments * parts * stripe // BLOCK) * stripes
    _launch(launcher, job, addresses, lanes, False, blocks * BLOCK, (parts, stripe, stripes))


def launch_gradient(launcher: Launcher, job: Segments, addresses: Addresses) -> None:
    lanes = _lanes(job, addresses)
    warps = -(-job.rows * job.columns // (lanes * WARP * _STEPS))
    _launch(launcher, job, addresses, lanes, True, warps * WARP, (1, 1, 1))


def _lanes(job: Segments, addresses: Addresses) -> int:
    aligned = (addresses.source | addresses.target | addresses.mask) % ALIGNMENT == 0
    return math.gcd(job.columns, cells_per_access(aligned, job.dtype))


def _launch(
    launcher: Launcher,
    job: Segments,
    addresses: Addresses,
    lanes: int,
    backward: bool,
    items: int,
    sharing: tuple[int, int, int],
) -> None:
    members = [
        struct.pack("=4Q", *addresses),
        integers(job.rows, job.segments, job.reduce == "mean", items),
        divisors(64, job.columns // lanes, *sharing),
    ]
    kernel = segment_kernel(job.reduce, job.dtype, lanes, backward)
    with launcher:
        launcher.launch(kernel, items, b"".join(members))
