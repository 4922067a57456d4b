"""Caffe's spatial pyramid pooling, which joins the results of several Pooling layers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from .._execute.eltwise import combine
from .._spec.arguments import Int, integer
from .._spec.operations import Operation, Options
from .._spec.options import generator
from .._spec.plan import Shape
from . import _layer
from ._blob import Blob, buffers
from ._buffers import Buffer
from ._enums import Engine, Phase, Pool, enum_name
from ._layer import Blobs, Flags, Layer
from ._mode import on_gpu
from ._pooling_layer import PoolingLayer

_HIGHEST_PYRAMID = 31


class _Level(NamedTuple):
    layer: PoolingLayer
    top: Blob


@dataclass(eq=False, repr=False, kw_only=True)
class SPPLayer(Layer[tuple[int, str, str], list[_Level]]):
    """Caffe's SPP layer. The keywords are the fields of ``spp_param``.

    It takes one (N, C, H, W) bottom. Level l pools it into 2**l bins along each axis, and the top
    has the levels of each image in one row. With one level the top is (N, C, 1, 1).

    Parameters
    ----------
    pyramid_height : int
        The number of levels. As in Caffe, an image that is too small for a level is an error.
    pool : {"MAX", "AVE", "STOCHASTIC"} or int, default "MAX"
        The statistic.
    engine : str or int, default "DEFAULT"
        It must be the name or number of an engine of Caffe or its forks, and is otherwise ignored.
    phase : {"TRAIN", "TEST"} or int, default "TRAIN"
        The phase of STOCHASTIC pooling.
    seed : int, Generator or None, optional
        The seed of its draws.

    Returns
    -------
    layer : SPPLayer
        Call its `setup` once, and then `forward` and `backward`, each with lists of blobs.

    See Also
    --------
    read_layers : Makes the layers of a prototxt file.
    PoolingLayer : Computes each level.

    Examples
    --------
    >>> layer = caffe.SPPLayer(pyramid_height=2)
    >>> bottom, top = [caffe.Blob(1, 1, 2, 2)], [caffe.Blob()]
    >>> bottom[0].data[...] = [[1, 5], [2, 0]]
    >>> layer.setup(bottom, top)
    >>> layer.forward(bottom, top)
    >>> top[0].data.tolist()
    [[5.0, 1.0, 5.0, 2.0, 0.0]]
    """

    pyramid_height: Int = 0
    pool: Pool = "MAX"
    engine: Engine = "DEFAULT"
    phase: Phase = "TRAIN"
    seed: Any = None  # whatever numpy.random.default_rng takes

    def __setattr__(self, name: str, value: object) -> None:
        if name == "seed":
            self._generator = generator(value)
        super().__setattr__(name, value)

    def _translate(self) -> tuple[int, str, str]:
        enum_name("engine", self.engine)
        height = integer("pyramid_height", self.pyramid_height, 1, _HIGHEST_PYRAMID)
        return height, enum_name("pool", self.pool), enum_name("phase", self.phase)

    def _levels(self, bottom: Blobs, top: Blobs) -> tuple[list[_Level], Buffer]:
        """Check the blobs, and give the top its shape. Give new levels, and the top's data."""
        (x,) = _layer.counted("SPP", "bottom", buffers("bottom", bottom, "data"), 1, 1)
        tops = _layer.counted("SPP", "top", buffers("top", top, "data"), 1, 1)
        _layer.require_images(x.shape)
        _layer.require_top_dtype("top[0]", tops[0], x.dtype)
        _layer.require_own_data("SPP", x, *tops)
        levels = [
            _Level(self._pooling(number, x.shape), Blob(dtype=x.dtype))
            for number in range(self._settings[0])
        ]
        for layer, own_top in levels:
            layer.setup(bottom, [own_top])
        return levels, _layer.reshaped(top, tops, _joined_shape(levels))[0]

    def _pooling(self, number: int, shape: Shape) -> PoolingLayer:
        (_, pool, phase), bins = self._settings, 2**number
        kernel = [-(-length // bins) for length in shape[2:]]
        pad = [(k * bins - length + 1) // 2 for k, length in zip(kernel, shape[2:], strict=True)]
        try:
            return PoolingLayer(
                pool=cast(Pool, pool),
                kernel_size=kernel,
                stride=kernel,
                pad=pad,
                phase=cast(Phase, phase),
                seed=self._generator,
            )
        except ValueError as error:
            problem = f"bottom[0] of shape {shape} cannot have the {bins} x {bins} bins"
            raise ValueError(f"{problem} of level {number}: {error}") from None

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Give the top the shape that follows from the bottom. `forward` does this too.

        Parameters
        ----------
        %(blobs)s
        """
        self._levels(bottom, top)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        """Pool each level on the current mode's side. The small results are joined on the host.

        Parameters
        ----------
        %(blobs)s
        """
        levels, y = self._levels(bottom, top)
        for layer, own_top in levels:
            layer.forward(bottom, [own_top])
        rows = [own.const_data.reshape(own.num, _row_length(own)) for _, own in levels]
        np.asarray(y.to_overwrite(False))[...] = np.hstack(rows).reshape(y.shape)
        y.written(False)
        self._store([tuple(bottom[0].shape)], levels)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Overwrite the bottom's diff with the sum of the levels', unless its flag is false.

        Parameters
        ----------
        %(backward_blobs)s
        """
        (dx,) = _layer.counted("SPP", "bottom", buffers("bottom", bottom, "diff"), 1, 1)
        (dy,) = _layer.counted("SPP", "top", buffers("top", top, "diff"), 1, 1)
        if not _layer.flags(propagate_down, 1)[0]:
            return
        levels, gpu, terms = self._stored([dx.shape]), on_gpu(), []
        _layer.require_shape("top[0]", dy, _joined_shape(levels))
        ends = np.cumsum([_row_length(own_top) for _, own_top in levels])
        rows = np.asarray(dy.read(False)).reshape(dx.shape[0], ends[-1])
        for (layer, own_top), part in zip(levels, np.hsplit(rows, ends[:-1]), strict=True):
            own_top.diff[...] = part.reshape(own_top.shape)
            own_bottom = Blob(*dx.shape, dtype=dx.dtype)
            layer.backward([own_top], [True], [own_bottom])
            terms.append(buffers("bottom", [own_bottom], "diff")[0].read(gpu))
        total = Options(Operation.ELTWISE_SUM, coeffs=(1.0,) * len(terms))
        combine(total, terms, None, dx.to_overwrite(gpu))
        dx.written(gpu)


def _row_length(level: Blob) -> int:
    return level.channels * level.height * level.width


def _joined_shape(levels: list[_Level]) -> Shape:
    if len(levels) == 1:
        return levels[0].top.shape
    return levels[0].top.num, sum(_row_length(top) for _, top in levels)
