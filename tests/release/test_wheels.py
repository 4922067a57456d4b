import itertools
import re
import shlex
import subprocess
import zipfile
from pathlib import Path

import pytest
from documents import ROOT


def test_a_wheel_is_small_and_needs_only_an_old_glibc(installed):
    assert installed.wheel.stat().st_size < 7_000_000
    report = subprocess.check_output(["auditwheel", "show", installed.wheel], text=True)
    assert 'platform tag: "manylinux_2_17_x86_64"' in " ".join(report.split())


def test_the_kernels_are_in_it_once(installed):
    with zipfile.ZipFile(installed.wheel) as archive:
        large = [entry.filename for entry in archive.infolist() if entry.file_size > 1_000_000]
    assert large == ["pypool/lib/libpypool.so"]


def test_the_notice_names_the_version_of_the_bundled_libgomp(installed):
    with zipfile.ZipFile(installed.wheel) as archive:
        (notice,) = (name for name in archive.namelist() if name.endswith("/libgomp/NOTICE"))
        version = re.search(r"is libgomp (\S+),", archive.read(notice).decode())[1]
        runtime = archive.read("pypool/lib/openmp/libgomp.so.1")
    # GCC builds libgomp with itself, and records its version in the file.
    assert re.search(rf"GCC: \(.*?\) {re.escape(version)}\0".encode(), runtime)


def test_the_bundled_libgomp_serves_where_none_is_newer(installed):
    maps = installed.python("-c", "import pypool; print(open('/proc/self/maps').read())")
    (loaded,) = {line.split()[-1] for line in maps.splitlines() if "libgomp" in line}
    assert loaded.endswith("/pypool/lib/openmp/libgomp.so.1")


def test_a_program_that_links_to_libpypool_keeps_its_own_libgomp(installed, tmp_path):
    (tmp_path / "host.c").write_text(
        "#include <omp.h>\n#include <pypool.h>\n"
        "int main(void) { return omp_get_max_threads() + pypool_get_num_threads() < 2; }\n"
    )
    flags = shlex.split(installed.python("-m", "pypool", "--cflags", "--libs"))
    subprocess.run(["gcc", "-fopenmp", "host.c", *flags, "-o", "host"], cwd=tmp_path, check=True)
    libraries = subprocess.check_output(["ldd", tmp_path / "host"], text=True)
    assert "/pypool/" not in re.search(r"libgomp\.so\.1 => (\S+)", libraries)[1]


def test_it_has_the_version_that_the_package_reports(installed):
    version = installed.python("-m", "pypool", "--version").strip()
    assert installed.wheel.name.startswith(f"pypool-{version}-")


def test_the_quick_start(installed):
    assert "(with OpenMP)" in installed.python("-m", "pypool")
    assert "Checked:" in installed.python(ROOT / "examples/quickstart.py")


def test_the_core(installed):
    installed.install("hypothesis", "ml_dtypes", "pytest", "threadpoolctl")
    folders = ROOT / "tests/api", ROOT / "tests/kernels"
    assert " passed" in installed.python("-m", "pytest", "-q", "-p", "no:cacheprovider", *folders)


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["pypool", "torch", "sklearn.cluster"])), ids="-".join
)
def test_beside_pytorch_and_scikit_learn(beside_other_runtimes, order):
    script = Path(__file__).with_name("shared_runtime.py")
    assert beside_other_runtimes.python(script, *order) == "ok\n"
