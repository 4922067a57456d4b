"""The entries that the docstrings of the methods share. See ``_api/docstrings.py``."""

SHARED = {
    "keep_attrs": """
        keep_attrs : bool, optional
            Whether the result keeps the attributes of the data. It defaults to True, unless
            xarray's option of that name says otherwise for its own objects.
    """,
    "skipna": """
        skipna : bool, optional
            Whether to leave out NaN, which is the default for floating types. In xarray, a
            rolling mean, sum, minimum or maximum always does.
    """,
    "ddof": """
        ddof : int, optional
            The sum of squared deviations is divided by the number of cells minus `ddof`. It
            defaults to 0 for xarray's objects, and to 1 for tables.
    """,
    "dtype": """
        dtype : dtype, optional
            The type of the result. It defaults to the type that xarray or pandas gives.
    """,
    "result": """
        result : DataArray, Dataset or table
            An object of the type of the data, which is lazy where the data is.
    """,
}
