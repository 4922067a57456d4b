"""The ROIPooling layer of Caffe's Fast R-CNN fork."""

from __future__ import annotations

from dataclasses import dataclass

from .._execute.regions import pool_regions, regions_gradient
from .._spec.arguments import Int, Real, integer
from .._spec.plan import Shape
from .._spec.regions import Bins, Regions, pooling_bins
from . import _layer
from ._blob import buffers
from ._buffers import Buffer
from ._layer import Blobs, Flags, Layer
from ._memory import Array, moved
from ._mode import on_gpu


@dataclass(eq=False, repr=False, kw_only=True)
class ROIPoolingLayer(Layer[Bins, tuple[Regions, Array]]):
    """The ROIPooling layer of Fast R-CNN. The keywords are the fields of ``roi_pooling_param``.

    Its first bottom is (N, C, H, W), and its second has rows of (image, x1, y1, x2, y2). Its top
    is (rows, C, pooled_h, pooled_w). An empty bin gives 0, and a NaN never wins.

    Parameters
    ----------
    pooled_h, pooled_w : int
        The numbers of bins along the height and the width of a box.
    spatial_scale : float, default 1.0
        The factor that turns the boxes' coordinates into pixels of the first bottom.

    Returns
    -------
    layer : ROIPoolingLayer
        Call its `setup` once, and then `forward` and `backward`, each with lists of blobs.

    See Also
    --------
    read_layers : Makes the layers of a prototxt file.
    pypool.RoIPool : RoI pooling of plain arrays.

    Examples
    --------
    >>> layer = caffe.ROIPoolingLayer(pooled_h=1, pooled_w=2)
    >>> bottom, top = [caffe.Blob(1, 1, 1, 4), caffe.Blob(1, 5)], [caffe.Blob()]
    >>> bottom[0].data[...], bottom[1].data[...] = [1, 5, 2, 0], [0, 0, 0, 3, 0]
    >>> layer.setup(bottom, top)
    >>> layer.forward(bottom, top)
    >>> top[0].data.ravel().tolist()
    [5.0, 2.0]
    """

    pooled_h: Int = 0
    pooled_w: Int = 0
    spatial_scale: Real = 1.0

    def _translate(self) -> Bins:
        size = integer("pooled_h", self.pooled_h, 1), integer("pooled_w", self.pooled_w, 1)
        return pooling_bins(size, self.spatial_scale, fill_lowest=True)

    def _checked(self, bottom: Blobs, top: Blobs) -> tuple[Buffer, Buffer, list[Buffer], Shape]:
        """Check the blobs. Give the data of the bottoms and the top, and the top's shape."""
        x, boxes = _layer.counted("ROIPooling", "bottom", buffers("bottom", bottom, "data"), 2, 2)
        tops = _layer.counted("ROIPooling", "top", buffers("top", top, "data"), 1, 1)
        _layer.require_images(x.shape)
        _layer.require_floating("ROIPooling", x.dtype)
        _layer.require_top_dtype("top[0]", tops[0], x.dtype)
        # Older nets give the boxes four axes, of which all but one after the first have length 1.
        if [length for length in boxes.shape[1:] if length != 1] != [5]:
            raise ValueError(
                f"bottom[1] has shape {boxes.shape}, but must have rows of (image, x1, y1, x2, y2)"
            )
        _layer.require_own_data("ROIPooling", tops[0], x, boxes)
        return x, boxes, tops, (boxes.shape[0], x.shape[1], *self._settings.output_size)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Give the top the shape that follows from the bottoms. `forward` does this too.

        Parameters
        ----------
        %(blobs)s
        """
        *_, tops, shape = self._checked(bottom, top)
        _layer.reshaped(top, tops, shape)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        """Pool the boxes into the top's data, on the current mode's side.

        Parameters
        ----------
        %(blobs)s
        """
        x, boxes, tops, shape = self._checked(bottom, top)
        (y,), gpu = _layer.reshaped(top, tops, shape), on_gpu()
        rows, out = boxes.read(False).reshape((shape[0], 5)), (y.to_overwrite(gpu), None)
        _, mask, regions = pool_regions(x.read(gpu), rows, self._settings, None, out, True)
        self._store([x.shape, boxes.shape], (regions, mask))
        y.written(gpu)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Overwrite the first bottom's diff, unless its flag is false. The boxes get no gradient.

        Parameters
        ----------
        %(backward_blobs)s
        """
        x, boxes, tops, shape = self._checked(bottom, top)
        if not _layer.flags(propagate_down, 2)[0]:
            return
        (regions, mask), gpu = self._stored([x.shape, boxes.shape]), on_gpu()
        _layer.require_shape("top[0]", tops[0], shape)
        dy, dx = buffers("top", top, "diff")[0], buffers("bottom", bottom, "diff")[0]
        regions_gradient(dy.read(gpu), regions, None, dx.to_overwrite(gpu), moved(mask, gpu))
        dx.written(gpu)
