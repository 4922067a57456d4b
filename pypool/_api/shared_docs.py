"""The entries that the docstrings of pypool's functions and layers share. See `docstrings`."""

SHARED = {
    "x": """
        x : array_like
            The input. It may be anything that ``numpy.asarray`` takes, a Dask array or a CUDA
            array.
    """,
    "dy": """
        dy : array_like
            The gradient with respect to the output of the forward pass. It has the shape of that
            output, and a floating type.
    """,
    "input_shape": """
        input_shape : sequence of int
            The shape of the array that is pooled.
    """,
    "unpooled_from": """
        y : array_like
            The pooled values.
        mask : array_like
            For each value, the index of its cell in C order within the pooled axes, or -1 for no
            cell. An entry may name any cell there. With Dask, it must lie in its own window.
    """,
    "window": """
        kernel : int, sequence of int, array of bool, Weights or Ranges
            The number of positions, or taps, that a window reads along each pooled axis. An integer
            applies to every pooled axis. Other libraries call it ``kernel_size``, ``pool_size``,
            ``block_size``, ``size`` or ``window``. An array of booleans, such as `disk` makes, is a
            footprint: only its true entries count. `Ranges` list the windows of one axis by their
            bounds. Lp and stochastic pooling take neither. Sums and means also take `Weights` in
            place of any integer.
        stride : int or sequence of int, optional
            The distance from one window to the next. It defaults to `kernel`, so that the windows
            lie side by side. Pass 1 for a sliding filter. With a footprint or `Weights`, it
            defaults to 1.
        padding : int, sequence or {"valid", "same", "same_lower", "causal"}, default 0
            The positions to add at both ends of each pooled axis. A sequence has an integer or a
            ``(before, after)`` pair for each pooled axis. "valid" adds none. "same" adds enough
            that an axis of length L has ceil(L / stride) outputs, with any spare position at the
            end, and "same_lower" puts that position at the start. "causal" pads only the start, so
            that each window ends at its own cell. By default, padded positions are ignored: they
            cannot be the maximum, and do not count towards a mean.
        dilation : int or sequence of int, default 1
            The distance from one tap of a window to the next.
        ceil_mode : bool, default False
            Whether to round the number of windows up, which keeps a last window that reaches beyond
            the end. A padding that is given by name ignores it.
    """,
    "axes": """
        axes : int or sequence of int, optional
            The pooled axes, in increasing order. All other axes keep their lengths. By default, a
            sequence of n sizes pools the last n axes, and otherwise pypool pools a series (L,), an
            image (H, W) or the images of a batch (N, C, H, W). Pass ``(0, 1)`` for a colour image
            (H, W, C), and ``(1, 2)`` for a batch (N, H, W, C).
    """,
    "edges": """
        pad_mode : {"constant", "edge", "reflect", "symmetric", "wrap"} or sequence, optional
            Gives the padding real values, as the mode of that name in ``numpy.pad`` does. A
            sequence has a mode or None for each pooled axis. The modes that ``scipy.ndimage`` calls
            "nearest", "mirror" and "reflect" are "edge", "reflect" and "symmetric" here.
        pad_value : scalar, default 0
            The value of the padding under ``pad_mode="constant"``. SciPy calls it ``cval``.
    """,
    "output_size": """
        output_size : int or sequence of int
            The length of each pooled axis in the result.
    """,
    "images": """
        x : array_like
            Floating images of shape (N, C, H, W), in either memory order. It may be a CUDA array.
    """,
    "boxes": """
        boxes : array_like
            A row of (image, x1, y1, x2, y2) for each box. Boxes may overlap, and reach beyond their
            image.
    """,
    "bins": """
        output_size : int or (int, int)
            The number of bins along the height and along the width of each box.
        spatial_scale : float, default 1
            What turns the boxes' coordinates into cells of `x`, such as 1 / 16 for a feature map
            whose stride is 16.
    """,
    "samples": """
        sampling_ratio : int, default -1
            The number of samples along each axis of a bin. If it is not above 0, a bin has as many
            as its length in cells, rounded up.
        aligned : bool, default True
            Whether cell i covers the coordinates from i to i + 1. Otherwise its centre is at i, and
            a box is at least one cell long, as in the first Detectron.
    """,
    "pooled_boxes": """
        y : array
            The bins of each box, in the shape (boxes, C, output height, output width). It has the
            type and the memory order of `x`.
    """,
    "keepdims": """
        keepdims : bool, default True
            Whether the pooled axes stay in the result, with length 1.
    """,
    "return_mask": """
        return_mask : bool, default False
            Whether to return the mask too. PyTorch calls it ``return_indices``.
    """,
    "layer_return_mask": """
        return_mask : bool, default False
            Whether every call returns ``(y, mask)``, in which case you pass that mask to
            `backward`. Otherwise the layer stores the mask, and its property ``mask`` gives it.
    """,
    "mask_dtype": """
        mask_dtype : dtype, optional
            The type of the mask, which may be any integer or floating type that holds every index.
            It defaults to int32, or to int64 if the pooled axes hold more than 2**31 cells.
    """,
    "divisor": """
        count_include_pad : bool, default False
            Whether the padded positions count in the divisor. Those that `ceil_mode` adds beyond
            the padding never count.
        divisor : float, optional
            A number to divide every sum by, in place of the number of its cells.
    """,
    "weights": """
        weights : array_like, optional
            A weight for each cell, which broadcasts to the input. It must be finite and not
            negative. A cell whose weight is 0 adds nothing, even if it is NaN. A mean divides by
            the total weight of the present cells, and is a gap where that is 0.
    """,
    "mean_dtype": """
        dtype : dtype, optional
            The type of the result. It defaults to the type of the input, or to float64 for integers
            and booleans. An integer type rounds half up and clips to its range. It turns NaN into
            `fill`, or raises a ValueError if there is none.
    """,
    "sum_dtype": """
        dtype : dtype, optional
            The type of the result. It defaults to the type that ``numpy.sum`` gives, but to float64
            for integers with weights. Other sums of integers are exact, and an integer type rounds
            a sum of floats half up. A sum that an integer type cannot hold is a ValueError.
    """,
    "ddof": """
        ddof : int, default 0
            The sum of squared deviations is divided by the number of present cells minus `ddof`. A
            window with no more than `ddof` cells gives `fill`. pandas uses 1.
    """,
    "method": """
        method : {"linear", "midpoint", "lower", "higher", "nearest"}, default "linear"
            What to give if the quantile lies between two cells, as in ``numpy.quantile``. "lower",
            "higher" and "nearest" pick one of the cells, so their result has the type of `x` by
            default.
    """,
    "p": """
        p : float, default 2
            The order of the norm. It must be finite, and at least 1.
    """,
    "draws": """
        training : bool, default True
            Whether to draw one cell of each window, with the probability x / sum(x). Otherwise the
            result is the expected value sum(x**2) / sum(x), which has no mask and no gradient.
        rng : int, Generator or None, optional
            Anything that ``numpy.random.default_rng`` takes. A given seed draws the same cells at
            any number of threads and on any device.
    """,
    "op": """
        op : {"sum", "prod", "max"}
            Whether to add the arrays, multiply them or take the greatest. In "max", the first array
            wins a tie.
    """,
    "arrays": """
        arrays : list of array_like
            Two or more arrays of one shape and type.
    """,
    "coeffs": """
        coeffs : sequence of float, optional
            For "sum" only, the number by which to multiply each array.
    """,
    "nan_policy": """
        nan_policy : {"propagate", "omit"}, default "propagate"
            With "propagate", a NaN makes the result of its windows NaN. With "omit", NaN cells are
            missing. A missing cell is left out of every window.
    """,
    "markers": """
        nodata : scalar, optional
            The no-data value. Cells that equal it are missing.
        where : array_like of bool, optional
            Booleans that broadcast to the input. Cells where they are false are missing. So are the
            cells that a masked input hides, and the result is then a masked array too.
    """,
    "min_count": """
        min_count : int, default 1
            The fewest present cells that a window needs. A window with fewer is a gap, and gives
            `fill`. pandas calls it ``min_periods``.
    """,
    "fill": """
        fill : scalar, optional
            The value of a gap. It defaults to `nodata`, then to the fill value that the input
            declares, and otherwise to NaN.
    """,
    "spread_fill": """
        fill : scalar, optional
            The value of a gap. It defaults to NaN even if you pass `nodata`, because the result is
            not on the scale of the cells.
    """,
    "device": """
        device : str, optional
            Where to compute: "cpu", "cuda", or "cuda:N" for card number N. By default, pypool
            computes where the arrays are. NumPy arrays give NumPy results on any device.
    """,
    "out": """
        out : array, optional
            An array of the result's shape and type to write into. Dask arrays take no `out`.
    """,
    "out_with_mask": """
        out : array or (array, array), optional
            An array of the result's shape and type to write into. If the mask is returned, it may
            be a pair ``(values, mask)``. Dask arrays take no `out`.
    """,
    "forward_return_mask": """
        return_mask : bool, optional
            Whether to return the mask instead of storing it. It defaults to the layer's own
            `return_mask`.
    """,
    "forward_where": """
        where : array_like of bool, optional
            Booleans that are false at the missing cells. They take the place of the layer's own
            `where`.
    """,
    "forward_weights": """
        weights : array_like, optional
            A weight for each cell. They take the place of the layer's own `weights`.
    """,
    "backward_mask": """
        mask : array_like, optional
            A mask to use in place of the stored one. It is required if `forward` returned its mask.
    """,
    "y": """
        y : array
            One value for each window. It is a Dask or CUDA array if the input is, and otherwise a
            NumPy array.
    """,
    "mask": """
        mask : array
            Only with `return_mask`. It has the shape of `y`, and holds each winner's index in C
            order within the pooled axes, which for an image of width W is row * W + column. It
            holds -1 where no cell won.
    """,
    "combined": """
        y : array
            The result, in the shape of the inputs. The sum and product of integers are float64.
        mask : array
            Only with `return_mask`. It holds the number of the array that won each cell, as int32.
    """,
    "dx": """
        dx : array
            The gradient with respect to the input of the forward pass. It has the shape of that
            input and the type of `dy`. Where windows overlap, their gradients add.
    """,
    "layer": """
        layer : callable
            Calling it runs `forward`, and `backward` then gives the gradient. Its parameters are
            attributes, which you may change between passes.
    """,
}
