"""Write the few lines of C++ that instantiate a kernel from the templates in ``cuda/``.

Only integers, and names fixed in this package, go into the text.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ...._core import TYPE_NAMES
from ...._spec.dtypes import DType

BLOCK, WARP = 256, 32  # threads
ALIGNMENT = 16  # bytes, of the widest load or store

PAIR = np.dtype("V16")  # of doubles, in scratch memory

_MOST_LANES = 8
_CELL_TYPES = {name: name for name in TYPE_NAMES} | {"bool": "bool_", PAIR.name: "Pair"}


class Source(NamedTuple):
    """The name of a kernel, and the C++ text that defines it."""

    name: str
    text: str


def source(
    files: Iterable[str],
    template: str,
    struct: str,
    types: Mapping[str, str],
    constants: Mapping[str, int],
    more_arguments: Iterable[str] = (),
    blocks: int = 1,
) -> Source:
    """Write a kernel that calls ``template<Spec, more_arguments...>(job)``.

    The struct Spec holds the `types` and the `constants`, and `struct` names the argument's type.
    The kernel uses few enough registers that so many `blocks` fit on a multiprocessor.
    """
    name = f"pypool_{template}"
    lines = [
        *(f'#include "{file}"' for file in files),
        "struct Spec {",
        *(f"    using {alias} = {cpp_type};" for alias, cpp_type in types.items()),
        *(f"    static constexpr int {key} = {value:d};" for key, value in constants.items()),
        "};",
        # Without that number, the assembler may spill registers to fit more blocks.
        f'extern "C" __global__ void __launch_bounds__({BLOCK}, {blocks}) '
        f"{name}(const {struct} job) {{",
        f"    {template}<{', '.join(['Spec', *more_arguments])}>(job);",
        "}\n",
    ]
    return Source(name, "\n".join(lines))


def cell_type(dtype: DType | None) -> str:
    """The name of an element type in ``cuda/core/cells.cuh``."""
    return "None" if dtype is None else _CELL_TYPES[dtype.name]


def bits_dtype(dtype: DType) -> DType:
    """The type for cells that are only moved, so that all types of one size share a kernel."""
    return np.dtype(f"u{dtype.itemsize}")


def cells_per_access(aligned: bool, dtype: DType) -> int:
    """The most cells that a thread loads at once."""
    return min(ALIGNMENT // dtype.itemsize, _MOST_LANES) if aligned else 1


def power_of_two(least: int) -> int:
    """The smallest power of two that is not below `least`."""
    return 1 << (max(least, 1) - 1).bit_length()
