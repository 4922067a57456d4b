"""The entries that the docstrings of the PyTorch dialect share. See ``_api/docstrings.py``."""

SHARED = {
    "regions": """
        input : Tensor
            The images, of shape (N, C, H, W) and a floating type.
        boxes : Tensor or list of Tensor
            Rows of (image, x1, y1, x2, y2), or for each image, rows of (x1, y1, x2, y2). They get
            no gradient. They may lie on any device, but the host waits to check them.
        output_size : int or (int, int)
            The numbers of bins along the height and the width of a box.
        spatial_scale : float, default 1.0
            The factor that turns the boxes' coordinates into pixels of `input`.
    """,
    "pooled_regions": """
        output : Tensor
            It is contiguous, and has the shape (boxes, C, *output_size).
    """,
    "input": """
        input : Tensor
            The input, with an axis of channels before the pooled axes, and perhaps a batch axis
            before that.
    """,
    "window": """
        kernel_size : int or sequence of int
            The size of a window along each pooled axis.
        stride : int or sequence of int, optional
            The distance from one window to the next. It defaults to `kernel_size`.
    """,
    "padding": """
        padding : int, sequence or {"valid", "same", "same_lower", "causal"}, default 0
            The positions to add at both ends of each pooled axis. Beyond what PyTorch takes, it may
            hold a ``(before, after)`` pair for each axis, or be a name, as in ``pypool.max_pool``.
    """,
    "dilation": """
        dilation : int or sequence of int, default 1
            The distance from one position of a window to the next.
    """,
    "ceil_mode": """
        ceil_mode : bool, default False
            Whether to round the number of windows up, which keeps a last window that reaches beyond
            the end.
    """,
    "return_indices": """
        return_indices : bool, default False
            Whether to return the indices of the maxima too.
    """,
    "count_include_pad": """
        count_include_pad : bool, default True
            Whether the padded positions count in the divisor.
    """,
    "divisor_override": """
        divisor_override : int, optional
            A number to divide every sum by, in place of the size of its window.
    """,
    "output_size": """
        output_size : int, None or a sequence of those
            The length of each pooled axis in the result. None keeps the length of the input.
    """,
    "norm_type": """
        norm_type : float or Tensor
            The exponent p in ``sum(x ** p) ** (1 / p)``. A tensor gets a gradient, so a module
            learns a parameter that you pass here.
    """,
    "where": """
        where : Tensor of bool, optional
            Booleans that broadcast to the input. Cells where they are false are left out. A window
            with no cell left gives 0, and the index -1 if indices are returned.
    """,
    "unpooled_from": """
        input : Tensor
            The pooled values.
        indices : Tensor
            The indices that max pooling returned with those values.
    """,
    "unpooled_size": """
        output_size : sequence of int, optional
            The shape of the result, or only the lengths of its pooled axes. Pass it if the windows
            did not cover the whole input.
    """,
    "output": """
        output : Tensor
            One value for each window.
    """,
    "indices": """
        indices : Tensor
            Only with `return_indices`. It holds the index of each maximum within its flattened
            pooled axes, as int64.
    """,
    "unpooled": """
        output : Tensor
            The values in their cells, with zeros elsewhere.
    """,
    "module": """
        module : torch.nn.Module
            Call it as ``module(input)``, or as ``module(input, where=present)`` to leave out the
            cells where a boolean tensor is false. It runs PyTorch's own operator where that is
            faster.
    """,
    "unpool_module": """
        module : torch.nn.Module
            Call it as ``module(input, indices, output_size=None)``. It runs PyTorch's own operator
            where that is faster.
    """,
}
