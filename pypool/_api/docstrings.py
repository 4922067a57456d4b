"""Fill in the parts that many docstrings share, such as the description of a parameter.

A line of a docstring that holds only ``%(name)s`` is replaced by the entry of that name in a table.
This file and the tables import nothing of pypool's, so the documentation site can run them without
the compiled kernels.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache
from inspect import cleandoc, isfunction

_PLACEHOLDER = re.compile(r"\n( *)%\((\w+)\)s(?=\n)")


def filled(docstring: str, shared: Mapping[str, str]) -> str:
    """`docstring` with each placeholder replaced by its entry, at the placeholder's indentation."""
    return _PLACEHOLDER.sub(lambda found: _lines(shared[found[2]], found[1]), docstring)


@cache
def _lines(entry: str, indentation: str) -> str:
    return "".join(f"\n{indentation}{line}" for line in cleandoc(entry).strip().splitlines())


def fill_docstrings(publics: Iterable[object], shared: Mapping[str, str]) -> None:
    """Fill in the docstrings of functions and classes, and of the methods of those classes."""
    for public in publics:
        documented = [public]
        if isinstance(public, type):
            members = (member for base in public.__mro__ for member in vars(base).values())
            documented += filter(isfunction, members)
        for each in documented:
            # Under `python -OO` there are no docstrings.
            if each.__doc__ and each.__module__.startswith("pypool"):
                each.__doc__ = filled(each.__doc__, shared)
