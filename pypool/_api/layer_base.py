"""What all layers share: their parameters, and what a forward pass leaves behind."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

import numpy as np

from .._backends.cpu import CPU
from .._backends.layout import Order, memory_order
from .._core import Deferred, defer, prepared, resolve
from .._execute.marked import Marked, with_markings, without_gaps
from .._execute.operands import mask_mode, snapshot
from .._execute.pooling import REFUSES_MASKS, check_table, pool, transfer
from .._spec.arguments import device_name
from .._spec.dtypes import HostArray, numeric, supported
from .._spec.operations import Options
from .._spec.plan import Plan, Planner
from .._spec.planning import EXPOSED, STORED
from .._spec.windows import Ints, Padding, PadMode, adaptive, ignores_pad_value, sliding, whole
from .hints import Host, NumPy
from .parameters import Parameters

Pass = TypeVar("Pass")  # what a forward pass leaves for the backward pass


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
        raise NotImplementedError

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The same as `forward`."""
        return self.forward(*args, **kwargs)

    def _from_forward(self) -> Pass:
        saved: Pass | None = self._saved
        if saved is None:
            raise RuntimeError(f"{type(self).__name__}.backward was called before forward")
        return saved

    def _chosen_mask(self, passed: object, stored: object) -> object:
        if passed is None and stored is None:
            raise RuntimeError(
                f"{type(self).__name__}.forward exposed its mask instead of storing it: "
                "pass that mask to backward"
            )
        return stored if passed is None else passed


def _is_complex(x: object) -> bool:
    """Such input has no gradient."""
    return getattr(getattr(x, "dtype", None), "kind", None) == "c"


def _gradient_reads_x(options: Options | Deferred[Options]) -> bool:
    return resolve(options).gradient_reads_x


def _order_that_dy_hides(x: object, plan: Plan) -> Order | None:
    """With one output per plane, channels-first and channels-last results look the same."""
    if plan.outputs == 1 and isinstance(x, np.ndarray) and not x.flags.c_contiguous:
        return prepared(memory_order, x.shape, x.strides, plan.axes)
    return None


@dataclass(slots=True)
class WindowPass:
    plan: Plan
    gradient: Options | None  # None after a pass that has no gradient
    input_order: Order | None = None  # the memory order of x, if dy cannot show it
    # What the gradient reads: a stored mask, or private copies of x and of `where`.
    mask: object = None
    x: object = None
    where: object = None

    def new_gradient(self, dy: object, mask: object) -> HostArray | None:
        """An array for dx in `input_order`, or None if dx may be lazy or on a device."""
        assert self.input_order is not None
        if not isinstance(dy, np.ndarray) or not (mask is None or isinstance(mask, np.ndarray)):
            return None
        return CPU.empty(self.plan.input_shape, supported("dy", dy.dtype), self.input_order)


@dataclass(eq=False)
class Windowed(Layer[WindowPass]):
    def _windows(self) -> Deferred[Planner]:
        raise NotImplementedError

    def _options(self) -> Options | Deferred[Options]:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        resolve(self._windows())
        resolve(self._options())


@dataclass(eq=False)
class SlidingWindows(Windowed):
    kernel: Ints
    stride: Ints | None = None
    padding: Padding = 0
    _: KW_ONLY
    dilation: Ints = 1
    ceil_mode: bool = False
    axes: Ints | None = None

    def _windows(self) -> Deferred[Planner]:
        kernel, stride, padding = self.kernel, self.stride, self.padding
        return defer(sliding, kernel, stride, padding, self.dilation, self.ceil_mode, self.axes)


@dataclass(eq=False, kw_only=True)
class PaddedWindows(SlidingWindows):
    pad_mode: PadMode = None
    pad_value: Any = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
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

    nan_policy: str = "propagate"
    nodata: Any = None
    where: Any = None
    min_count: int = 1
    fill: Any = None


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


class Selecting(Windowed):
    """A layer whose outputs are cells of its input, named by a mask."""

    def _mask_dtype(self) -> Any:
        return None

    def _key(self) -> int:
        return 0

    @overload
    def forward(self, x: Host, *, return_mask: Literal[False] = ..., out: Any = ...) -> NumPy: ...
    @overload
    def forward(
        self, x: Host, *, return_mask: Literal[True], out: Any = ...
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(self, x: object, *, return_mask: bool = ..., out: Any = ...) -> Any: ...
    def forward(self, x: Any, *, return_mask: bool = False, out: Any = None) -> Any:
        """Pool `x`. The mask is stored inside, or with `return_mask` is returned instead."""
        return self._select(x, return_mask, REFUSES_MASKS, out)

    if TYPE_CHECKING:
        __call__ = forward

    def _select(self, x: Any, return_mask: bool, where: Any, out: Any) -> Any:
        windows, options, mode = self._windows(), self._options(), mask_mode(return_mask, STORED)
        dtype, key, exposed = self._mask_dtype(), self._key(), mode is EXPOSED
        y, mask, call = pool(
            x, windows, options, self.device, out, mode, dtype, where=where, key=key
        )
        stored = None if exposed else mask
        self._saved = WindowPass(
            call.plan, call.gradient, _order_that_dy_hides(x, call.plan), stored
        )
        return (y, mask) if exposed else y

    @overload
    def backward(self, dy: Host, mask: Host | None = ..., *, out: Any = ...) -> NumPy: ...
    @overload
    def backward(self, dy: object, mask: object = ..., *, out: Any = ...) -> Any: ...
    def backward(self, dy: Any, mask: Any = None, *, out: Any = None) -> Any:
        """The gradient for the last forward pass. A `mask` overrides the stored one."""
        saved = self._from_forward()
        if saved.gradient is None:
            raise RuntimeError("the last forward pass had training=False, which has no gradient")
        if type(dy) is not np.ndarray and isinstance(self, MissingCells):
            dy = without_gaps("dy", dy)
        if out is None and saved.input_order is not None:
            out = saved.new_gradient(dy, mask)
        mask = self._chosen_mask(mask, saved.mask)
        return transfer("dy", dy, saved.plan, saved.gradient, self.device, out, mask)


class Blending(Windowed):
    """A layer whose outputs are computed from all the cells of a window."""

    def _result_dtype(self) -> Any:
        return None

    @overload
    def forward(self, x: Host, *, out: Any = ...) -> NumPy: ...
    @overload
    def forward(self, x: object, *, out: Any = ...) -> Any: ...
    def forward(self, x: Any, *, out: Any = None) -> Any:
        """Pool `x`, keeping a copy of it only if the gradient depends on it."""
        return self._blend(x, REFUSES_MASKS, out)

    if TYPE_CHECKING:
        __call__ = forward

    def _blend(self, x: Any, where: Any, out: Any) -> Any:
        windows, options, dtype = self._windows(), self._options(), self._result_dtype()
        cells, present = x, None
        reads_x = prepared(_gradient_reads_x, options)
        if where is not REFUSES_MASKS and (where is not None or type(x) is not np.ndarray):
            check_table(x, windows)
            cells = x = with_markings(x, options, where, self.device, out)
        if type(x) is Marked:
            cells, present = x.cells, None if x.where is None else snapshot("where", x.where)
            reads_x = reads_x or x.nodata is not None
        reads_x = reads_x and not _is_complex(cells)
        kept = snapshot("x", cells, self.device) if reads_x else None
        y, _, call = pool(x, windows, options, self.device, out, dtype=dtype, where=where)
        order = _order_that_dy_hides(cells, call.plan)
        self._saved = WindowPass(call.plan, call.gradient, order, None, kept, present)
        return y

    @overload
    def backward(self, dy: Host, *, out: Any = ...) -> NumPy: ...
    @overload
    def backward(self, dy: object, *, out: Any = ...) -> Any: ...
    def backward(self, dy: Any, *, out: Any = None) -> Any:
        """The gradient for the last forward pass."""
        saved = self._from_forward()
        assert saved.gradient is not None
        if type(dy) is not np.ndarray and isinstance(self, MissingCells):
            dy = without_gaps("dy", dy)
        if out is None and saved.input_order is not None:
            out = saved.new_gradient(dy, None)
        return transfer(
            "dy", dy, saved.plan, saved.gradient, self.device, out, x=saved.x, where=saved.where
        )


@dataclass(eq=False, kw_only=True)
class Summing(Blending, MissingCells):
    """A layer that adds up the cells of a window."""

    dtype: Any = None

    @overload
    def forward(self, x: Host, *, where: Any = ..., out: Any = ...) -> NumPy: ...
    @overload
    def forward(self, x: object, *, where: Any = ..., out: Any = ...) -> Any: ...
    def forward(self, x: Any, *, where: Any = None, out: Any = None) -> Any:
        """Pool `x`, keeping a copy of it only if the gradient depends on it.

        A `where` takes the place of the layer's own.
        """
        return self._blend(x, self.where if where is None else where, out)

    if TYPE_CHECKING:
        __call__ = forward

    def _result_dtype(self) -> Any:
        return self.dtype

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.dtype is not None:
            numeric("dtype", self.dtype, or_complex=True)
