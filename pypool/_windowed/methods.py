"""The methods of the objects that ``rolling``, ``coarsen`` and ``resample`` give."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from .._api.docstrings import fill_docstrings
from .._spec.arguments import Int, Real, integer, is_sequence
from .._spec.dtypes import HostArray
from .._spec.options import Method, Ties, mode_options, quantile_options
from ._shared_docs import SHARED
from .statistic import Statistic, checked

Result = TypeVar("Result")


class Methods(ABC, Generic[Result]):
    _default_ddof: ClassVar[int]

    def mean(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Result:
        """The mean of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("mean", skipna, dtype))

    def sum(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Result:
        """The sum of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("sum", skipna, dtype))

    def min(self, keep_attrs: bool | None = None, *, skipna: bool | None = None) -> Result:
        """The smallest value of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("min", skipna))

    def max(self, keep_attrs: bool | None = None, *, skipna: bool | None = None) -> Result:
        """The largest value of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("max", skipna))

    def var(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        ddof: Int | None = None,
        dtype: DTypeLike | None = None,
    ) -> Result:
        """The variance of each window, whose divisor is the count less `ddof`.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(ddof)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        ddof = self._default_ddof if ddof is None else integer("ddof", ddof, 0)
        return self._reduce(keep_attrs, checked("var", skipna, dtype, parameters={"ddof": ddof}))

    def std(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        ddof: Int | None = None,
        dtype: DTypeLike | None = None,
    ) -> Result:
        """The standard deviation of each window: the root of `var`.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(ddof)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        ddof = self._default_ddof if ddof is None else integer("ddof", ddof, 0)
        return self._reduce(keep_attrs, checked("std", skipna, dtype, parameters={"ddof": ddof}))

    def median(self, keep_attrs: bool | None = None, *, skipna: bool | None = None) -> Result:
        """The median of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("median", skipna))

    def count(self, keep_attrs: bool | None = None) -> Result:
        """The number of cells in each window that are not NaN, NaT or null.

        Parameters
        ----------
        %(keep_attrs)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("count"))

    def mode(
        self, keep_attrs: bool | None = None, *, skipna: bool | None = None, ties: Ties = "smallest"
    ) -> Result:
        """The commonest value of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        ties : {"smallest", "first"}, default "smallest"
            Which of several equally common values to take, as in ``pypool.mode_pool``.

        Returns
        -------
        %(result)s
        """
        mode_options(ties, "omit")  # checks it, though no variable may come to be pooled
        return self._reduce(keep_attrs, checked("mode", skipna, parameters={"ties": ties}))

    def quantile(
        self,
        q: Real | Sequence[Real] | HostArray,
        *,
        method: Method = "linear",
        keep_attrs: bool | None = None,
        skipna: bool | None = None,
    ) -> Result:
        """Quantiles of each window.

        Parameters
        ----------
        q : float or sequence of float
            The quantiles, from 0 to 1. As in ``DataArray.quantile``, one becomes the coordinate
            "quantile", and a sequence becomes a new first dimension. A table takes only one.
        method : {"linear", "midpoint", "lower", "higher", "nearest"}, default "linear"
            What to give between two cells, as in ``pypool.quantile_pool``.
        %(keep_attrs)s
        %(skipna)s

        Returns
        -------
        %(result)s
        """
        several = is_sequence(q)
        single = q[()] if isinstance(q, np.ndarray) else q
        listed = cast("Sequence[float]", q if several else [single])  # each is checked below
        if len(listed) == 0:
            raise ValueError("q must hold at least one quantile")
        for each in listed:
            quantile_options(each, method, "omit")
        statistics = [
            checked("quantile", skipna, parameters={"q": each, "method": method}) for each in listed
        ]
        return self._quantiles(keep_attrs, statistics, several)

    @abstractmethod
    def _reduce(self, keep_attrs: bool | None, statistic: Statistic) -> Result: ...

    @abstractmethod
    def _quantiles(
        self, keep_attrs: bool | None, statistics: list[Statistic], several: bool
    ) -> Result:
        """`several` says that q was a sequence, even if only of one."""


fill_docstrings([Methods], SHARED)
