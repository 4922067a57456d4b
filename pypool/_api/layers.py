"""The public layers: each takes its function's parameters, without the arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._core import prepared
from .._execute.eltwise import combine, distribute
from .._execute.operands import EXPOSED, STORED, mask_mode, snapshot
from .._execute.pooling import transfer
from .._spec.dtypes import numeric
from .._spec.operations import UNPOOL, Operation, Options
from .._spec.options import (
    Spelling,
    average_options,
    eltwise_options,
    extremum_options,
    generator,
    lp_options,
    stochastic_key,
    stochastic_options,
    term_count,
)
from .._spec.windows import planned
from .layer_base import (
    AdaptiveWindows,
    Blending,
    GlobalWindow,
    Layer,
    Saved,
    Selecting,
    SlidingWindows,
)


@dataclass(eq=False, kw_only=True)
class _Maximum(Selecting):
    mask_dtype: Any = None
    nan_policy: str = "propagate"

    def _options(self) -> Spelling:
        return extremum_options, False, self.nan_policy

    def _mask_dtype(self) -> Any:
        return self.mask_dtype

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.mask_dtype is not None:
            numeric("mask_dtype", self.mask_dtype)


@dataclass(eq=False, kw_only=True)
class _Average(Blending):
    dtype: Any = None
    nan_policy: str = "propagate"

    def _options(self) -> Spelling:
        return average_options, False, None, self.nan_policy

    def _result_dtype(self) -> Any:
        return self.dtype

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.dtype is not None:
            numeric("dtype", self.dtype)


@dataclass(eq=False)
class MaxPool(_Maximum, SlidingWindows):
    """`max_pool` as a layer. It stores the mask in one byte per output where that fits.

    >>> pool = pypool.MaxPool(2)
    >>> pool([1.0, 5.0, 7.0, 2.0]).tolist()
    [5.0, 7.0]
    >>> pool.backward([10.0, 20.0]).tolist()
    [0.0, 10.0, 20.0, 0.0]
    """


@dataclass(eq=False)
class MinPool(_Maximum, SlidingWindows):
    """`min_pool` as a layer.

    >>> pool = pypool.MinPool(2)
    >>> pool([1.0, 5.0]).tolist(), pool.backward([3.0]).tolist()
    ([1.0], [3.0, 0.0])
    """

    def _options(self) -> Spelling:
        return extremum_options, True, self.nan_policy


@dataclass(eq=False, kw_only=True)
class AvgPool(_Average, SlidingWindows):
    """`avg_pool` as a layer. Under ``nan_policy="omit"``, NaN cells get no gradient.

    >>> pool = pypool.AvgPool(2)
    >>> pool([1.0, 5.0]).tolist(), pool.backward([3.0]).tolist()
    ([3.0], [1.5, 1.5])
    """

    count_include_pad: bool = False
    divisor: float | None = None

    def _options(self) -> Spelling:
        return average_options, self.count_include_pad, self.divisor, self.nan_policy


@dataclass(eq=False, kw_only=True)
class LpPool(Blending, SlidingWindows):
    """`lp_pool` as a layer. The gradient is 0 where the result is 0.

    >>> pool = pypool.LpPool(2, p=1)
    >>> pool([3.0, -4.0]).tolist(), pool.backward([1.0]).tolist()
    ([7.0], [1.0, -1.0])
    """

    p: float = 2

    def _options(self) -> Spelling:
        return lp_options, self.p


@dataclass(eq=False, kw_only=True)
class StochasticPool(Selecting, SlidingWindows):
    """`stochastic_pool` as a layer. It makes its generator once, so each pass draws afresh.

    Set the attribute `training` to False for inference, which has no gradient.

    >>> pool = pypool.StochasticPool(2, rng=1)
    >>> pool([0.0, 2.0]).tolist(), pool.backward([3.0]).tolist()
    ([2.0], [0.0, 3.0])
    """

    training: bool = True
    rng: Any = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self.rng = generator(self.rng)

    def _options(self) -> Spelling:
        return stochastic_options, self.training

    def _key(self) -> int:
        self.rng = generator(self.rng)  # in case a seed was assigned since
        return stochastic_key(self.training, self.rng)


@dataclass(eq=False)
class AdaptiveMaxPool(_Maximum, AdaptiveWindows):
    """`adaptive_max_pool` as a layer.

    >>> pool = pypool.AdaptiveMaxPool(2)
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0, 1.0]).tolist()
    ([5.0, 5.0], [0.0, 2.0, 0.0])
    """


@dataclass(eq=False)
class AdaptiveAvgPool(_Average, AdaptiveWindows):
    """`adaptive_avg_pool` as a layer.

    >>> pool = pypool.AdaptiveAvgPool(2)
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0, 1.0]).tolist()
    ([3.0, 3.5], [0.5, 1.0, 0.5])
    """


@dataclass(eq=False)
class GlobalMaxPool(_Maximum, GlobalWindow):
    """`global_max_pool` as a layer.

    >>> pool = pypool.GlobalMaxPool()
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0]).tolist()
    ([5.0], [0.0, 1.0, 0.0])
    """


@dataclass(eq=False)
class GlobalAvgPool(_Average, GlobalWindow):
    """`global_avg_pool` as a layer.

    >>> pool = pypool.GlobalAvgPool()
    >>> pool([1.0, 5.0]).tolist(), pool.backward([1.0]).tolist()
    ([3.0], [0.5, 0.5])
    """


@dataclass(eq=False)
class MaxUnpool(SlidingWindows):
    """`max_unpool` as a layer. Of the values that name one cell, only the last gets gradient.

    >>> unpool = pypool.MaxUnpool(2, stride=1)
    >>> unpool([5.0, 5.0], [1, 1], (3,)).tolist(), unpool.backward([1.0, 2.0, 3.0]).tolist()
    ([0.0, 5.0, 0.0], [0.0, 2.0])
    """

    def _options(self) -> Spelling:
        return UNPOOL

    def forward(self, y: Any, mask: Any, input_shape: Sequence[int], *, out: Any = None) -> Any:
        """Unpool `y`, keeping a copy of `mask`."""
        plan = prepared((planned, self._windows(), input_shape))
        kept = snapshot("mask", mask, self.device)
        unpooled = transfer("y", y, plan, self._options(), self.device, out, kept)
        self._saved = Saved(plan, Options(Operation.UNPOOL_BACKWARD, last_writer=True), kept)
        return unpooled

    def backward(self, dy: Any, mask: Any = None, *, out: Any = None) -> Any:
        """The gradient with respect to `y`. A `mask` overrides the stored one."""
        plan, options, stored, _ = self._from_forward()
        return transfer("dy", dy, plan, options, self.device, out, self._chosen_mask(mask, stored))


@dataclass(eq=False)
class Eltwise(Layer):
    """`eltwise` as a layer. The product's gradient multiplies the other inputs; it never divides.

    >>> product = pypool.Eltwise("prod")
    >>> product([[0.0], [2.0], [3.0]]).tolist()
    [0.0]
    >>> [gradient.tolist() for gradient in product.backward([1.0])]
    [[6.0], [0.0], [0.0]]
    """

    op: str
    _: KW_ONLY
    coeffs: Sequence[float] | None = None

    def _check_parameters(self) -> None:
        eltwise_options(self.op, self.coeffs)

    def forward(self, arrays: Sequence[Any], *, return_mask: bool = False, out: Any = None) -> Any:
        """Combine a list of arrays. "max" stores its mask, and "prod" copies of the inputs."""
        options = prepared((eltwise_options, self.op, self.coeffs, term_count(arrays)))
        kept = []
        if options.operation.gradient.reads_x:
            kept = [snapshot(f"arrays[{n}]", array, self.device) for n, array in enumerate(arrays)]
        mode = mask_mode(return_mask, STORED)
        y, mask = combine(options, arrays, self.device, out, mode)
        exposed = mode is EXPOSED
        self._saved = (options, tuple(y.shape), kept, None if exposed else mask)
        return (y, mask) if exposed else y

    def backward(self, dy: Any, mask: Any = None, *, out: Any = None) -> list[Any]:
        """One gradient per input, written into the list `out` if that is given."""
        options, shape, arrays, stored = self._from_forward()
        if options.operation.writes_mask:
            mask = self._chosen_mask(mask, stored)
        return distribute(options, dy, shape, arrays, mask, self.device, out)
