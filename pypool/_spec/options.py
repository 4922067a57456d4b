"""Check the public options of each operation, and turn them into Options."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arguments import LARGEST_SIZE, choice, flag, integer, is_sequence, real
from .numbers import scalar
from .operations import (
    METHODS,
    Average,
    Extremum,
    Lp,
    Missing,
    Mode,
    Operation,
    Options,
    Quantile,
    Variance,
)


def missing_options(
    nan_policy: str, nodata: object = None, min_count: object = 1, fill: object = None
) -> Missing:
    return Missing(
        omit_nan=choice("nan_policy", nan_policy, ("propagate", "omit")) == "omit",
        nodata=None if nodata is None else scalar("nodata", nodata),
        fill=None if fill is None else scalar("fill", fill),
        min_count=integer("min_count", min_count, 0, LARGEST_SIZE),
    )


def statistic_options(
    name: str, nan_policy: str, nodata: object = None, min_count: object = 1, fill: object = None
) -> Options:
    """The options of a statistic that has no parameters, by its name in the table of operations."""
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.named(name), missing=missing)


def extremum_options(
    minimum: bool, nan_policy: str, nodata: object, min_count: object, fill: object
) -> Options:
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.EXTREMUM, missing=missing, extremum=Extremum(minimum))


def average_options(
    count_include_pad: bool = False,
    divisor: float | None = None,
    nan_policy: str = "propagate",
    nodata: object = None,
    min_count: object = 1,
    fill: object = None,
) -> Options:
    rounded = 0.0 if divisor is None else real("divisor", divisor)
    if divisor is not None and rounded == 0:
        raise ValueError(f"divisor must not be {divisor}")
    rest = float(int(divisor) - int(rounded)) if divisor and abs(rounded) >= 2**53 else 0.0
    average = Average(flag("count_include_pad", count_include_pad), rounded, rest)
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.AVERAGE, missing=missing, average=average)


def variance_options(
    root: bool, ddof: int, nan_policy: str, nodata: object, min_count: object, fill: object
) -> Options:
    variance = Variance(root, integer("ddof", ddof, 0))
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.VARIANCE, missing=missing, variance=variance)


def quantile_options(
    q: float,
    method: str,
    nan_policy: str,
    nodata: object = None,
    min_count: object = 1,
    fill: object = None,
) -> Options:
    if not 0 <= real("q", q) <= 1:
        raise ValueError(f"q must be between 0 and 1, not {q}")
    quantile = Quantile(float(q), METHODS.index(choice("method", method, METHODS)))
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.QUANTILE, missing=missing, quantile=quantile)


def mode_options(
    ties: str, nan_policy: str, nodata: object = None, min_count: object = 1, fill: object = None
) -> Options:
    mode = Mode(first_tie=choice("ties", ties, ("smallest", "first")) == "first")
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.MODE, missing=missing, mode=mode)


def lp_options(p: float) -> Options:
    if real("p", p) < 1:
        raise ValueError(f"p must be at least 1, not {p}")
    return Options(Operation.LP, lp=Lp(float(p)))


def generator(rng: Any) -> np.random.Generator:
    """`rng` is anything that NumPy takes as a seed."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng {rng!r} cannot seed numpy.random.default_rng: {error}") from None


def stochastic_options(training: bool) -> Options:
    draws = flag("training", training)
    return Options(Operation.STOCHASTIC if draws else Operation.STOCHASTIC_INFERENCE)


def stochastic_key(training: bool, rng: object) -> int:
    """The key of one call's random draws. Only training advances `rng`."""
    source = generator(rng)
    return int(source.integers(2**64, dtype=np.uint64)) if flag("training", training) else 0


def eltwise_options(op: str, coeffs: object, count: int | None = None) -> Options:
    """The options for `count` arrays, if that number is known yet."""
    operation = Operation.named("ELTWISE_" + choice("op", op, ("sum", "prod", "max")).upper())
    if coeffs is None:
        return Options(operation, coeffs=(1.0,) * (count or 0))
    if op != "sum":
        raise ValueError(f"coeffs apply only to op 'sum', not to {op!r}")
    if not is_sequence(coeffs):
        raise TypeError(f"coeffs must be a sequence with one number per array, not {coeffs!r}")
    numbers = tuple(real("each entry of coeffs", coeff) for coeff in coeffs)
    if count not in (None, len(numbers)):
        raise ValueError(f"coeffs has {len(numbers)} entries for {count} arrays")
    return Options(operation, coeffs=numbers)


def eltwise_name(options: Options) -> str:
    return options.operation.name.split("_")[1].lower()


def term_count(arrays: object) -> int:
    if not isinstance(arrays, (list, tuple)):
        raise TypeError(f"arrays must be a list or tuple of arrays, not {type(arrays).__name__}")
    if len(arrays) < 2:
        raise ValueError(f"arrays must hold two or more arrays, not {len(arrays)}")
    return len(arrays)
