"""released_pool.cu is the first release's examples/embed/pool.cu. Never edit it."""

import shlex
import shutil

import pytest
from embed.toolchain import HERE, config, run

SOURCE = HERE / "host_cuda/released_pool.cu"


def options():
    return ["-std=c++17", f"-I{config('--cuda-dir')}", *shlex.split(config("--cflags"))]


def test_it_is_right_as_host_code(tmp_path):
    includes = [f"-I{HERE / folder}" for folder in ("host_cuda", "../cuda/emulator/include")]
    libraries = shlex.split(config("--libs"))
    run("c++", *options(), *includes, "-x", "c++", SOURCE, *libraries, cwd=tmp_path)
    assert run(tmp_path / "a.out").stdout == "ok: 1710 outputs equal the CPU's\n"


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="nvcc is not on PATH")
def test_it_compiles_with_nvcc(tmp_path):
    run("nvcc", *options(), "--ptx", SOURCE, cwd=tmp_path)
    assert "max_pool" in (tmp_path / "released_pool.ptx").read_text()
