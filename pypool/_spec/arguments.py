"""Checks on plain Python arguments."""

from __future__ import annotations

import math
import numbers
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex, TypeGuard, cast

import numpy as np

from .conversion import unmasked

Int = int | np.integer[Any]
Real = float | np.floating[Any] | np.integer[Any]

MOST_AXES = 64
LARGEST_PARAMETER = 2**31 - 1
LARGEST_SIZE = 2**60  # so that byte offsets fit in 64 bits


def integer(name: str, value: object, least: int, most: int = LARGEST_PARAMETER) -> int:
    if type(value) is not int:
        if isinstance(value, (bool, np.bool_)):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        if isinstance(value, np.ndarray):
            unmasked(name, value)
        try:
            value = operator.index(cast(SupportsIndex, value))
        except TypeError:
            raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= value <= most:
        raise ValueError(f"{name} must be between {least} and {most}, not {value}")
    return int(value)


def is_sequence(value: object) -> TypeGuard[Sequence[object]]:
    return isinstance(value, (tuple, list, range)) or getattr(value, "ndim", 0) > 0


def few_entries(name: str, value: Sequence[object], most: int) -> Sequence[object]:
    """Refuses a long sequence, such as an array in the wrong place, before anything walks it."""
    if len(value) > most:
        raise ValueError(f"{name} has {len(value)} entries, but may have at most {most}")
    return value


def integers(name: str, value: object, least: int) -> int | tuple[int, ...]:
    """One integer for every pooled axis, or one each."""
    if type(value) is int and least <= value <= LARGEST_PARAMETER:
        return value
    if is_sequence(value):
        return tuple([integer(name, entry, least) for entry in few_entries(name, value, MOST_AXES)])
    return integer(name, value, least)


def array_shape(name: str, value: object) -> tuple[int, ...]:
    entries = few_entries(name, value, MOST_AXES) if is_sequence(value) else (value,)
    shape = tuple([integer(f"each entry of {name}", n, 0, LARGEST_SIZE) for n in entries])
    if math.prod(shape) > LARGEST_SIZE:
        raise ValueError(f"{name} {shape} has more than {LARGEST_SIZE} elements")
    return shape


def flag(name: str, value: object) -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, (np.bool_, numbers.Integral)) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def real(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not -math.inf < number < math.inf:  # torch.compile cannot trace math.isfinite
        raise ValueError(f"{name} must be finite, not {number}")
    return number


def device_name(device: object) -> str | None:
    if device is None:
        return None
    if isinstance(device, str) and re.fullmatch(r"cpu|cuda(:[0-9]{1,9})?", device):
        return device
    error = ValueError if isinstance(device, str) else TypeError
    problem = f"device must be None, 'cpu', 'cuda' or 'cuda:N', not {device!r}"
    # This also reads a card's number, a torch.device, and TensorFlow's "/GPU:0".
    if card := re.fullmatch(r"/?(?:gpu|cuda)?:?([0-9]*)", str(device).lower()):
        problem += f": write device='cuda:{card[1]}'" if card[1] else ": write device='cuda'"
    elif "cpu" in str(device).lower():
        problem += ": write device='cpu'"
    raise error(problem)


def choice(
    name: str, value: object, choices: tuple[str, ...], advice: Mapping[str, str] | None = None
) -> str:
    """Return `value` if it is one of the `choices`, and otherwise raise an error that lists them.

    `advice` maps the words that other libraries use, in lower case, to what to write instead.
    """
    if isinstance(value, str) and value in choices:
        return value
    problem = f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}"
    # A function such as numpy.mean stands for its name.
    word = str(getattr(value, "__name__", value) if callable(value) else value).lower()
    remedies = {own.lower(): f"write {name}={own!r}" for own in choices} | dict(advice or {})
    if word in remedies:
        problem += f": {remedies[word]}"
    error = ValueError if isinstance(value, str) else TypeError
    raise error(problem)


def synonyms(name: str, own_words: Mapping[str, str]) -> dict[str, str]:
    """The `advice` for `choice`, from pypool's own word for each word of another library."""
    return {word: f"write {name}={own!r}" for word, own in own_words.items()}
