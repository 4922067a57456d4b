"""Launch RoI pooling and RoIAlign (cuda/ops/regions.cu), on arrays with any strides."""

from __future__ import annotations

import math
import struct

from ...._core import ByRole
from ...._spec.dtypes import DType
from ...._spec.regions import Regions
from ...base import Work, present
from ...faults import NO_FAULT
from ..runtime.launcher import FAULT_WORD, Launcher
from ..runtime.source import BLOCK, Source, cell_type, source
from .arguments import divisors, integers
from .strided import Strided
from .tables import uploaded

FORWARD_WORK: Work = {"backend": "cuda", "loop": "pool_regions", "scratch_bytes": 0}


# The channels that one thread takes, by the name of its kernel.
_LANES = {"pool_regions": 8, "align_gradient": 16, "pool_gradient": 1}
_STRIP = 8  # columns


def region_kernel(averages: bool, backward: bool, dtype: DType, mask_dtype: DType | None) -> Source:
    name = _name_of(averages, backward)
    types = {"Cell": cell_type(dtype), "Mask": cell_type(mask_dtype)}
    constants = {"averages": averages, "has_mask": mask_dtype is not None, "lanes": _LANES[name]}
    return source(["ops/regions.cu"], name, "RegionJob", types, constants)


def _name_of(averages: bool, backward: bool) -> str:
    if not backward:
        return "pool_regions"
    return "align_gradient" if averages else "pool_gradient"


def launch_regions(
    launcher: Launcher, regions: Regions, arrays: ByRole[Strided], backward: bool
) -> int:
    """Give NO_FAULT, or the position of a bad mask entry. The host waits for that answer."""
    target, mask, bins = present(arrays.target), arrays.mask, regions.bins
    cells = math.prod(target.shape)
    if not cells:
        return NO_FAULT
    mask_dtype = None if mask is None else mask.dtype
    kernel = region_kernel(bins.averages, backward, target.dtype, mask_dtype)
    name, checks_mask = _name_of(bins.averages, backward), backward and mask is not None
    images, channels, height, width = regions.input_shape
    groups, strips = -(-channels // _LANES[name]), -(-width // _STRIP)
    if not backward:
        items = cells // channels * groups
    else:
        items = images * groups * (strips * _STRIP * height if bins.averages else BLOCK)

    content, offsets = regions.table.content()
    table = uploaded(launcher, content)
    fault = launcher.allocate(FAULT_WORD.size if checks_mask else 0)
    sums = launcher.allocate(cells * max(target.dtype.itemsize, 4) if checks_mask else 0)
    members = [
        *map(_planes, (arrays.source, target, mask)),
        struct.pack("=6Q", *(table.address + at for at in offsets), fault.address, sums.address),
        integers(images, channels, bins.fill_lowest, items),
        divisors(64, height, width, *bins.output_size, groups, strips),
    ]
    with launcher:
        if checks_mask:
            launcher.zero(fault.address, FAULT_WORD.size)
        launcher.launch(kernel, items, b"".join(members))
        return launcher.first_fault(fault.address) if checks_mask else NO_FAULT


def _planes(array: Strided | None) -> bytes:
    if array is None:
        return bytes(5 * 8)
    return struct.pack("=Q4q", array.address, *(n // array.dtype.itemsize for n in array.strides))
