"""A repository that holds the working tree, and what is built and installed from it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def output_of(*command, cwd):
    process = run(*command, cwd=cwd)
    assert process.returncode == 0, f"{command}\n{process.stdout}\n{process.stderr}"
    return process.stdout


class Installation:
    """A new virtual environment in which `pip install requirement` was run from `cwd`."""

    def __init__(self, directory, requirement, cwd, options=()):
        self._python = directory / "bin" / "python"
        output_of(sys.executable, "-m", "venv", directory, cwd=cwd)
        self.output_of("-m", "pip", "install", *options, requirement, cwd=cwd)

    def run(self, *arguments, cwd):
        return run(self._python, *arguments, cwd=cwd)

    def output_of(self, *arguments, cwd):
        return output_of(self._python, *arguments, cwd=cwd)


@pytest.fixture(scope="session")
def paths():
    """What a commit of the working tree would hold. Leftovers of builds could hide a gap."""
    # Another environment may be building an sdist, which setuptools gathers in pypool-VERSION.
    exclusions = ["--exclude-standard", "--exclude=/pypool-*/"]
    listing = output_of("git", "ls-files", "-z", "-co", *exclusions, cwd=ROOT)
    return [name for name in listing.split("\0") if name and os.path.lexists(ROOT / name)]


@pytest.fixture(scope="session")
def files(paths):
    """The paths, without links to folders."""
    return [name for name in paths if (ROOT / name).is_file()]


@pytest.fixture(scope="session")
def repository(paths, tmp_path_factory):
    directory = tmp_path_factory.mktemp("repository")
    for name in paths:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, directory / name, follow_symlinks=False)
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*settings, "commit", "-m", "Test"]):
        output_of("git", *command, cwd=directory)
    return directory


@pytest.fixture(scope="session")
def clone(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("clone")
    output_of("git", "clone", repository, directory, cwd=directory)
    return directory


@pytest.fixture(scope="session")
def sdist(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    # Given no target, `build` makes the sdist and then makes the wheel from that.
    output_of(sys.executable, "-m", "build", "--outdir", directory, repository, cwd=directory)
    [path] = directory.glob("*.tar.gz")
    return path


@pytest.fixture(scope="session")
def wheel(sdist):
    [path] = sdist.parent.glob("*.whl")
    return path


@pytest.fixture(scope="session")
def from_wheel(wheel, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("venv"), wheel, wheel.parent)


@pytest.fixture(scope="session")
def from_git(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("venv")
    return Installation(directory, f"git+{repository.as_uri()}", directory)


@pytest.fixture(scope="session")
def from_clone(clone, tmp_path_factory):
    """The README's editable install."""
    return Installation(tmp_path_factory.mktemp("venv"), ".", clone, ["-e"])
