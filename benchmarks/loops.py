"""What each loop and each optional variant of the CPU kernels gains.

    python benchmarks/loops.py [PATTERN]

It times a few typical jobs with a loop or a variant and without it. A gain is the time without over
the time with. PATTERN picks loops and variants by their names, and "missing" picks the table that
compares the two ways to pass over missing cells. A run without a pattern rewrites docs/loops.md.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  # it teaches NumPy the name "bfloat16"
import numpy as np
from harness.environment import describe
from harness.results import TABLE_BLOCK, grid
from harness.timing import Call, CallInContext, Effort, race
from numpy.typing import NDArray

import pypool
from pypool import _core
from pypool._backends.base import present
from pypool._execute.explanation import DryRun
from pypool._execute.pooling import pool, transfer
from pypool._spec import windows
from pypool._spec.options import extremum_options
from pypool._spec.planning import STORED

VARIANTS_TABLE = Path(__file__).parents[1] / "pyx/core/choice/variants.h"
PAGE = Path(__file__).parents[1] / "docs/loops.md"
EFFORT = Effort(rounds=7, turn=0.003, pause=False)
NODATA = 7
MISSING_CASES = [
    ("max", "float32"),
    *product(("avg", "std"), ("float32", "float64")),
    *product(("avg",), ("uint8", "int16")),
]


class Job(NamedTuple):
    """A call of `pypool.NAME_pool` on the last axes of `shape`, or the gradient of one."""

    name: str
    shape: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: int
    dtype: str = "float32"
    padding: int = 0
    channels: int = 1  # a further axis, which comes last
    gradient: bool = False
    options: tuple[tuple[str, object], ...] = ()
    listed: bool = False  # the windows of its one axis are given as Ranges

    def __str__(self) -> str:
        shape = self.shape if self.channels == 1 else (*self.shape, self.channels)
        name = f"{self.name} gradient" if self.gradient else self.name
        window = f"{'x'.join(map(str, self.kernel))}/{self.stride}"
        return f"{name} {window}, {'x'.join(map(str, shape))} {self.dtype}"

    def array(self) -> NDArray[Any]:
        """Random cells, with 11 classes for a mode. If any may be missing, one in twenty is."""
        rng, shape, options = np.random.default_rng(0), (*self.shape, self.channels), self.options
        x = (rng.random(shape, np.float32) * (11 if self.name == "mode" else 250)).astype(
            self.dtype
        )
        if ("nodata", NODATA) in options:
            x[rng.random(shape) < 0.05] = NODATA
        elif ("nan_policy", "omit") in options:
            x[rng.random(shape) < 0.05] = np.nan
        return x

    def bind(self) -> Callable[..., Any]:
        """The call with its arrays. It takes `device`, with which it can be explained instead."""
        x, axes = self.array(), tuple(range(len(self.shape) - len(self.kernel), len(self.shape)))
        window = (self.kernel, self.stride, self.padding)
        function = getattr(pypool, f"{self.name}_pool")
        if self.listed:
            starts = np.arange(0, self.shape[0] - self.kernel[0], self.stride)
            return partial(
                function,
                x,
                pypool.Ranges(starts, starts + self.kernel[0]),
                axes=0,
                **dict(self.options),
            )
        forward = partial(function, x, *window, axes=axes, **dict(self.options))
        if not self.gradient:
            return forward
        if self.name == "avg":
            return partial(pypool.avg_pool_backward, forward(), x.shape, *window, axes=axes)
        # This is what a layer does. Only a layer's stored mask holds tap numbers.
        planner = windows.sliding(*window, 1, False, axes)
        dy, mask, call = pool(
            x, planner, extremum_options(False, "propagate", None, 1, None), mode=STORED
        )
        return partial(transfer, "dy", dy, call.plan, present(call.gradient), mask=mask)


IMAGE, SMALL_IMAGE = (512, 512), (256, 256)
FIRST_TIE = (("ties", "first"),)  # which class_counts cannot do
# The other loops are the only ones for their operations.
LOOP_JOBS = {
    "running_sums": [
        Job("avg", IMAGE, (15, 15), 1, "uint8", channels=3),
        Job("avg", IMAGE, (3, 3), 1, "int8"),
        Job("avg", IMAGE, (8, 8), 8, "uint16"),
        Job("std", IMAGE, (7, 7), 1, "uint16"),
    ],
    "permuted": [
        Job("max", (1024, 26, 26), (2, 2), 1),
        Job("max", (1024, 20, 20), (5, 5), 1, padding=2),
        Job("max", (2048, 13, 13), (3, 3), 2),
        Job("max", (16, 80, 401), (3, 3), 3),
        Job("avg", (512, 35, 35), (3, 3), 1, padding=1, gradient=True),
    ],
    "across_planes": [
        Job("avg", (2048, 7, 7), (7, 7), 1),
        Job("avg", (1024, 17, 17), (5, 5), 3),
        Job("avg", (1024, 17, 17), (5, 5), 3, gradient=True),
    ],
    "broadcast": [
        Job("avg", (4096, 7, 7), (7, 7), 1, gradient=True),
        Job("avg", (64, 56, 56), (56, 56), 1, gradient=True),
        Job("avg", (8, 7, 7), (7, 7), 1, channels=512, gradient=True),
    ],
    "disjoint": [
        Job("max", (64, 56, 56), (2, 2), 2, gradient=True),
        Job("avg", (64, 56, 56), (2, 2), 2, gradient=True),
        Job("avg", (56, 56), (2, 2), 2, channels=64, gradient=True),
    ],
    "rolling": [
        Job("max", (1_000_000,), (1000,), 1),
        Job("avg", (1_000_000,), (100_000,), 1, "float64"),
        Job("max", (50_000,), (5000,), 1, channels=16),
    ],
    "van_herk": [
        Job("max", IMAGE, (31, 31), 1),
        Job("std", IMAGE, (9, 9), 1),
        Job("max", (48, 48, 48), (7, 7, 7), 1),
    ],
    "split_window": [
        Job("avg", (1024, 1024), (1024, 1024), 1),
        Job("max", (1024, 1024), (1024, 1024), 1, "uint8"),
        Job("avg", (1024, 1024), (1024, 1024), 1, "int32"),
        Job("avg", IMAGE, IMAGE, 1, channels=3),
    ],
    "long_window": [
        Job("avg", (128, 56, 56), (56, 56), 1),
        Job("max", (1024, 1024), (16, 16), 16),
        Job("avg", (4, 28, 28), (28, 28), 1, channels=256),
    ],
    "separable": [
        Job("max", (64, 56, 56), (3, 3), 1, padding=1),
        Job("max", (16, 112, 112), (3, 3), 2, padding=1),
        Job("avg", IMAGE, (9, 9), 1),
    ],
    "direct": [
        Job("max", (64, 56, 56), (2, 2), 2),
        Job("max", (56, 56), (3, 3), 2, channels=64),
    ],
    "gather": [
        Job("avg", (64, 56, 56), (3, 3), 1, padding=1, gradient=True),
        Job("avg", (56, 56), (3, 3), 2, channels=64, gradient=True),
    ],
    "mask_gather": [
        Job("max", (16, 112, 112), (3, 3), 2, padding=1, gradient=True),
        Job("max", (1024, 14, 14), (3, 3), 1, padding=1, gradient=True),
        Job("max", (4, 56, 56), (3, 3), 2, channels=64, gradient=True),
    ],
    "columns": [
        Job("median", IMAGE, (3, 3), 1, "uint8"),
        Job("median", IMAGE, (3, 3), 1),
        Job("median", IMAGE, (5, 5), 1),
    ],
    "network": [Job("median", IMAGE, (2, 2), 2), Job("median", SMALL_IMAGE, (7, 7), 1)],
    "class_counts": [
        Job("mode", SMALL_IMAGE, (15, 15), 1, "uint8"),
        Job("mode", IMAGE, (16, 16), 16, "uint8"),
    ],
    "pairs": [Job("mode", IMAGE, (2, 2), 2, "uint8"), Job("mode", SMALL_IMAGE, (3, 3), 1, "int32")],
    "pivots": [
        Job("median", SMALL_IMAGE, (15, 15), 1),
        Job("median", IMAGE, (101, 101), 1, "uint16"),
    ],
    "sorted_plane": [
        Job("median", (40, 40, 40), (7, 7, 7), 1),
        Job("median", (20_000,), (1001,), 1),
        Job("mode", (128, 128), (21, 21), 1, "int32", options=FIRST_TIE),
    ],
    "histogram": [
        Job("median", SMALL_IMAGE, (17, 17), 1, "uint8"),
        Job("median", SMALL_IMAGE, (51, 51), 1, "uint8"),
    ],
    "selection": [Job("median", IMAGE, (32, 32), 32), Job("median", IMAGE, (32, 32), 16)],
    "tally": [Job("mode", IMAGE, (16, 16), 8, "int32", options=FIRST_TIE)],
}


class Variant(NamedTuple):
    """An optional row of variants.h."""

    row: int
    unit: str
    cell: str
    lane: str
    masking: bool
    omitting: bool

    def __str__(self) -> str:
        flags = (", masking" if self.masking else "") + (", omitting" if self.omitting else "")
        return f"`{self.unit}`, {self.cell} in {self.lane}{flags}"


def optional_variants() -> Iterator[Variant]:
    rows = re.findall(r"^VARIANT\((.*)\)", VARIANTS_TABLE.read_text(), re.MULTILINE)
    for number, row in enumerate(rows):
        unit, cell, lane, masking, omitting, _, _, optional, _ = re.split(", +", row.lower())
        if optional == "1":
            yield Variant(number, unit, cell, lane, masking == "1", omitting == "1")


def jobs_for(variant: Variant) -> list[Job]:
    """Jobs that the variant takes."""
    name = {"extremum": "max", "variance": "std"}.get(variant.unit.partition("_")[0], "avg")
    options: dict[str, object] = {}
    if variant.masking:
        options["return_mask"] = True
    if variant.omitting and "float" in variant.cell:
        options["nan_policy"] = "omit"
    elif variant.omitting:
        options["nodata"] = NODATA
    geometries: list[tuple[tuple[int, ...], tuple[int, ...], int]]
    geometries = [(IMAGE, (2, 2), 2), (IMAGE, (3, 3), 1), (IMAGE, (15, 15), 1)]
    if variant.unit.endswith("_planes"):
        geometries = [((1024, 17, 17), (5, 5), 3), ((1024, 13, 13), (5, 5), 1)]
    elif variant.unit.endswith("_running"):
        geometries = [(IMAGE, (7, 7), 1), (IMAGE, (31, 31), 1)]
    elif variant[1:4] == ("average", "float32", "float64"):  # for sums too long for float32
        geometries = [(IMAGE, (31, 31), 1), (IMAGE, (64, 64), 64), ((300_000,), (1000,), 1)]
    elif variant.unit.endswith("_ranges"):
        geometries = [((300_000,), (60,), 60), ((300_000,), (100,), 1)]
    any_type = "int32" if variant.unit == "average_running" else "uint16"
    dtype = {"int8": "uint8", "any": any_type}.get(variant.cell, variant.cell)
    listed, pairs = variant.unit.endswith("_ranges"), tuple(options.items())
    return [Job(name, *geometry, dtype, options=pairs, listed=listed) for geometry in geometries]


def enable_everything() -> None:
    _core.disable_loops([])
    _core.disable_variant(None)


@contextmanager
def without(disable: Callable[[], None]) -> Iterator[None]:
    disable()
    try:
        yield
    finally:
        enable_everything()


def ratio_of(slower: Call, quicker: Call) -> float:
    times = race({"slower": slower, "quicker": quicker}, EFFORT)
    return times["slower"] / times["quicker"]


def gain_of(call: Call, disable: Callable[[], None]) -> float:
    return ratio_of(CallInContext(call, partial(without, disable)), call)


def loop_line(loop: str, job: Job) -> list[str]:
    """Only split_window is timed on all threads, because sharing the work is its purpose."""
    call, disable = job.bind(), partial(_core.disable_loops, [loop])
    pypool.set_num_threads(None if loop == "split_window" else 1)
    if (chosen := call(device=DryRun(None)).loop) != loop:
        return [f"`{loop}`", str(job), f"`{chosen}` takes the job on this processor", ""]
    with without(disable):
        substitute = call(device=DryRun(None)).loop
    if substitute == loop:
        return [f"`{loop}`", str(job), "no other loop can", ""]
    return [f"`{loop}`", str(job), f"`{substitute}`", f"{gain_of(call, disable):.2f}"]


def variant_line(variant: Variant) -> list[str]:
    disable = partial(_core.disable_variant, variant.row)
    gains = {job: gain_of(job.bind(), disable) for job in jobs_for(variant)}
    best = max(gains, key=gains.__getitem__)
    return [str(variant), f"{min(gains.values()):.2f}", f"{gains[best]:.2f}", str(best)]


def missing_cells_line(name: str, dtype: str) -> list[str]:
    """Compare finding missing cells in the lanes with the stage, which gets them as `where`."""
    option = ("nan_policy", "omit") if "float" in dtype else ("nodata", NODATA)
    line = [f"{name}, {dtype}"]
    for kernel, stride in ((2, 2), (3, 1), (15, 1)):
        job = Job(name, IMAGE, (kernel, kernel), stride, dtype, options=(option,))
        x = job.array()
        present = ~np.isnan(x) if "float" in dtype else x != NODATA
        function = getattr(pypool, f"{name}_pool")
        in_stage = partial(function, x, kernel, stride, axes=(0, 1), where=present)
        line.append(f"{ratio_of(in_stage, job.bind()):.2f}")
    return line


def measure(pattern: re.Pattern[str]) -> dict[str, str]:
    """Markdown tables, by their names in docs/loops.md."""
    chosen = filter(pattern.search, LOOP_JOBS)
    loops = [loop_line(loop, job) for loop in chosen for job in LOOP_JOBS[loop]]
    pypool.set_num_threads(1)
    variants = [variant_line(each) for each in optional_variants() if pattern.search(str(each))]
    missing = [missing_cells_line(*case) for case in MISSING_CASES if pattern.search("missing")]
    return {
        "processor": "Measured on {processor}, with {instruction set}.".format_map(describe()),
        "loops": grid(["loop", "job", "without it", "gain"], loops, [3]),
        "variants": grid(["variant", "least", "most", "job with the most"], variants, [1, 2]),
        "missing": grid(["job", "2x2/2", "3x3/1", "15x15/1"], missing, [1, 2, 3]),
    }


def main() -> None:
    tables = measure(re.compile(sys.argv[1] if len(sys.argv) > 1 else ""))
    print("\n\n".join(tables.values()))
    if len(sys.argv) == 1:
        page = PAGE.read_text(encoding="utf-8")
        page = TABLE_BLOCK.sub(lambda block: f"{block[1]}{tables[block[2]]}\n{block[3]}", page)
        PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
