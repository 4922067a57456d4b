"""Max-pool a picture, keep the mask, run backward, and check both against plain NumPy.

The default picture, astronaut.npy, is NASA's public-domain photograph of Eileen Collins, taken
from scikit-image's sample data and shrunk to 256 x 256.
"""

from __future__ import annotations

import argparse
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pypool

PHOTOGRAPH = Path(__file__).with_name("astronaut.npy")
ROWS_AND_COLUMNS = (0, 1)


def load(path: Path) -> NDArray[Any]:
    """The picture as floats, which gradients need."""
    with path.open("rb") as file:
        picture: NDArray[Any] = np.lib.format.read_array(file)
    if picture.ndim not in (2, 3):
        raise ValueError(f"its shape is {picture.shape}, not (H, W) or (H, W, C)")
    return picture.astype(np.promote_types(picture.dtype, np.float32))


def step(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The maximum of each 2 x 2 block, and the gradient of their sum."""
    y, mask = pypool.max_pool(x, 2, axes=ROWS_AND_COLUMNS, return_mask=True)
    dx = pypool.max_pool_backward(np.ones_like(y), mask, x.shape, 2, axes=ROWS_AND_COLUMNS)
    return y, dx


def check(x: NDArray[Any], y: NDArray[Any], dx: NDArray[Any]) -> None:
    def corners(array: NDArray[Any]) -> NDArray[Any]:
        return np.stack([array[i::2, j::2][: len(y), : y.shape[1]] for i, j in np.ndindex(2, 2)])

    np.testing.assert_array_equal(y, corners(x).max(axis=0))
    winners = corners(x).argmax(axis=0)
    np.testing.assert_array_equal(corners(dx), [winners == corner for corner in range(4)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "picture", nargs="?", type=Path, default=PHOTOGRAPH, help="a .npy file: (H, W) or (H, W, C)"
    )
    path = parser.parse_args().picture
    try:
        x = load(path)
        y, dx = step(x)
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"cannot pool {path}: {error}")
    check(x, y, dx)
    seconds = min(timeit.repeat(lambda: step(x), repeat=10, number=1))

    pypool.show_config()
    print(f"\nPooled {path.name} from {x.shape} to {y.shape}, in {x.dtype}.")
    print(f"Forward with the mask, plus backward: {seconds * 1e3:.3f} ms (best of 10).")
    print("Checked: the values and the gradient are those that NumPy gives.")


if __name__ == "__main__":
    main()
