"""Each way of installing gives a pypool that works."""

import json
import shutil

import pytest


@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_quickstart_runs_outside_the_checkout(way, repository, tmp_path, request):
    installation = request.getfixturevalue(way)
    shutil.copytree(repository / "examples", tmp_path / "examples")
    assert "Checked:" in installation.output_of("examples/quickstart.py", cwd=tmp_path)


def test_the_readme_command_works_in_a_fresh_clone(clone, from_clone):
    readme = (clone / "README.md").read_text(encoding="utf-8")
    assert "pip install -e . && python examples/quickstart.py" in readme
    assert "Checked:" in from_clone.output_of("examples/quickstart.py", cwd=clone)


def test_the_readme_install_imports_from_any_folder(clone, from_clone, tmp_path):
    script = "import pypool; print(pypool.max_pool([1, 5, 7, 2], 2))"
    for folder in (clone, tmp_path):
        assert from_clone.output_of("-c", script, cwd=folder) == "[5 7]\n"


def test_importing_from_an_unbuilt_checkout_says_what_to_do(repository, from_wheel):
    process = from_wheel.run("-c", "import pypool", cwd=repository)
    message = process.stderr.splitlines()[-1]
    assert message.startswith(f"ImportError: {repository / 'pypool'} is pypool's source folder")
    assert "run Python from another folder" in message


def test_an_editable_install_finds_the_cuda_sources(clone, from_clone):
    script = "from pypool._paths import CUDA_SOURCES; print(CUDA_SOURCES)"
    assert from_clone.output_of("-c", script, cwd=clone) == f"{clone / 'cuda'}\n"


def test_numpy_is_the_only_dependency(from_wheel, tmp_path):
    listing = json.loads(from_wheel.output_of("-m", "pip", "list", "--format=json", cwd=tmp_path))
    assert {entry["name"] for entry in listing} - {"pip", "setuptools"} == {"numpy", "pypool"}
    from_wheel.output_of("-c", "import pypool.caffe, pypool.paddle", cwd=tmp_path)
