"""The weights of a window's taps along one axis."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import MOST_TAP_WEIGHTS, Keyed, WeightsTable, digest_of
from .conversion import unmasked


class Weights(Keyed):
    """The weights of a window's taps along one axis, to pass as the `kernel` of a sum or a mean.

    As the whole `kernel` they apply to each pooled axis, as an integer does. They may also be one
    entry of a tuple, beside integers. A tap's weight is the product of its weights along the axes.
    The stride then defaults to 1. They are never mirrored, and cannot be changed.

    Parameters
    ----------
    values : array_like
        A finite number for each tap. A sum takes negative ones, but a mean does not. A cell under
        the weight 0 adds nothing, even if it is NaN.

    Returns
    -------
    weights : Weights
        Its length is the number of taps, and its attribute ``values`` has them as float64.

    See Also
    --------
    gaussian : The weights of a Gaussian filter.
    avg_pool : Divides by the total weight of the cells that are present.
    sum_pool : Gives the weighted sum, as a correlation does.

    Examples
    --------
    >>> pypool.avg_pool([0.0, 4.0, 0.0, 8.0], pypool.Weights([1, 2, 1])).tolist()
    [2.0, 3.0]
    """

    def __init__(self, values: ArrayLike) -> None:
        given = unmasked("the values of Weights", values)
        if not np.can_cast(given.dtype, np.float64, "same_kind"):
            raise TypeError(
                f"the values of Weights must be real numbers, not of dtype {given.dtype}"
            )
        if given.ndim != 1 or not 1 <= given.size <= MOST_TAP_WEIGHTS:
            raise ValueError(
                f"Weights takes 1 to {MOST_TAP_WEIGHTS} values along one axis, not an array of "
                f"shape {given.shape}: for several axes, pass a tuple of Weights as the kernel"
            )
        self._values: NDArray[np.float64] = np.frombuffer(given.astype(np.float64).tobytes())
        with np.errstate(over="ignore"):
            if not np.isfinite(np.abs(self._values).sum()):
                tap = int(np.argmax(np.abs(self._values)))  # which finds a NaN first
                raise ValueError(
                    f"the values of Weights and their sum must be finite, but value {tap} is "
                    f"{self._values[tap]}"
                )
        self._table = WeightsTable(self._values)
        self.cache_key = digest_of(self._values)

    @property
    def values(self) -> NDArray[np.float64]:
        """The weights, as a read-only array."""
        return self._values

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and self.cache_key == other.cache_key

    def __hash__(self) -> int:
        return hash(self.cache_key)

    def __reduce__(self) -> tuple[type[Weights], tuple[list[float]]]:
        return Weights, (self._values.tolist(),)

    def __repr__(self) -> str:
        return f"Weights({self._values.tolist()})"  # in full, since Dask names its tasks by this
