"""The entries that the docstrings of `pypool.xarray` share. See ``_api/docstrings.py``."""

SHARED = {
    "obj": """
        obj : DataArray or Dataset
            The data. It may lie in memory, in a file, or in Dask arrays, which stay lazy.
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
    "keep_attrs": """
        keep_attrs : bool, optional
            Whether the result keeps the attributes of the data. It defaults to xarray's option of
            that name, and otherwise to True.
    """,
    "skipna": """
        skipna : bool, optional
            Whether to leave out NaN, which is the default for floating types. As in xarray, a
            rolling mean, sum, minimum or maximum always does.
    """,
    "ddof": """
        ddof : int, default 0
            The sum of squared deviations is divided by the number of cells minus `ddof`.
    """,
    "dtype": """
        dtype : dtype, optional
            The type of the result. It defaults to the type that xarray gives.
    """,
    "result": """
        result : DataArray or Dataset
            An object of the type of the data, which is lazy where the data is.
    """,
}
