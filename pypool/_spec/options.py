"""Check the public options of each operation, and turn them into Options."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import numpy as np
from numpy.typing import NDArray

from .arguments import LARGEST_SIZE, Int, Real, choice, flag, integer, is_sequence, real, synonyms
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

if TYPE_CHECKING:  # NumPy loads numpy.random only on first use
    from numpy.random import BitGenerator, Generator, SeedSequence

    Seed = (
        Int
        | Sequence[int]
        | NDArray[np.integer[Any]]
        | SeedSequence
        | BitGenerator
        | Generator
        | None
    )

NanPolicy = Literal["propagate", "omit"]
Method = Literal["linear", "midpoint", "lower", "higher", "nearest"]
Ties = Literal["smallest", "first"]
EltwiseOp = Literal["sum", "prod", "max"]

_NAN_POLICY_ADVICE = {
    **synonyms("nan_policy", dict.fromkeys(("skip", "skipna", "ignore", "drop", "true"), "omit")),
    "raise": "pypool does not raise on NaN, so test numpy.isnan(x).any() before the call",
}
_METHOD_ADVICE = synonyms("method", {"low": "lower", "high": "higher", "upper": "higher"})
_ELTWISE_ADVICE = {
    **synonyms("op", {"add": "sum", "mul": "prod", "multiply": "prod", "maximum": "max"}),
    **dict.fromkeys(
        ("mean", "avg", "average"), "write op='sum', with coeffs=[1 / n] * n for n arrays"
    ),
    **dict.fromkeys(("sub", "subtract"), "write op='sum', coeffs=[1, -1]"),
}


def missing_options(
    nan_policy: str, nodata: object = None, min_count: object = 1, fill: object = None
) -> Missing:
    policy = choice("nan_policy", nan_policy, get_args(NanPolicy), _NAN_POLICY_ADVICE)
    return Missing(
        omit_nan=policy == "omit",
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
    divisor: Real | None = None,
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
    root: bool, ddof: Int, nan_policy: str, nodata: object, min_count: object, fill: object
) -> Options:
    variance = Variance(root, integer("ddof", ddof, 0))
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.VARIANCE, missing=missing, variance=variance)


def share_of(q: object) -> float:
    share = real("q", q)
    if not 0 <= share <= 1:
        remedy = f": for that percentile, write q={share / 100:g}" if 1 < share <= 100 else ""
        raise ValueError(f"q must be between 0 and 1, not {q}{remedy}")
    return share


def quantile_options(
    q: object,
    method: str,
    nan_policy: str,
    nodata: object = None,
    min_count: object = 1,
    fill: object = None,
) -> Options:
    share = share_of(q)
    quantile = Quantile(share, METHODS.index(choice("method", method, METHODS, _METHOD_ADVICE)))
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.QUANTILE, missing=missing, quantile=quantile)


def mode_options(
    ties: str, nan_policy: str, nodata: object = None, min_count: object = 1, fill: object = None
) -> Options:
    mode = Mode(first_tie=choice("ties", ties, get_args(Ties)) == "first")
    missing = missing_options(nan_policy, nodata, min_count, fill)
    return Options(Operation.MODE, missing=missing, mode=mode)


def lp_options(p: Real) -> Options:
    if isinstance(p, float) and p == np.inf:
        raise ValueError("p must be finite, not inf: for that norm, call max_pool on abs(x)")
    if real("p", p) < 1:
        raise ValueError(f"p must be at least 1, not {p}")
    return Options(Operation.LP, lp=Lp(float(p)))


def generator(rng: object) -> np.random.Generator:
    """`rng` is anything that NumPy takes as a seed."""
    try:
        return np.random.default_rng(cast("Seed", rng))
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
    name = choice("op", op, get_args(EltwiseOp), _ELTWISE_ADVICE)
    operation = Operation.named(f"ELTWISE_{name.upper()}")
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
