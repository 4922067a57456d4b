"""Caffe's Pooling layer."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import InitVar, dataclass
from typing import Any, NamedTuple, cast

from .. import _core
from .._dialect import MAX, PADDED_AVERAGE
from .._execute.pooling import StoredMask, pool, transfer
from .._spec import dtypes
from .._spec.arguments import Int, flag, integer, is_sequence
from .._spec.operations import EXTREMUM_BACKWARD, Average, Operation, Options
from .._spec.options import generator, stochastic_key
from .._spec.plan import Axis, Plan, Shape
from .._spec.planning import EXPOSED, STORED, mask_type
from .._spec.windows import Ints
from . import _layer
from ._blob import buffers
from ._buffers import Buffer
from ._enums import Engine, Phase, Pool, RoundMode, enum_name
from ._layer import Blobs, Flags, Layer
from ._memory import Array, moved
from ._mode import on_gpu

_Pair = tuple[int, int]


class _Windows(NamedTuple):
    kernel: _Pair | None  # None follows the input
    stride: _Pair
    pad: _Pair
    dilation: _Pair
    ceil: bool


class _Settings(NamedTuple):
    pool: str
    windows: _Windows
    training: bool
    average: Options
    average_backward: Options


class _CheckedBlobs(NamedTuple):
    """The last bottom and single top that passed the checks, with their plan."""

    settings: _Settings
    bottom: weakref.ref[Buffer]
    top: weakref.ref[Buffer]
    plan: Plan


@dataclass(eq=False, repr=False, kw_only=True)
class PoolingLayer(Layer[_Settings, StoredMask]):
    """Caffe's Pooling layer. The keywords are the fields of ``pooling_param``.

    It takes one (N, C, H, W) bottom and one top. A second top exposes the mask of MAX. An
    enumeration may be given by its name or by Caffe's number for it.

    Parameters
    ----------
    pool : {"MAX", "AVE", "STOCHASTIC"} or int, default "MAX"
        The statistic. Dragon's "AVG" is another name for "AVE".
    kernel_size : int or (int, int), optional
        The size of a window. Give this, or both `kernel_h` and `kernel_w`, or `global_pooling`. As
        in Caffe's forks, this field, `stride`, `pad` and `dilation` may be (height, width).
    kernel_h, kernel_w : int, optional
        The height and the width of a window.
    stride : int or (int, int), default 1
        The distance from one window to the next.
    stride_h, stride_w : int, optional
        The stride along each axis, in place of `stride`.
    pad : int or (int, int), default 0
        The positions to add at both ends of each axis.
    pad_h, pad_w : int, optional
        The padding along each axis, in place of `pad`.
    dilation : int or (int, int), default 1
        The distance from one position of a window to the next.
    avg_include_pad : bool, default True
        Whether AVE counts the padding in its divisor, as Caffe does. Otherwise it counts only the
        real cells.
    global_pooling : bool, default False
        Whether one window covers the whole image.
    round_mode : {"CEIL", "FLOOR"} or int, default "CEIL"
        How the number of windows is rounded.
    engine : str or int, default "DEFAULT"
        It must be the name or number of an engine of Caffe or its forks, and is otherwise ignored.
    phase : {"TRAIN", "TEST"} or int, default "TRAIN"
        In "TRAIN", STOCHASTIC draws a cell. In "TEST", it gives the expected value, which has no
        gradient.
    seed : int, Generator or None, optional
        The seed of those draws. It may be anything that ``numpy.random.default_rng`` takes.
    method : str or int, optional
        Dragon's name for `pool`.
    kernel : int or (int, int), optional
        Dragon's name for `kernel_size`.

    Returns
    -------
    layer : PoolingLayer
        Call its `setup` once, and then `forward` and `backward`, each with lists of blobs.

    See Also
    --------
    read_layers : Makes the layers of a prototxt file.
    pypool.MaxPool : Max pooling of plain arrays.

    Examples
    --------
    >>> layer = caffe.PoolingLayer(pool="MAX", kernel_size=2, stride=2)
    >>> bottom, top = [caffe.Blob(1, 1, 1, 3)], [caffe.Blob(), caffe.Blob()]
    >>> bottom[0].data[...] = [1, 5, 2]
    >>> layer.setup(bottom, top)
    >>> layer.forward(bottom, top)
    >>> top[0].data.ravel().tolist(), top[1].data.ravel().tolist()
    ([5.0, 2.0], [1.0, 2.0])
    >>> top[0].diff[...] = [10, 20]
    >>> layer.backward(top, [True], bottom)
    >>> bottom[0].diff.ravel().tolist()
    [0.0, 10.0, 20.0]
    """

    pool: Pool | None = None
    kernel_size: Ints | None = None
    kernel_h: Int | None = None
    kernel_w: Int | None = None
    stride: Ints | None = None
    stride_h: Int | None = None
    stride_w: Int | None = None
    pad: Ints | None = None
    pad_h: Int | None = None
    pad_w: Int | None = None
    dilation: Ints = 1
    avg_include_pad: bool = True
    global_pooling: bool = False
    round_mode: RoundMode = "CEIL"
    engine: Engine = "DEFAULT"
    phase: Phase = "TRAIN"
    seed: Any = None  # whatever numpy.random.default_rng takes
    method: InitVar[Pool | None] = None
    kernel: InitVar[Ints | None] = None

    def __post_init__(
        self,
        method: Pool | None = None,  # noqa: RUF033 (unpickling passes no arguments)
        kernel: Ints | None = None,  # noqa: RUF033
    ) -> None:
        if kernel is not None:
            if self.kernel_size is not None:
                raise ValueError("give kernel_size or kernel, its other name, but not both")
            _per_axis("kernel", kernel, 1)  # so that an error names the caller's keyword
            self.kernel_size = kernel
        if method is None:
            self.pool = "MAX" if self.pool is None else cast(Pool, enum_name("pool", self.pool))
        elif self.pool is None:
            self.pool = cast(Pool, enum_name("method", method))
        else:
            raise ValueError("give pool or method, its other name, but not both")
        self._last_checked: _CheckedBlobs | None = None
        super().__post_init__()

    def __setattr__(self, name: str, value: object) -> None:
        if name == "seed":
            self._generator = generator(value)
        super().__setattr__(name, value)

    def _translate(self) -> _Settings:
        method = enum_name("pool", self.pool)
        kernel = self._pair("kernel_size", "kernel_h", "kernel_w", least=1)
        stride = self._pair("stride", "stride_h", "stride_w", least=1) or (1, 1)
        pad = self._pair("pad", "pad_h", "pad_w", least=0) or (0, 0)
        dilation = _per_axis("dilation", self.dilation, 1)
        if flag("global_pooling", self.global_pooling):
            # Real files write out the defaults, and Caffe lets them.
            if kernel is not None or stride != (1, 1) or pad != (0, 0):
                raise ValueError(
                    "global_pooling allows no kernel, stride or pad, "
                    f"but has kernel {kernel}, stride {stride} and pad {pad}"
                )
            if dilation != (1, 1):
                raise ValueError(f"global_pooling allows no dilation, but has {dilation}")
        elif kernel is None:
            raise ValueError("give kernel_size, or kernel_h and kernel_w, or global_pooling")
        elif any(p > (k - 1) * d for p, k, d in zip(pad, kernel, dilation, strict=True)):
            dilated = "" if dilation == (1, 1) else f", dilated by {dilation}"
            raise ValueError(f"pad {pad} must be less than the kernel {kernel}{dilated}")
        if method == "STOCHASTIC" and any(pad):
            raise ValueError(f"STOCHASTIC pooling allows no padding, but pad is {pad}")
        enum_name("engine", self.engine)
        ceil = enum_name("round_mode", self.round_mode) == "CEIL"
        training = enum_name("phase", self.phase) == "TRAIN"
        padded = flag("avg_include_pad", self.avg_include_pad)
        average = PADDED_AVERAGE._replace(average=Average(count_padding=padded))
        backward = average._replace(operation=Operation.AVERAGE_BACKWARD)
        windows = _Windows(kernel, stride, pad, dilation, ceil)
        return _Settings(method, windows, training, average, backward)

    def _pair(self, single: str, height: str, width: str, least: int) -> _Pair | None:
        """The height and width from either the field `single` or the two others, or None."""
        given = {
            name: value
            for name in (single, height, width)
            if (value := getattr(self, name)) is not None
        }
        if not given:
            return None
        if list(given) == [single]:
            return _per_axis(single, given[single], least)
        if list(given) == [height, width]:
            return integer(height, given[height], least), integer(width, given[width], least)
        raise ValueError(
            f"give either {single}, or both {height} and {width}, not {' with '.join(given)}"
            + (" alone" if len(given) == 1 else "")
        )

    def _checked(self, bottom: Blobs, top: Blobs) -> tuple[Plan, Buffer, list[Buffer]]:
        """Check the blobs, and return the plan, the bottom's data and the tops' data."""
        settings = self._settings
        bottoms, tops = buffers("bottom", bottom, "data"), buffers("top", top, "data")
        # A buffer's shape, type and memory never change, so the same ones need no second check.
        last = self._last_checked
        if (
            last is not None
            and last.settings is settings
            and len(bottoms) == len(tops) == 1
            and last.bottom() is bottoms[0]
            and last.top() is tops[0]
        ):
            return last.plan, bottoms[0], tops
        plan = self._plan_for(bottoms, tops)
        if len(tops) == 1:
            references = weakref.ref(bottoms[0]), weakref.ref(tops[0])
            self._last_checked = _CheckedBlobs(settings, *references, plan)
        return plan, bottoms[0], tops

    def _plan_for(self, bottoms: list[Buffer], tops: list[Buffer]) -> Plan:
        """Check the number, types and memory of the blobs, and plan the windows."""
        settings = self._settings
        method = settings.pool
        (x,) = _layer.counted("Pooling", "bottom", bottoms, 1, 1)
        _layer.counted(f"{method} pooling", "top", tops, 1, 2 if method == "MAX" else 1)
        plan = _core.prepared(_plan, x.shape, settings.windows)
        dtype = x.dtype
        if method != "MAX":
            _layer.require_floating(f"{method} pooling", dtype)
        _layer.require_top_dtype("top[0]", tops[0], dtype)
        _layer.require_own_data("Pooling", x, *tops)
        if len(tops) == 2:
            _layer.require_top_dtype("top[1]", tops[1], dtype, dtypes.INT32)
            _require_exact_indices(plan, tops[1].dtype if tops[1].is_ours else dtype)
        return plan

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Give the tops the shape that follows from the bottom. `forward` does this too.

        Parameters
        ----------
        %(blobs)s
        """
        plan, _, tops = self._checked(bottom, top)
        _layer.reshaped(top, tops, plan.output_shape)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        """Pool the bottom's data into the first top's, on the current mode's side.

        Parameters
        ----------
        %(blobs)s
        """
        plan, x, tops = self._checked(bottom, top)
        settings, gpu = self._settings, on_gpu()
        tops = _layer.reshaped(top, tops, plan.output_shape)
        source, out = x.read(gpu), tops[0].to_overwrite(gpu)
        stored_mask = None
        if len(tops) == 2:
            mask = tops[1].to_overwrite(gpu)
            pool(source, plan, MAX, None, (out, mask), EXPOSED, mask.dtype)
        elif settings.pool == "AVE":
            pool(source, plan, settings.average, None, out)
        elif settings.pool == "STOCHASTIC" and not settings.training:
            pool(source, plan, Options(Operation.STOCHASTIC_INFERENCE), None, out)
        else:
            options, key = MAX, 0
            if settings.pool == "STOCHASTIC":
                options, key = Options(Operation.STOCHASTIC), stochastic_key(True, self._generator)
            _, stored_mask, _ = pool(source, plan, options, None, out, STORED, key=key)
        if stored_mask is None:
            self.__dict__["_saved"] = None
        else:
            self._store([plan.input_shape], stored_mask)
        for data in tops:
            data.written(gpu)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Overwrite the bottom's diff from the first top's, unless its flag is false.

        Parameters
        ----------
        %(backward_blobs)s
        """
        plan, x, tops = self._checked(bottom, top)
        if not _layer.flags(propagate_down, 1)[0]:
            return
        settings, gpu = self._settings, on_gpu()
        _layer.require_floating("a gradient", x.dtype)
        if settings.pool == "STOCHASTIC" and not settings.training:
            raise RuntimeError("STOCHASTIC pooling has no gradient in the TEST phase")
        options = settings.average_backward if settings.pool == "AVE" else EXTREMUM_BACKWARD
        mask: StoredMask | Array | None = None
        if options is EXTREMUM_BACKWARD and len(tops) == 1:
            mask = self._stored([plan.input_shape])
            if (array := moved(mask.array, gpu)) is not mask.array:
                mask = mask._replace(array=array)
        for number, data in enumerate(tops):
            _layer.require_shape(f"top[{number}]", data, plan.output_shape)
        if len(tops) == 2:
            mask = tops[1].read(gpu)
        dy, dx = buffers("top", top, "diff")[0], buffers("bottom", bottom, "diff")[0]
        transfer("top[0].diff", dy.read(gpu), plan, options, None, dx.to_overwrite(gpu), mask)
        dx.written(gpu)


def _per_axis(name: str, value: Ints, least: int) -> _Pair:
    entries = cast("Sequence[int]", value if is_sequence(value) else (value,))
    if len(entries) not in (1, 2):
        raise ValueError(f"{name} has {len(entries)} entries, but the layer pools 2 axes")
    return integer(name, entries[0], least), integer(name, entries[-1], least)


def _require_exact_indices(plan: Plan, dtype: dtypes.DType) -> None:
    """Raise unless a mask top of this type holds every index of a plane exactly."""
    try:
        mask_type(plan, EXPOSED, dtype)
    except ValueError as error:
        raise ValueError(
            f"top[1] cannot be the mask ({error}): leave it out, or make it an int32 Blob"
        ) from None


def _plan(shape: Shape, settings: _Windows) -> Plan:
    """The windows that Caffe lays over a bottom of this shape, empty ones included."""
    _layer.require_images(shape)
    per_axis = zip(
        ("height", "width"),
        shape[2:],
        settings.kernel or shape[2:],
        settings.stride,
        settings.pad,
        settings.dilation,
        strict=True,
    )
    windows = []
    for name, length, kernel, stride, pad, dilation in per_axis:
        extent = integer(f"the kernel's {name}", (kernel - 1) * dilation + 1, 1)
        # The OpenCL branch, where dilation comes from, looks at each axis's own padding.
        padded = any(settings.pad) if settings.dilation == (1, 1) else pad > 0
        rounding = _core.caffe_rounding(settings.ceil, padded)
        outputs = _core.count_windows(rounding, length, extent, stride, pad, pad)
        if outputs < 1:
            raise ValueError(
                f"the {name} {length} of bottom[0] gives no output "
                f"with kernel {kernel}, stride {stride} and pad {pad}"
                + (f", dilated by {dilation}" if dilation > 1 else "")
            )
        windows.append(Axis(length, outputs, kernel, stride, dilation, pad, pad))
    return Plan(shape, (2, 3), tuple(windows))
