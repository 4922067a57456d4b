"""What a call would do, without doing it."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace

from .._core import defer, prepared
from .._execute.explanation import DryRun, Explanation
from .._execute.stores import is_store, marked_as, stand_in
from .._spec.listed import fitting, ranges_in
from .._spec.windows import Ints, Kernel, Padding, PadMode, Steps, planned, sliding
from .hints import AnyArray, Value
from .resampling import pyramid

# The parameters of the public functions that take arrays to read.
_INPUTS = ("x", "y", "dy", "mask", "where", "weights", "arrays")


def output_shape(
    input_shape: Ints,
    kernel: Kernel,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Value = 0,
) -> tuple[int, ...]:
    """Compute the shape that pooling an array would give, without the array.

    Parameters
    ----------
    %(input_shape)s
    %(window)s
    %(axes)s
    %(edges)s

    Returns
    -------
    shape : tuple of int
        The shape of the result.

    See Also
    --------
    explain : Also gives the type of the result, and how the call would run.

    Examples
    --------
    >>> pypool.output_shape((8, 64, 112, 112), 3, stride=2, padding=1)
    (8, 64, 56, 56)
    """
    windows = defer(
        sliding, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    plan = prepared(planned, windows, input_shape)
    if plan.has_ranges:
        fitting(ranges_in(windows), plan)
    return plan.output_shape


def explain(function: Callable[..., object], /, *args: object, **kwargs: object) -> Explanation:
    """Report how ``function(*args, **kwargs)`` would run.

    It checks and plans the call, but computes nothing. It does not read a Zarr, HDF5 or netCDF4
    array, and counts the whole array as copied, as the real call would read all of it. For a
    `pyramid`, the shape and type are those of the first level.

    Parameters
    ----------
    function : callable
        One of pypool's functions that compute arrays, such as `max_pool` or `pyramid`.
    *args
        The positional arguments of the call.
    **kwargs
        The keyword arguments of the call.

    Returns
    -------
    report : Explanation
        It prints as a table. Its attributes ``output_shape`` and ``dtype`` describe the result.
        ``backend``, ``loop``, ``instruction_set`` and ``threads`` say what would run, and the names
        of loops may change. ``scratch_bytes`` is the temporary memory of all threads, and
        ``copied_bytes`` is the size of any whole copies of arrays. None stands for what does not
        apply.

    See Also
    --------
    output_shape : Gives only the shape, and needs no array.
    show_config : Prints what this installation runs on.

    Examples
    --------
    >>> report = pypool.explain(pypool.max_pool, np.zeros((8, 16), "f4")[:, :8], 3, stride=2)
    >>> report.output_shape, report.backend, report.copied_bytes
    ((3, 3), 'cpu', 0)
    """
    if not _computes_arrays(function):
        raise TypeError(f"function must be one of pypool's that compute arrays, not {function!r}")
    signature = inspect.signature(function)
    arguments = dict(signature.bind(*args, **kwargs).arguments)
    arguments |= arguments.pop("options", {})  # those of a pyramid
    if "rng" in arguments:
        arguments["rng"] = copy.deepcopy(arguments["rng"])  # a call draws from it
    takes_where = "where" in signature.parameters or function is pyramid
    unread_bytes = _replace_stores(arguments, takes_where)
    arguments["device"] = DryRun(arguments.get("device"))
    explanation = function(**arguments)
    assert isinstance(explanation, Explanation)
    if explanation.copied_bytes is None:
        return explanation
    return replace(explanation, copied_bytes=explanation.copied_bytes + unread_bytes)


def _computes_arrays(function: object) -> bool:
    """Whether `function` is one of pypool's that takes a `device`, and so also a DryRun."""
    if not inspect.isfunction(function) or function.__module__ != "pypool":
        return False
    return "device" in (function.__kwdefaults__ or ()) or function is pyramid


def _replace_stores(arguments: dict[str, object], takes_where: bool) -> int:
    """Put stand-ins for the Zarr, HDF5 and netCDF4 arrays in `arguments`, and return their bytes.

    A function that `takes_where` also honours the fill values that its `x` declares.
    """
    sizes = []

    def unread(array: object) -> AnyArray:
        if not is_store(array):
            return array
        cells = stand_in(array)
        sizes.append(cells.nbytes)
        return cells

    x = arguments.get("x")
    for name in arguments.keys() & _INPUTS:
        given = arguments[name]
        if isinstance(given, (list, tuple)) and not set(map(type, given)) <= {int, float}:
            arguments[name] = [unread(entry) for entry in given]
        else:
            arguments[name] = unread(given)
    if takes_where and is_store(x):
        where, nodata, device, out = map(arguments.get, ("where", "nodata", "device", "out"))
        if isinstance(out, (list, tuple)) and out:  # the values and the mask, or the levels
            out = out[0]
        arguments["x"] = marked_as(x, arguments["x"], where, nodata, device, out)
    return sum(sizes)
