"""Checks on the arguments that the functions share."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping

import xarray as xr

from .._spec.arguments import flag, integer


def window_sizes(
    obj: object, dim: object, keywords: Mapping[str, object], unknown_dim: type[Exception]
) -> dict[Hashable, int]:
    sizes = windows_by_dim(obj, dim, keywords, unknown_dim)
    return {name: integer(f"the window of {name!r}", size, 1) for name, size in sizes.items()}


def windows_by_dim(
    obj: object, dim: object, keywords: Mapping[str, object], unknown_dim: type[Exception]
) -> dict[Hashable, object]:
    """Check the dimensions of the windows, which are given in `dim` or as `keywords`.

    It raises `unknown_dim` for a dimension that `obj` lacks, as xarray's methods differ there.
    """
    if not isinstance(obj, (xr.DataArray, xr.Dataset)):
        raise TypeError(f"obj must be an xarray DataArray or Dataset, not {type(obj).__name__}")
    if dim is not None and not isinstance(dim, Mapping):
        raise TypeError(f"dim must map dimensions to window sizes, as {{'x': 2}} does, not {dim!r}")
    if dim is not None and keywords:
        raise ValueError(f"give the windows in dim or as keywords, not both: {dim} and {keywords}")
    sizes: dict[Hashable, object] = dict((keywords if dim is None else dim).items())
    for name in sizes:
        if name not in obj.dims:
            raise unknown_dim(f"obj has no dimension {name!r}, only {tuple(obj.dims)}")
        if math.isnan(obj.sizes[name]):
            raise ValueError(
                f"dimension {name!r} has unknown chunk sizes: call compute_chunk_sizes() on the "
                "Dask array"
            )
    return sizes


def keeps_attrs(keep_attrs: bool | None) -> bool:
    """Whether to keep the attributes. None leaves that to xarray's option of the same name."""
    if keep_attrs is None:
        return xr.get_options()["keep_attrs"] is not False
    return flag("keep_attrs", keep_attrs)
