"""The entries that the docstrings of `pypool.xarray` share. See ``_api/docstrings.py``."""

SHARED = {
    "obj": """
        obj : DataArray or Dataset
            The data. It may lie in memory, in a file, or in Dask arrays, which stay lazy.
    """,
    "dim": """
        dim : mapping, optional
            The size of a window along each of some dimensions.
    """,
    "windows": """
        **windows : int
            The same sizes as keywords, in place of `dim`.
    """,
    "windowed": """
        windowed : object
            It has the methods ``mean``, ``sum``, ``min``, ``max``, ``var``, ``std``, ``median``,
            ``count``, ``mode`` and ``quantile``. Each gives an object of the type of `obj`.
    """,
    "min_count": """
        min_count : int, optional
            Where NaN is left out, a window with fewer cells gives NaN.
    """,
    "weights": """
        weights : DataArray, optional
            A weight for each cell, matched by the names of its dimensions. None may be negative or
            NaN.
    """,
}
