"""Turn the public options of each operation into a rule."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from .._core import memoized
from .arguments import choice, flag, is_sequence, real
from .operations import EltwiseOp, EltwiseRule, Kernel, Rule


def _omits_nan(nan_policy: str) -> bool:
    return choice("nan_policy", nan_policy, ("propagate", "omit")) == "omit"


@memoized
def extremum_rule(minimum: bool, nan_policy: str) -> Rule:
    return Rule(Kernel.EXTREMUM, minimum=minimum, omit_nan=_omits_nan(nan_policy))


@memoized
def average_rule(
    count_include_pad: bool = False,
    divisor: float | None = None,
    nan_policy: str = "propagate",
) -> Rule:
    rounded = 0.0 if divisor is None else real("divisor", divisor)
    if divisor is not None and rounded == 0:
        raise ValueError(f"divisor must not be {divisor}")
    return Rule(
        Kernel.AVERAGE,
        omit_nan=_omits_nan(nan_policy),
        count_padding=flag("count_include_pad", count_include_pad),
        divisor=rounded,
        divisor_rest=float(int(divisor) - int(rounded)) if divisor and abs(rounded) >= 2**53 else 0,
    )


@memoized
def lp_rule(p: float) -> Rule:
    if real("p", p) < 1:
        raise ValueError(f"p must be at least 1, not {p}")
    return Rule(Kernel.LP, p=float(p))


@lru_cache(maxsize=256)
def gradient_rule(rule: Rule) -> Rule:
    """The backward twin of an AVERAGE or LP rule."""
    is_lp = rule.kernel == Kernel.LP
    return rule._replace(kernel=Kernel.LP_BACKWARD if is_lp else Kernel.AVERAGE_BACKWARD)


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng {rng!r} cannot seed numpy.random.default_rng: {error}") from None


def stochastic_rule(training: bool, rng: Any) -> Rule:
    """In training, this draws a key from `rng`."""
    source = generator(rng)
    if not flag("training", training):
        return Rule(Kernel.EXPECTATION)
    return Rule(Kernel.STOCHASTIC, key=int(source.integers(2**64, dtype=np.uint64)))


def eltwise_op(op: str, coeffs: Any) -> tuple[EltwiseOp, tuple[float, ...] | None]:
    checked = EltwiseOp[choice("op", op, ("sum", "prod", "max")).upper()]
    if coeffs is None:
        return checked, None
    if checked != EltwiseOp.SUM:
        raise ValueError(f"coeffs apply only to op 'sum', not to {op!r}")
    if not is_sequence(coeffs):
        raise TypeError(f"coeffs must be a sequence with one number per array, not {coeffs!r}")
    return checked, tuple(real("each entry of coeffs", coeff) for coeff in coeffs)


def eltwise_rule(op: str, coeffs: Any, arrays: Any) -> EltwiseRule:
    checked, numbers = eltwise_op(op, coeffs)
    if not isinstance(arrays, (list, tuple)):
        raise TypeError(f"arrays must be a list or tuple of arrays, not {type(arrays).__name__}")
    if len(arrays) < 2:
        raise ValueError(f"arrays must hold two or more arrays, not {len(arrays)}")
    if numbers is not None and len(numbers) != len(arrays):
        raise ValueError(f"coeffs has {len(numbers)} entries for {len(arrays)} arrays")
    return EltwiseRule(checked, numbers or (1.0,) * len(arrays))
