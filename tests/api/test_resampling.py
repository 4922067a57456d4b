"""What pyramids and area pooling refuse, and the memory that they take."""

import sys

import numpy as np
import pytest

import pypool

X = np.zeros((6, 8), np.uint8)
OUTS = [np.zeros(shape, np.uint8) for shape in ((3, 4), (2, 2), (1, 1))]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"op": "std"}, ValueError, "op must be one of 'avg'"),
        ({"factor": 0}, ValueError, "factor must be between 1"),
        ({"factor": 1.5}, TypeError, "factor must be an integer"),
        ({"factor": 1}, ValueError, "factor 1 shrinks no axis"),
        ({"factor": (2, 2, 2)}, ValueError, r"factor \(2, 2, 2\) must have 1 to 2 entries"),
        ({"levels": -1}, ValueError, "levels must be between 0 and 64"),
        ({"stride": 1}, TypeError, "no option 'stride'"),
        ({"op": "max", "dtype": "f4"}, TypeError, "op 'max' has no option 'dtype'"),
        ({"op": "median", "method": "mean"}, ValueError, "method must be one of"),
        ({"nodata": -1}, ValueError, "nodata is -1"),
        ({"op": "mode", "where": True}, ValueError, "pass fill or nodata"),
        ({"out": OUTS[0]}, TypeError, "out must be a list"),
        ({"out": OUTS[:2]}, ValueError, "out has 2 entries, but there are 3 levels"),
        ({"out": OUTS[::-1]}, ValueError, r"out\[0\] has shape \(1, 1\)"),
        ({"out": [OUTS[0], None, OUTS[2]]}, TypeError, r"out\[1\] must be a NumPy array"),
        ({"out": [*OUTS[:2], X[:1, :1]]}, ValueError, r"out\[2\] and x overlap"),
        ({"out": [*OUTS[:2], OUTS[0][:1, :1]]}, ValueError, r"out\[0\] and out\[2\] overlap"),
        ({"x": np.zeros((2, 2, 2))}, ValueError, "ambiguous"),
        ({"x": np.zeros(4, "M8[s]")}, TypeError, "x has dtype datetime64"),
        ({"x": X + 60, "op": "sum", "dtype": "u1"}, ValueError, "sum in level 2 does not fit"),
        ({"x": np.full(2**20, 2**44), "op": "sum"}, ValueError, "sum in level 19 does not fit"),
        ({"x": X > 0, "divisor": 2}, TypeError, "pass a dtype"),
    ],
)
def test_pyramid_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        pypool.pyramid(**{"x": X, **arguments})


def test_the_number_of_levels():
    assert pypool.pyramid(X, levels=0) == pypool.pyramid([[1]]) == []
    assert [level.shape for level in pypool.pyramid(X, factor=(1, 3))] == [(6, 3), (6, 1)]
    assert [level.shape for level in pypool.pyramid(X, levels=64)[2:]] == [(1, 1)] * 62


def test_area_pool_refuses():
    with pytest.raises(ValueError, match="output_size must be between 1"):
        pypool.area_pool(X, 0)
    with pytest.raises(ValueError, match=r"area pooling changes 3 axes at most"):
        pypool.area_pool(np.zeros((3,) * 4), (2,) * 4)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "options",
    ["", "nodata=7", "'max', where=x[0] > 0, fill=0", "'sum', dtype='u4'", "'mode'", "'median'"],
)
def test_a_pyramid_takes_little_more_memory_than_its_levels(python, options):
    script = f"""
        import pathlib, numpy as np, pypool

        def peak():
            status = pathlib.Path("/proc/self/status").read_text()
            most, code = (int(status.split(key)[1].split()[0]) for key in ("VmHWM:", "RssFile:"))
            return 1024 * (most - code)  # some systems map megabytes of the kernels at once

        pypool.set_num_threads(2)
        x = np.ones((8200, 8200), np.uint16, "F")[3:, ::-1]
        before = peak()
        levels = pypool.pyramid(x, {options})
        print(peak() - before - sum(level.nbytes for level in levels))
    """
    assert int(python("-c", script).stdout) < 10 * 2**20
