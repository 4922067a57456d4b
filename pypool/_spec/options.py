"""Turn the public options of each operation into Options."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arguments import choice, flag, integer, is_sequence, real
from .missing import with_missing
from .operations import EXTREMUM_BACKWARD, METHODS, Operation, Options

# A function and its arguments, not yet called or checked. The cache of prepared calls takes that as
# part of its key, so a call like an earlier one never has to check them.
Spelling = tuple[Any, ...]


def spelled(value: Any) -> Any:
    """What a Spelling stands for. Anything else stands for itself."""
    return value[0](*value[1:]) if type(value) is tuple else value


def _omits_nan(nan_policy: str) -> bool:
    return choice("nan_policy", nan_policy, ("propagate", "omit")) == "omit"


def _reducing(
    options: Options, nan_policy: str, nodata: Any = None, min_count: Any = 1, fill: Any = None
) -> Options:
    return with_missing(options._replace(omit_nan=_omits_nan(nan_policy)), nodata, min_count, fill)


# Each function's `missing` are its nodata, min_count and fill.


def extremum_options(minimum: bool, nan_policy: str, *missing: Any) -> Options:
    return _reducing(Options(Operation.EXTREMUM, minimum=minimum), nan_policy, *missing)


def average_options(
    count_include_pad: bool = False,
    divisor: float | None = None,
    nan_policy: str = "propagate",
    *missing: Any,
) -> Options:
    rounded = 0.0 if divisor is None else real("divisor", divisor)
    if divisor is not None and rounded == 0:
        raise ValueError(f"divisor must not be {divisor}")
    options = Options(
        Operation.AVERAGE,
        count_padding=flag("count_include_pad", count_include_pad),
        divisor=rounded,
        divisor_rest=float(int(divisor) - int(rounded)) if divisor and abs(rounded) >= 2**53 else 0,
    )
    return _reducing(options, nan_policy, *missing)


def sum_options(nan_policy: str, *missing: Any) -> Options:
    """With the divisor 1, its gradient is an average's."""
    return _reducing(Options(Operation.SUM, divisor=1.0), nan_policy, *missing)


def count_options(nan_policy: str, nodata: Any) -> Options:
    return _reducing(Options(Operation.COUNT), nan_policy, nodata)


def variance_options(root: bool, ddof: int, nan_policy: str, *missing: Any) -> Options:
    options = Options(Operation.VARIANCE, root=root, ddof=integer("ddof", ddof, 0))
    return _reducing(options, nan_policy, *missing)


def quantile_options(q: float, method: str, nan_policy: str, *missing: Any) -> Options:
    if not 0 <= real("q", q) <= 1:
        raise ValueError(f"q must be between 0 and 1, not {q}")
    number = METHODS.index(choice("method", method, METHODS))
    return _reducing(Options(Operation.QUANTILE, q=float(q), method=number), nan_policy, *missing)


def mode_options(ties: str, nan_policy: str, *missing: Any) -> Options:
    first = choice("ties", ties, ("smallest", "first")) == "first"
    return _reducing(Options(Operation.MODE, first_tie=first), nan_policy, *missing)


def lp_options(p: float) -> Options:
    if real("p", p) < 1:
        raise ValueError(f"p must be at least 1, not {p}")
    return Options(Operation.LP, p=float(p))


def gradient_options(spelling: Options | Spelling) -> Options | None:
    options: Options = spelled(spelling)
    gradient = options.operation.gradient
    if gradient == Operation.EXTREMUM_BACKWARD:
        return EXTREMUM_BACKWARD  # the mask says it all
    missing = options.missing._replace(fill=None, avoided=None)
    return None if gradient is None else options._replace(operation=gradient, missing=missing)


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng {rng!r} cannot seed numpy.random.default_rng: {error}") from None


def stochastic_options(training: bool) -> Options:
    draws = flag("training", training)
    return Options(Operation.STOCHASTIC if draws else Operation.STOCHASTIC_INFERENCE)


def stochastic_key(training: bool, rng: Any) -> int:
    """Only training advances `rng`."""
    source = generator(rng)
    return int(source.integers(2**64, dtype=np.uint64)) if flag("training", training) else 0


def eltwise_options(op: str, coeffs: Any, count: int | None = None) -> Options:
    """For `count` arrays, if that is known yet."""
    operation = Operation["ELTWISE_" + choice("op", op, ("sum", "prod", "max")).upper()]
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


def term_count(arrays: Any) -> int:
    if not isinstance(arrays, (list, tuple)):
        raise TypeError(f"arrays must be a list or tuple of arrays, not {type(arrays).__name__}")
    if len(arrays) < 2:
        raise ValueError(f"arrays must hold two or more arrays, not {len(arrays)}")
    return len(arrays)
