"""What the sdist and the wheel hold."""

import tarfile
import zipfile

import pytest


@pytest.fixture
def in_wheel(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return set(archive.namelist())


def test_the_wheel_is_under_seven_megabytes(wheel):
    assert wheel.stat().st_size < 7_000_000


def test_the_wheel_holds_the_whole_package(files, in_wheel):
    package = {name for name in files if name.startswith("pypool/")}
    assert "pypool/py.typed" in package
    assert package - in_wheel == set()


def test_the_wheel_holds_the_cuda_sources(files, in_wheel):
    sources = {name.removeprefix("cuda/") for name in files if name.startswith("cuda/")}
    assert sources
    assert {f"pypool/_cuda_sources/{name}" for name in sources} - in_wheel == set()


def test_the_wheel_claims_no_other_name(wheel, in_wheel):
    version = wheel.name.split("-")[1]
    assert {name.split("/")[0] for name in in_wheel} == {"pypool", f"pypool-{version}.dist-info"}


def test_the_sdist_holds_every_source_and_test(files, sdist):
    with tarfile.open(sdist) as archive:
        in_sdist = {name.partition("/")[2] for name in archive.getnames()}
    assert {name for name in files if not name.startswith(".")} - in_sdist == set()
