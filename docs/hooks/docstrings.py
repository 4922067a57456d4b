"""Make Markdown of the docstrings, which are written for `help()`."""

from __future__ import annotations

import re
from typing import Any

import griffe

DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
QUOTED_NAME = re.compile(r"(?<!`)`(\w+)`(?!`)")


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        """Fence each doctest, which Markdown would take for a quotation."""
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub("```pycon\n\\g<0>\n```", obj.docstring.value)

    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        """Link the public names in backticks to their pages."""
        for module in [pkg, *pkg.modules.values()]:
            if not module.name.startswith("_"):
                names = set(map(str, module.exports or ()))
                link(module.docstring, module.path, names)
                for name in names:
                    link(module[name].docstring, module.path, names - {name})


def link(docstring: griffe.Docstring | None, module: str, names: set[str]) -> None:
    if docstring:
        docstring.value = QUOTED_NAME.sub(
            lambda name: f"[{name[0]}][{module}.{name[1]}]" if name[1] in names else name[0],
            docstring.value,
        )
