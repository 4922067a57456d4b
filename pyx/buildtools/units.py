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
PLANNER_UNITS = ("core/geometry", "core/windows", "core/planner/axes", "core/planner/jobs")
SHARED_UNITS = (
    *PLANNER_UNITS,
    *("core/tiles", "core/choice/dispatch", "core/scheduler"),
    *("stages/cuts", "loops/order/sorting"),
)
# Units that learn their types at run time, and so are built once for each instruction set.
STAGES = (
    *("core/masks", "stages/blocks", "stages/missing/forward", "stages/missing/backward"),
    *("stages/pyramid/pyramid", "loops/area/area"),
)
STAGE_HELPERS = (
    *("boxes", "convert", "store"),
    *("missing/marking", "missing/loading", "missing/quantiles", "missing/results"),
)
# The others count on the compiler to vectorise their loops.
SCALAR_STAGES = ("stages/missing/forward", "stages/missing/loading", "stages/pyramid/pyramid")
WIDE_ON_AVX2 = os.environ.get("PYPOOL_WIDE_ON_AVX2") == "1"
TABLE_FLAGS = ["-DPP_WIDE_ON_AVX2"] * WIDE_ON_AVX2


class Unit(NamedTuple):
    """One compilation of a .pyx file without Python."""

    source: str
    name: str
    flags: list[str]


class InstructionSet(NamedTuple):
    name: str
    vector_bytes: int
    tuned: bool
    wide: bool
    flags: list[str]


def rows_of(table: str, macro: str) -> list[list[str]]:
    rows = re.findall(rf"^{macro}\((.*)\)", table, re.MULTILINE)
    return [re.split(", +", row) for row in rows]


VARIANTS = rows_of((PYX / "core/choice/variants.h").read_text(), "VARIANT")


def instruction_sets(table: str) -> list[InstructionSet]:
    """The rows of simd/instruction_sets.h that the target's preprocessor left."""
    return [
        InstructionSet(name, int(size), tuned == "1", wide == "1", flags.strip('"').split())
        for name, size, tuned, wide, flags, _ in rows_of(table, "INSTRUCTION_SET")
    ]


def isa_unit(isa: InstructionSet, source: str, suffix: str, flags: list[str]) -> Unit:
    name = f"{Path(source).name}{suffix}_{isa.name}"
    defines = [f"-Dpp_variant=pp_{name}", f"-DPP_ISA={isa.name}"]
    header = "portable" if isa.wide and WIDE_ON_AVX2 else isa.name
    defines += [f'-DPP_ISA_HEADER="simd/{header}.h"', f"-DVECTOR_BYTES={isa.vector_bytes}"]
    return Unit(source, name, [*flags, *isa.flags, *defines])


def variant_unit(isa: InstructionSet, variant: list[str]) -> Unit | None:
    source, cell, lane, masking, omitting, compensated, unrolled, optional, wide = variant
    if (optional == "1" and not isa.tuned) or (isa.wide and wide == "0"):
        return None
    flags = [
        # Rare types and old processors do not repay much build time.
        "-O2" if isa.tuned and (unrolled, optional) != ("0", "1") else "-O1",
        *(f"-DPP_CELL=PP_{cell}", f"-DPP_LANE=PP_{lane}", f"-DPP_MASKING={masking}"),
        *(f"-DPP_OMITTING={omitting}", f"-DPP_COMPENSATED={compensated}"),
        f"-DPP_UNROLLED={unrolled if isa.tuned else 0}",
    ]
    return isa_unit(isa, f"ops/{source}", f"_{cell}_{lane}_{masking}{omitting}{compensated}", flags)


def stage_unit(isa: InstructionSet, source: str) -> Unit:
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

    built = [unit for unit in chain(*variants, *stages.values()) if unit]
    lines = [
        "typedef int (*pp_entry)(const void *job, void *schedule);",
        f"enum {{ PP_VARIANT_COUNT = {len(VARIANTS)} }};",
        *(f"int pp_{unit.name}(const void *, void *);" for unit in built),
        "static const pp_entry pp_variants[][PP_VARIANT_COUNT] = {",
        *(f"{row(units)}," for units in variants),
        "};",
        f"static const int pp_is_wide[] = {{{', '.join(str(+s.wide) for s in sets)}}};",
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
    return [Unit(source, Path(source).name, ["-O2", *flags]) for source in sources]
