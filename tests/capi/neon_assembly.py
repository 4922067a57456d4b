"""The main loops of an aarch64 build are vectorised. Only other_build.sh runs this file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from embed import toolchain

LONGEST_LOOP = 120  # instructions; a longer one may hold unrelated inner loops
# Arithmetic on one float, a lane moved on its own, or a call. Joining halves (.d) is no such move.
SCALAR = re.compile(
    r"^(f(add|div|mul|cmpe?|csel|cvt) [hsd]\d|[su]mov |mov v\d+\.[bhs]\[|bl )", re.M
)

MAXIMUM = [r"fcmgt v\d+\.4s", r"(bsl|bit|bif) v"]
SUM, QUOTIENT = r"fadd v\d+\.4s", r"fdiv v\d+\.4s"
IS_WINNER = r"cmeq v\d+\.4s"
HALVES = [r"fcvtl v\d+\.4s", r"fcvtn v\d+\.4h"]
BFLOATS = [r"shll v\d+\.4s", r"uzp1 v\d+\.8h"]

# A variant, one of its functions, and the instructions that one loop there must have.
MAIN_LOOPS = [
    ("extremum_FLOAT32_FLOAT32_000", "pool_batch", [*MAXIMUM, r"uzp2 v\d+\.4s"]),
    ("extremum_FLOAT32_FLOAT32_100", "pool_batch", [*MAXIMUM, r"uzp2 v\d+\.4s"]),
    ("extremum_FLOAT16_FLOAT32_100", "pool_batch", [*MAXIMUM, *HALVES]),
    ("extremum_BFLOAT16_FLOAT32_100", "pool_batch", [*MAXIMUM, BFLOATS[0]]),
    ("extremum_INT8_INT8_000", "pool_batch", [r"smax v\d+\.16b"]),
    ("average_FLOAT32_FLOAT32_000", "pool_batch", [SUM, QUOTIENT]),
    ("average_FLOAT16_FLOAT32_000", "pool_batch", [SUM, QUOTIENT, *HALVES]),
    ("integer_average_UINT8_UINT16_000", "pool_batch", [r"tbl v", r"add v\d+\.8h"]),
    ("integer_average_UINT8_UINT16_000", "pool_batch", [r"add v\d+\.8h", r"umull2 v"]),
    ("extremum_backward_FLOAT32_FLOAT32_100", "run_disjoint", [IS_WINNER, r"zip1 v\d+\.4s"]),
    ("extremum_backward_FLOAT16_FLOAT32_100", "run_disjoint", [IS_WINNER, *HALVES]),
    ("extremum_backward_FLOAT32_FLOAT32_100", "run_mask_gather", [IS_WINNER, SUM]),
    ("average_backward_FLOAT32_FLOAT32_000", "run_disjoint", [QUOTIENT]),
    ("average_backward_FLOAT32_FLOAT32_000", "run_gather", [SUM]),
    ("average_backward_FLOAT16_FLOAT32_000", "run_disjoint", [QUOTIENT, *HALVES]),
    ("average_backward_BFLOAT16_FLOAT32_000", "run_disjoint", [QUOTIENT, *BFLOATS]),
]


def instructions_of(variant: str, function: str) -> dict[int, str]:
    """By address. Variants share function names, so this reads the object that was linked."""
    link_map = Path(os.environ["PYPOOL_TEST_LINK_MAP"]).read_text()
    (path,) = re.findall(rf"^LOAD (.*/{variant}_neon-\w+\.o)$", link_map, re.M)
    listing = toolchain.run("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", path).stdout
    (body,) = re.findall(rf"_{function}(?:\.[\w.]+)?>:\n((?:.+\n)+)", listing)
    lines = re.findall(r"^ *(\w+):\t(.*)", body, re.M)
    return {int(address, 16): text.replace("\t", " ") for address, text in lines}


def short_loops(code: dict[int, str]) -> Iterator[str]:
    for end, instruction in code.items():
        branch = re.match(r"(?:b|b\.\w+|[ct]bn?z) (?:.*, )?(\w+) <", instruction)
        if branch and 0 < end - (start := int(branch[1], 16)) < 4 * LONGEST_LOOP:
            yield "\n".join(code[address] for address in range(start, end, 4))


@pytest.mark.parametrize(("variant", "function", "wanted"), MAIN_LOOPS)
def test_a_loop_works_on_whole_vectors(variant: str, function: str, wanted: list[str]) -> None:
    loops = short_loops(instructions_of(variant, function))
    assert any(
        all(re.search(f"^{pattern}", loop, re.M) for pattern in wanted) and not SCALAR.search(loop)
        for loop in loops
    )
