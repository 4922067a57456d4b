"""The kernels' units: each operation once per variant and instruction set, and their tables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

PYX = Path("pyx")
# The extension links these too, so that Python can call the planner.
PLANNER_UNITS = (
    *("core/geometry", "core/windows"),
    *("core/planner/axes", "core/planner/jobs", "core/planner/taps"),
    *("core/planner/bounds", "core/planner/bins"),
)
SHARED_UNITS = (
    *PLANNER_UNITS,
    *("core/tiles", "core/choice/dispatch", "core/choice/selection", "core/scheduler"),
    *("stages/cuts", "loops/order/sorting"),
)
# Units that learn their types at run time, and so are built once for each instruction set.
STAGES = (
    *("stages/masks", "stages/blocks", "stages/missing/forward", "stages/missing/backward"),
    *("stages/cell_weights", "stages/pyramid/pyramid", "loops/weighted/weighted"),
    "loops/ranges/spreading",
)
STAGE_HELPERS = (
    *("boxes", "convert", "store"),
    *("missing/marking", "missing/loading", "missing/quantiles", "missing/results"),
    "missing/weighing",
)
# These are built with -O1. The other stages get -O3, since the compiler must vectorise their loops.
SCALAR_STAGES = ("stages/missing/forward", "stages/missing/loading", "stages/pyramid/pyramid")
VECTORISED = ("core/planner/bounds",)  # the plain units that get -O3
WIDE_ON_AVX2 = os.environ.get("PYPOOL_WIDE_ON_AVX2") == "1"
TABLE_FLAGS = ["-DPP_WIDE_ON_AVX2"] if WIDE_ON_AVX2 else []


class Unit(NamedTuple):
    """One compilation of a .pyx file without Python."""

    source: str
    name: str
    flags: list[str]


class InstructionSet(NamedTuple):
    """A row of simd/instruction_sets.h, which explains the columns."""

    name: str
    vector_bytes: int
    tuned: bool
    wide: bool
    flags: list[str]


class Variant(NamedTuple):
    """A row of core/choice/variants.h, which explains the columns."""

    source: str
    cell: str
    lane: str
    masking: bool
    omitting: bool
    compensated: bool
    unrolled: bool
    optional: bool
    wide: bool


def rows_of(table: str, macro: str) -> list[list[str]]:
    """The arguments of each line of a C table that calls the macro."""
    rows = re.findall(rf"^{macro}\((.*)\)", table, re.MULTILINE)
    return [re.split(", +", row) for row in rows]


VARIANTS = [
    Variant(source, cell, lane, *(flag == "1" for flag in flags))
    for source, cell, lane, *flags in rows_of(
        (PYX / "core/choice/variants.h").read_text(), "VARIANT"
    )
]


def instruction_sets(table: str) -> list[InstructionSet]:
    """The rows of simd/instruction_sets.h that the target's preprocessor left."""
    return [
        InstructionSet(name, int(size), tuned == "1", wide == "1", flags.strip('"').split())
        for name, size, tuned, wide, flags, _ in rows_of(table, "INSTRUCTION_SET")
    ]


def isa_unit(isa: InstructionSet, source: str, suffix: str, flags: list[str]) -> Unit:
    """A unit for one instruction set, whose entry point is named after it and the suffix."""
    name = f"{Path(source).name}{suffix}_{isa.name}"
    defines = [f"-Dpp_variant=pp_{name}", f"-DPP_ISA={isa.name}"]
    header = "portable" if isa.wide and WIDE_ON_AVX2 else isa.name
    defines += [f'-DPP_ISA_HEADER="simd/{header}.h"', f"-DVECTOR_BYTES={isa.vector_bytes}"]
    return Unit(source, name, [*flags, *isa.flags, *defines])


def variant_unit(isa: InstructionSet, variant: Variant) -> Unit | None:
    """The variant's unit for an instruction set, or None if that set does without it."""
    if (variant.optional and not isa.tuned) or (isa.wide and not variant.wide):
        return None
    # Rare types and old processors do not repay much build time.
    is_rare = variant.optional and not variant.unrolled
    flags = [
        "-O2" if isa.tuned and not is_rare else "-O1",
        f"-DPP_CELL=PP_{variant.cell}",
        f"-DPP_LANE=PP_{variant.lane}",
        f"-DPP_MASKING={variant.masking:d}",
        f"-DPP_OMITTING={variant.omitting:d}",
        f"-DPP_COMPENSATED={variant.compensated:d}",
        f"-DPP_UNROLLED={variant.unrolled and isa.tuned:d}",
    ]
    switches = f"{variant.masking:d}{variant.omitting:d}{variant.compensated:d}"
    suffix = f"_{variant.cell}_{variant.lane}_{switches}"
    return isa_unit(isa, f"ops/{variant.source}", suffix, flags)


def stage_unit(isa: InstructionSet, source: str) -> Unit:
    """A stage reads its types at run time, but simd/vector.h needs some type to be defined."""
    level = "-O1" if source in SCALAR_STAGES else "-O3"
    return isa_unit(isa, source, "", [level, "-DPP_CELL=PP_INT8", "-DPP_LANE=PP_INT8"])


def registry(
    sets: list[InstructionSet],
    variants: list[list[Unit | None]],
    stages: dict[str, list[Unit | None]],
) -> str:
    """The C tables that core/choice/dispatch.pyx reads, with an entry per instruction set."""

    def row(units: list[Unit | None]) -> str:
        return "{" + ", ".join(f"pp_{unit.name}" if unit else "0" for unit in units) + "}"

    def flags(values: Iterable[bool]) -> str:
        return "{" + ", ".join("1" if value else "0" for value in values) + "}"

    built = [unit for unit in chain(*variants, *stages.values()) if unit]
    lines = [
        "typedef int (*pp_entry)(const void *job, void *schedule);",
        f"enum {{ PP_VARIANT_COUNT = {len(VARIANTS)} }};",
        *(f"int pp_{unit.name}(const void *, void *);" for unit in built),
        "static const pp_entry pp_variants[][PP_VARIANT_COUNT] = {",
        *(f"{row(units)}," for units in variants),
        "};",
        f"static const int pp_is_optional[] = {flags(row.optional for row in VARIANTS)};",
        f"static const int pp_is_wide[] = {flags(isa.wide for isa in sets)};",
        *(f"static const pp_entry pp_{name}[] = {row(units)};" for name, units in stages.items()),
    ]
    return "\n".join([*lines, ""])


def vector_units(sets: list[InstructionSet], built: list[InstructionSet]) -> tuple[list[Unit], str]:
    """The units of the sets that are built, and their registry."""
    variants: list[list[Unit | None]] = []
    last_whole = [isa for isa in built if not isa.wide][-1]
    for isa in sets:
        best = isa._replace(tuned=isa.tuned or isa == last_whole)
        variants.append([variant_unit(best, row) if isa in built else None for row in VARIANTS])
    stages = {
        Path(source).name: [stage_unit(s, source) if s in built else None for s in sets]
        for source in STAGES
    }
    helpers = [stage_unit(isa, f"stages/{name}") for isa in built for name in STAGE_HELPERS]
    units = [*helpers, *filter(None, chain(*stages.values(), *variants))]
    return units, registry(sets, variants, stages)


def plain_units(sources: Iterable[str], *flags: str) -> list[Unit]:
    """Units that are compiled once, for any processor."""
    return [
        Unit(source, Path(source).name, ["-O3" if source in VECTORISED else "-O2", *flags])
        for source in sources
    ]
