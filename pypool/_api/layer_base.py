"""What all layers share: their parameters, and what a forward pass leaves behind."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Generic, Literal, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from .._backends.cpu import CPU
from .._backends.layout import Order, memory_order
from .._core import Deferred, defer, prepared, resolve
from .._execute.marked import Marked, with_markings, with_weights, without_gaps
from .._execute.operands import mask_mode, snapshot
from .._execute.pooling import REFUSES_MASKS, StoredMask, check_table, pool, transfer
from .._execute.stored_masks import window_indices
from .._spec.arguments import Int, device_name, flag
from .._spec.dtypes import HostArray, numeric, supported
from .._spec.listed import ranges_in
from .._spec.operations import Options
from .._spec.options import NanPolicy
from .._spec.plan import Plan, Planner
from .._spec.planning import EXPOSED, STORED
from .._spec.ranges import Ranges
from .._spec.windows import (
    Ints,
    Kernel,
    Padding,
    PadMode,
    Steps,
    adaptive,
    ignores_pad_value,
    sliding,
    whole,
)
from .hints import AnyArray, Host, NumPy, Value
from .parameters import Parameters

Pass = TypeVar("Pass")  # what a forward pass leaves for the backward pass

# A layer's own `return_mask`, from which a type checker knows whether a call gives a pair.
if TYPE_CHECKING:
    import typing_extensions

    ReturnsMask = typing_extensions.TypeVar(
        "ReturnsMask", bound=Literal[True, False], default=Literal[False]
    )
else:  # the standard TypeVar takes a default only from Python 3.13 on
    ReturnsMask = TypeVar("ReturnsMask")


@dataclass(eq=False)
class Layer(Parameters, Generic[Pass]):
    """Parameters are public attributes, read afresh by each forward pass."""

    _: KW_ONLY
    device: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        device_name(self.device)
        self._check_parameters()

    def _check_parameters(self) -> None:
        """Raise now what the first forward pass would raise about the parameters alone."""
        raise NotImplementedError

    def forward(self, *args: AnyArray, **kwargs: AnyArray) -> AnyArray:
        raise NotImplementedError

    def __call__(self, *args: AnyArray, **kwargs: AnyArray) -> AnyArray:
        """The same as `forward`."""
        return self.forward(*args, **kwargs)

    def _from_forward(self) -> Pass:
        """What the last forward pass left behind. There must have been one."""
        saved: Pass | None = self._saved
        if saved is None:
            raise RuntimeError(f"{type(self).__name__}.backward was called before forward")
        return saved

    def _chosen_mask(self, passed: object, stored: object) -> object:
        """The mask for a backward pass: the caller's if there is one, or else the stored one."""
        if passed is None and stored is None:
            raise RuntimeError(
                f"{type(self).__name__}.forward exposed its mask instead of storing it: "
                "pass that mask to backward"
            )
        return stored if passed is None else passed


def _is_complex(x: object) -> bool:
    """Whether `x` holds complex numbers, which have no gradient."""
    return getattr(getattr(x, "dtype", None), "kind", None) == "c"


def _gradient_reads_x(options: Options | Deferred[Options]) -> bool:
    return resolve(options).gradient_reads_x


def _order_that_dy_hides(x: object, plan: Plan) -> Order | None:
    """The memory order of `x` if the gradient cannot take its order from dy, and otherwise None.

    With one output for each plane, channels-first and channels-last results look the same.
    """
    if plan.outputs == 1 and isinstance(x, np.ndarray) and not x.flags.c_contiguous:
        return prepared(memory_order, x.shape, x.strides, plan.axes)
    return None


@dataclass(slots=True)
class WindowPass:
    """What the forward pass of a layer with windows leaves for the backward pass."""

    plan: Plan
    gradient: Options | None  # None after a pass that has no gradient
    input_order: Order | None = None  # the memory order of x, if dy cannot show it
    # What the gradient reads: a stored mask, or private copies of x, `where` and the weights.
    mask: object = None
    mask_dtype: DTypeLike | None = None  # in which the property `mask` gives a stored mask
    x: object = None
    where: object = None
    weights: object = None
    ranges: tuple[Ranges, ...] = ()

    def new_gradient(self, dy: object, mask: object) -> HostArray | None:
        """An array for dx in `input_order`, or None if dx may be lazy or on a device."""
        assert self.input_order is not None
        if not isinstance(dy, np.ndarray) or not (mask is None or isinstance(mask, np.ndarray)):
            return None
        return CPU.empty(self.plan.input_shape, supported("dy", dy.dtype), self.input_order)


@dataclass(eq=False)
class Windowed(Layer[WindowPass]):
    """A layer with windows. A public layer joins one kind of window with one kind of operation."""

    def _windows(self) -> Deferred[Planner]:
        """The windows that the attributes describe now. They are checked only when they are new."""
        raise NotImplementedError

    def _options(self) -> Options | Deferred[Options]:
        """The operation that the attributes describe now."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        self._windows().resolve()
        resolve(self._options())


@dataclass(eq=False)
class SlidingWindows(Windowed):
    kernel: Kernel
    stride: Steps | None = None
    padding: Padding = 0
    _: KW_ONLY
    dilation: Steps = 1
    ceil_mode: bool = False
    axes: Ints | None = None

    def _windows(self) -> Deferred[Planner]:
        kernel, stride, padding = self.kernel, self.stride, self.padding
        return defer(sliding, kernel, stride, padding, self.dilation, self.ceil_mode, self.axes)


@dataclass(eq=False, kw_only=True)
class PaddedWindows(SlidingWindows):
    pad_mode: PadMode = None
    pad_value: Value = 0

    def __setstate__(self, state: dict[str, object]) -> None:
        # A pickle of format 2 may have a pad_value that had no effect, which is now refused.
        if ignores_pad_value(state.get("pad_mode"), state.get("pad_value", 0)):
            state = {**state, "pad_value": 0}
        super().__setstate__(state)

    def _windows(self) -> Deferred[Planner]:
        kernel, stride, padding, axes = self.kernel, self.stride, self.padding, self.axes
        mode, value = self.pad_mode, self.pad_value
        return defer(
            sliding, kernel, stride, padding, self.dilation, self.ceil_mode, axes, mode, value
        )


@dataclass(eq=False, kw_only=True)
class MissingCells(Windowed):
    """A layer that passes over missing cells."""

    nan_policy: NanPolicy = "propagate"
    nodata: Value | None = None
    where: object = None
    min_count: Int = 1
    fill: Value | None = None


@dataclass(eq=False)
class AdaptiveWindows(Windowed):
    output_size: Ints
    _: KW_ONLY
    axes: Ints | None = None

    def _windows(self) -> Deferred[Planner]:
        return defer(adaptive, self.output_size, self.axes)


@dataclass(eq=False, kw_only=True)
class GlobalWindow(Windowed):
    axes: Ints | None = None
    keepdims: bool = True

    def _windows(self) -> Deferred[Planner]:
        return defer(whole, self.axes, self.keepdims)


@dataclass(eq=False, kw_only=True)
class Selecting(Windowed, Generic[ReturnsMask]):
    """A layer whose outputs are cells of its input, named by a mask."""

    return_mask: ReturnsMask = False  # type: ignore[assignment]  # the default of the TypeVar

    def _check_parameters(self) -> None:
        super()._check_parameters()
        flag("return_mask", self.return_mask)

    @property
    def mask(self) -> AnyArray | None:
        """The mask that the last forward pass stored, as indices, or None if it stored none.

        Each read gives a new array, equal to the one that ``return_mask=True`` would have given.
        A CUDA mask is translated on the host, and then copied back to the card.
        """
        saved: WindowPass | None = self._saved
        if saved is None or not isinstance(saved.mask, StoredMask):
            return None
        return window_indices(saved.mask, saved.plan, saved.mask_dtype)

    def _select(
        self,
        x: object,
        return_mask: bool | None,
        out: object,
        where: object,
        mask_dtype: DTypeLike | None,
        key: int,
    ) -> AnyArray:
        """Run a forward pass, and store or return its mask. `key` is that of the random draws."""
        if return_mask is None:
            return_mask = self.return_mask
        mode = STORED if return_mask is False else mask_mode(return_mask, STORED)
        windows, options = self._windows(), self._options()
        y, mask, call = pool(
            x, windows, options, self.device, out, mode, mask_dtype, where=where, key=key
        )
        order = _order_that_dy_hides(x, call.plan)
        stored = None if mode is EXPOSED else mask
        self._saved = WindowPass(call.plan, call.gradient, order, stored, mask_dtype)
        if call.plan.has_ranges:
            self._saved.ranges = ranges_in(windows)
        return (y, mask) if mode is EXPOSED else y

    @overload
    def backward(self, dy: Host, mask: Host | None = ..., *, out: object = ...) -> NumPy: ...
    @overload
    def backward(self, dy: object, mask: object = ..., *, out: object = ...) -> AnyArray: ...
    def backward(self, dy: object, mask: object = None, *, out: object = None) -> AnyArray:
        """Compute the gradient for the last forward pass.

        Parameters
        ----------
        %(dy)s
        %(backward_mask)s
        %(out)s

        Returns
        -------
        %(dx)s
        """
        saved = self._from_forward()
        if saved.gradient is None:
            raise RuntimeError("the last forward pass had training=False, which has no gradient")
        if type(dy) is not np.ndarray and isinstance(self, MissingCells):
            dy = without_gaps("dy", dy)
        if out is None and saved.input_order is not None:
            out = saved.new_gradient(dy, mask)
        mask = self._chosen_mask(mask, saved.mask)
        plan, gradient = saved.plan, saved.gradient
        return transfer("dy", dy, plan, gradient, self.device, out, mask, ranges=saved.ranges)


class Blending(Windowed):
    """A layer whose outputs are computed from all the cells of a window."""

    def _result_dtype(self) -> DTypeLike | None:
        """The type that the caller has chosen for the result, if any."""
        return None

    @overload
    def forward(self, x: Host, *, out: object = ...) -> NumPy: ...
    @overload
    def forward(self, x: object, *, out: object = ...) -> AnyArray: ...
    def forward(self, x: object, *, out: object = None) -> AnyArray:
        """Pool `x`, and keep a copy of it if the gradient depends on it.

        Parameters
        ----------
        %(x)s
        %(out)s

        Returns
        -------
        %(y)s
        """
        return self._blend(x, REFUSES_MASKS, None, out)

    if TYPE_CHECKING:
        __call__ = forward

    def _blend(self, x: object, where: object, weights: object, out: object) -> AnyArray:
        """Run a forward pass, and save a copy of each array that the gradient reads."""
        windows, options, dtype = self._windows(), self._options(), self._result_dtype()
        cells, given, present = x, x, None
        reads_x = prepared(_gradient_reads_x, options)
        if where is not REFUSES_MASKS and (where is not None or type(x) is not np.ndarray):
            check_table(x, windows)
            cells = x = with_markings(x, options, where, self.device, out)
        if weights is not None:
            x = with_weights(x, weights, given)
        if type(x) is Marked:
            cells, present = x.cells, None if x.where is None else snapshot("where", x.where)
            weights = None if x.weights is None else snapshot("weights", x.weights)
            reads_x = reads_x or x.nodata is not None
        lacks_gradient = reads_x and _is_complex(cells)
        kept = snapshot("x", cells, self.device) if reads_x and not lacks_gradient else None
        y, _, call = pool(x, windows, options, self.device, out, dtype=dtype, where=where)
        order = _order_that_dy_hides(cells, call.plan)
        gradient = None if lacks_gradient else call.gradient
        self._saved = WindowPass(call.plan, gradient, order, None, None, kept, present, weights)
        if call.plan.has_ranges:
            self._saved.ranges = ranges_in(windows)
        return y

    @overload
    def backward(self, dy: Host, *, out: object = ...) -> NumPy: ...
    @overload
    def backward(self, dy: object, *, out: object = ...) -> AnyArray: ...
    def backward(self, dy: object, *, out: object = None) -> AnyArray:
        """Compute the gradient for the last forward pass.

        Parameters
        ----------
        %(dy)s
        %(out)s

        Returns
        -------
        %(dx)s
        """
        saved = self._from_forward()
        if saved.gradient is None:
            raise TypeError("the x of the last forward pass was complex, so it has no gradient")
        if type(dy) is not np.ndarray and isinstance(self, MissingCells):
            dy = without_gaps("dy", dy)
        if out is None and saved.input_order is not None:
            out = saved.new_gradient(dy, None)
        return transfer(
            "dy",
            dy,
            saved.plan,
            saved.gradient,
            self.device,
            out,
            x=saved.x,
            where=saved.where,
            weights=saved.weights,
            ranges=saved.ranges,
        )


@dataclass(eq=False, kw_only=True)
class Summing(Blending, MissingCells):
    """A layer that adds up the cells of a window."""

    weights: object = None
    dtype: DTypeLike | None = None

    @overload
    def forward(
        self, x: Host, *, where: object = ..., weights: object = ..., out: object = ...
    ) -> NumPy: ...
    @overload
    def forward(
        self, x: object, *, where: object = ..., weights: object = ..., out: object = ...
    ) -> AnyArray: ...
    def forward(
        self, x: object, *, where: object = None, weights: object = None, out: object = None
    ) -> AnyArray:
        """Pool `x`, and keep a copy of it if the gradient depends on it.

        Parameters
        ----------
        %(x)s
        %(forward_where)s
        %(forward_weights)s
        %(out)s

        Returns
        -------
        %(y)s
        """
        where = self.where if where is None else where
        return self._blend(x, where, self.weights if weights is None else weights, out)

    if TYPE_CHECKING:
        __call__ = forward

    def _result_dtype(self) -> DTypeLike | None:
        return self.dtype

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.dtype is not None:
            numeric("dtype", self.dtype, or_complex=True)
