"""Launch RoI pooling and RoIAlign and their gradients, on arrays with any strides."""

from __future__ import annotations

import math
import struct
from functools import cache

from ...._core import ByRole
from ...._spec.dtypes import DType
from ...._spec.regions import Regions
from ...base import Work, present
from ...faults import NO_FAULT
from ..runtime.launcher import FAULT_WORD, Launcher
from ..runtime.source import BLOCK, WARP, Source, cell_type, source
from ..runtime.streams import Memory
from .arguments import divisors, integers
from .strided import Strided
from .tables import refuse_capture, uploaded

FORWARD_WORK: Work = {"backend": "cuda", "loop": "pool_regions", "scratch_bytes": 0}

# The channels that share the work of following the table, by the name of the kernel.
_LANES = {"pool_regions": 8, "align_gradient": WARP, "pool_gradient": 1}


@cache
def region_kernel(averages: bool, backward: bool, dtype: DType, mask_dtype: DType | None) -> Source:
    name, (tile_height, tile_width) = _name_of(averages, backward), _tile_of(dtype)
    types = {"Cell": cell_type(dtype), "Mask": cell_type(mask_dtype)}
    constants = {"averages": averages, "has_mask": mask_dtype is not None, "lanes": _LANES[name]}
    constants |= {"tile_height": tile_height, "tile_width": tile_width}
    file = "ops/region_gradients.cu" if backward else "ops/regions.cu"
    blocks = 2 if name == "align_gradient" else 1  # this limits the registers of its tile
    return source([file], name, "RegionJob", types, constants, blocks=blocks)


def _name_of(averages: bool, backward: bool) -> str:
    if not backward:
        return "pool_regions"
    return "align_gradient" if averages else "pool_gradient"


def _tile_of(dtype: DType) -> tuple[int, int]:
    """The rows and the columns whose sums a thread of RoIAlign's gradient keeps in registers."""
    return (2, 8) if dtype.itemsize == 8 else (4, 8)


def launch_regions(
    launcher: Launcher,
    regions: Regions,
    arrays: ByRole[Strided],
    backward: bool,
    trusts_mask: bool = False,
) -> int:
    """Give NO_FAULT, or the position of a bad mask entry.

    The host waits for that answer, unless it trusts the mask. A bad entry then counts as -1.
    """
    target, mask, bins = present(arrays.target), arrays.mask, regions.bins
    cells = math.prod(target.shape)
    if not cells:
        return NO_FAULT
    mask_dtype = None if mask is None else mask.dtype
    kernel = region_kernel(bins.averages, backward, target.dtype, mask_dtype)
    name, reads_mask = _name_of(bins.averages, backward), backward and mask is not None
    images, channels, height, width = regions.input_shape
    groups, (rows, columns) = -(-channels // _LANES[name]), _tile_of(target.dtype)
    tiles = -(-height // rows), -(-width // columns)
    if not backward:
        items = cells // channels * groups
    else:
        items = images * groups * (math.prod(tiles) * WARP if bins.averages else BLOCK)

    table, offsets = _table_on_card(launcher, regions)
    fault = launcher.allocate(FAULT_WORD.size if reads_mask else 0)
    sums = launcher.allocate(cells * max(target.dtype.itemsize, 4) if reads_mask else 0)
    members = [
        *map(_planes, (arrays.source, target, mask)),
        struct.pack("=6Q", *(table.address + at for at in offsets), fault.address, sums.address),
        integers(images, channels, bins.fill_lowest, items),
        divisors(64, height, width, *bins.output_size, groups, *tiles),
    ]
    with launcher:
        refuse_capture(launcher)
        if reads_mask:
            launcher.zero(fault.address, FAULT_WORD.size)
        launcher.launch(kernel, items, b"".join(members))
        return launcher.first_fault(fault.address) if reads_mask and not trusts_mask else NO_FAULT


def _table_on_card(launcher: Launcher, regions: Regions) -> tuple[Memory, tuple[int, ...]]:
    """Give a copy of the table, and the offsets of its arrays.

    A backward pass on the stream of its forward pass finds the copy that was made then.
    """
    stream, memory, offsets = regions.copies.get("cuda", (None, None, ()))
    if stream is not launcher.stream:
        content, offsets = regions.table.content()
        memory = uploaded(launcher, content)
        regions.copies["cuda"] = launcher.stream, memory, offsets
    return memory, offsets


def _planes(array: Strided | None) -> bytes:
    if array is None:
        return bytes(5 * 8)
    return struct.pack("=Q4q", array.address, *(n // array.dtype.itemsize for n in array.strides))
