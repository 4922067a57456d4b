import matplotlib.image
import numpy as np
import pytest
from documents import ROOT


@pytest.fixture
def example(python, tmp_path):
    """Run an example into `tmp_path`, and see that its picture is no blank."""

    def run(name, *arguments):
        process = python(ROOT / "examples" / f"{name}.py", tmp_path, *arguments)
        assert process.stderr == ""
        picture = matplotlib.image.imread(tmp_path / f"{name}.png")
        assert np.mean(np.ptp(picture[..., :3], axis=-1) > 0.1) > 0.01, "it has no colour"
        return process.stdout

    return run
