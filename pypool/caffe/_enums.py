"""Caffe's enumerations, which are given by name or by number."""

from __future__ import annotations

from typing import Final, Literal

from .._spec.arguments import Int, choice, integer

# pycaffe's constants are 0 and 1. These are names, so that they equal the `phase` of a layer that
# read_layers made.
TRAIN: Final = "TRAIN"
"""The training phase, in which STOCHASTIC pooling draws a cell. It is the string "TRAIN"."""
TEST: Final = "TEST"
"""The test phase, in which STOCHASTIC pooling gives its expected value. It is the string "TEST"."""

# What type checkers accept for each field.
Pool = Literal["MAX", "AVE", "AVG", "STOCHASTIC"] | Int
RoundMode = Literal["CEIL", "FLOOR"] | Int
Engine = Literal["DEFAULT", "CAFFE", "CUDNN", "MKL2017", "MKLDNN", "LIBDNN"] | Int
EltwiseOp = Literal["PROD", "SUM", "MAX"] | Int
Phase = Literal["TRAIN", "TEST"] | Int

# Each field's names, in the order of their numbers in caffe.proto.
ENUMS = {
    "pool": ("MAX", "AVE", "STOCHASTIC"),
    "method": ("MAX", "AVE", "STOCHASTIC"),  # Dragon's name for pool
    "round_mode": ("CEIL", "FLOOR"),
    "engine": ("DEFAULT", "CAFFE", "CUDNN", "MKL2017", "MKLDNN", "LIBDNN"),  # three are forks'
    "operation": ("PROD", "SUM", "MAX"),
    "phase": (TRAIN, TEST),
}


def enum_name(field: str, value: object) -> str:
    """Caffe's name for a `value` of that field, which may be a name or a number."""
    names = ENUMS[field]
    if not isinstance(value, str):
        return names[integer(f"{field}, unless one of {names},", value, 0, len(names) - 1)]
    if value == "AVG" and "AVE" in names:  # Dragon's name
        return "AVE"
    return choice(field, value, names)
