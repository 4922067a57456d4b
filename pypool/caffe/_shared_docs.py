"""The entries that the docstrings of Caffe's layers share. See ``_api/docstrings.py``."""

SHARED = {
    "blobs": """
        bottom : list of Blob
            The input blobs.
        top : list of Blob
            The output blobs.
    """,
    "backward_blobs": """
        top : list of Blob
            The output blobs, with the gradient in their ``diff``.
        propagate_down : list of bool
            For each bottom, whether to compute its gradient.
        bottom : list of Blob
            The input blobs of the last forward pass.
    """,
}
