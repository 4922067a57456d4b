"""Make Markdown of the docstrings, which are written for `help()`."""

from __future__ import annotations

import re
import runpy
from pathlib import Path
from typing import Any

import griffe

DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
QUOTED_NAME = re.compile(r"(?<!`)`(\w+)`(?!`)")
SEE_ALSO = re.compile(r"(?<=^See Also\n--------\n)(?:.+\n)+", re.MULTILINE)
SEE_ALSO_ENTRY = re.compile(r"^([\w.]+) : ", re.MULTILINE)
# numpydoc's braces around the choices of a parameter. Griffe would drop all that follows them.
CHOICES = re.compile(r"^(\S.* : .*)\{(.*)\}", re.MULTILINE)

# These files are run by themselves, because importing pypool would need its compiled kernels.
PACKAGE = Path(__file__).resolve().parents[2] / "pypool"
filled = runpy.run_path(str(PACKAGE / "_api" / "docstrings.py"))["filled"]
# The shared entries for the docstrings in each folder of the package.
SHARED = {
    path.parent.name: runpy.run_path(str(path))["SHARED"]
    for path in PACKAGE.glob("*/*shared_docs.py")
}


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        """Fill in the shared entries, and make a list of See Also.

        Also fence each doctest, which Markdown would take for a quotation.
        """
        if not obj.docstring:
            return
        folder = obj.path.partition(".")[2].partition(".")[0]
        text = filled(f"{obj.docstring.value}\n", SHARED["_windowed"] | SHARED.get(folder, {}))
        text = CHOICES.sub(r"\1one of \2", text)
        text = SEE_ALSO.sub(lambda section: SEE_ALSO_ENTRY.sub(list_item, section[0]), text)
        obj.docstring.value = DOCTEST.sub("```pycon\n\\g<0>\n```", text.rstrip())

    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        """Link the public names in backticks to their pages."""
        for module in [pkg, *pkg.modules.values()]:
            if not module.name.startswith("_"):
                names = set(map(str, module.exports or ()))
                link(module.docstring, module.path, names)
                for name in names:
                    link(module[name].docstring, module.path, names - {name})
                    if module.name == "torch" and module[name].is_class:
                        parse_unchecked(module[name].docstring)


def list_item(entry: re.Match[str]) -> str:
    """The start of an item of See Also. `link` finds the page of a name without a module."""
    name = entry[1]
    return f"- [`{name}`][{name}]: " if "." in name else f"- `{name}`: "


def parse_unchecked(docstring: griffe.Docstring) -> None:
    """Parse it now, without comparing its parameters with a signature.

    A module's constructor may be PyTorch's, which the site cannot see. The tests compare them.
    """
    docstring.parsed = docstring.parse("numpy", warn_unknown_params=False)


def link(docstring: griffe.Docstring | None, module: str, names: set[str]) -> None:
    if docstring:
        docstring.value = QUOTED_NAME.sub(
            lambda name: f"[{name[0]}][{module}.{name[1]}]" if name[1] in names else name[0],
            docstring.value,
        )
