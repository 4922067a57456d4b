"""Each way of installing gives a pypool that works."""

import json
import shutil
import zipfile

import pytest


@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_quickstart_runs_outside_the_checkout(way, repository, tmp_path, request):
    installation = request.getfixturevalue(way)
    shutil.copytree(repository / "examples", tmp_path / "examples")
    assert "Checked:" in installation.output_of("examples/quickstart.py", cwd=tmp_path)


def test_the_readme_command_works_in_a_fresh_clone(clone, from_clone):
    readme = (clone / "README.md").read_text(encoding="utf-8")
    assert "pip install . && python examples/quickstart.py" in readme
    assert "Checked:" in from_clone.output_of("examples/quickstart.py", cwd=clone)


def test_importing_inside_the_clone_says_what_to_do(clone, from_clone):
    process = from_clone.run("-c", "import pypool", cwd=clone)
    message = process.stderr.splitlines()[-1]
    assert message.startswith(f"ImportError: {clone / 'pypool'} is pypool's source folder")
    assert "run Python from another folder" in message


def test_a_checkout_built_in_place_finds_the_cuda_sources(repository, wheel, from_wheel, tmp_path):
    """The extension is put where `pip install -e .` leaves it, to spare another build."""
    checkout = shutil.copytree(repository, tmp_path / "checkout")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(checkout, [name for name in archive.namelist() if name.endswith(".so")])
    script = "from pypool._paths import CUDA_SOURCES; print(CUDA_SOURCES)"
    assert from_wheel.output_of("-c", script, cwd=checkout) == f"{checkout / 'cuda'}\n"


def test_numpy_is_the_only_dependency(from_wheel, tmp_path):
    listing = json.loads(from_wheel.output_of("-m", "pip", "list", "--format=json", cwd=tmp_path))
    assert {entry["name"] for entry in listing} - {"pip", "setuptools"} == {"numpy", "pypool"}
    from_wheel.output_of("-c", "import pypool.caffe, pypool.paddle", cwd=tmp_path)
