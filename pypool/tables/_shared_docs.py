"""The entries that the docstrings of `pypool.tables` share. See ``_api/docstrings.py``."""

SHARED = {
    "table": """
        table : DataFrame, Table or Series
            A table of pandas, Polars or Arrow, or a Series of pandas or Polars. All its columns but
            `on` and `by` are pooled, and must hold numbers or booleans.
    """,
    "on": """
        on : str, optional
            The column of times, which must be sorted within each group. It defaults to the index
            of a pandas table.
    """,
    "by": """
        by : str or list of str, optional
            The columns whose values make groups. No window has rows of two groups. The rows of a
            group need not be adjacent, and null keys form a group.
    """,
    "windowed": """
        windowed : object
            It has the methods ``mean``, ``sum``, ``min``, ``max``, ``var``, ``std``, ``median``,
            ``count``, ``mode`` and ``quantile``. They skip nulls and NaN, and ``ddof`` is 1. Each
            gives a table of the kind of `table`.
    """,
}
