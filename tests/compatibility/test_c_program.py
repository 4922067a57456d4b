"""A program that was compiled against the first release's header runs on today's library."""

import shlex
import shutil

import pytest
from compatibility.record import RELEASED
from embed import toolchain


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_each_operation_through_the_released_header(tmp_path):
    program, source = tmp_path / "program", RELEASED.parent / "program.c"
    libraries = shlex.split(toolchain.config("--libs"))
    toolchain.run("cc", *toolchain.STRICT, f"-I{RELEASED}", source, *libraries, "-o", program)
    toolchain.run(program)
