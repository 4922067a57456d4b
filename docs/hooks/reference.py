"""Make a page for each public module, and for each name in its `__all__`.

The source is read and never imported, so neither the kernels nor PyTorch are needed.
"""

from __future__ import annotations

from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[2]


def on_files(files: Files, config: MkDocsConfig) -> None:
    package = griffe.load("pypool", search_paths=[ROOT], allow_inspection=False)
    modules = [module for name, module in sorted(package.modules.items()) if name[0] != "_"]
    [section] = [entry["Reference"] for entry in config["nav"] if "Reference" in entry]

    def add(path: str, markdown: str) -> str:
        files.append(File.generated(config, f"reference/{path}.md", content=markdown))
        return f"reference/{path}.md"

    for module in [package, *modules]:
        names = sorted(map(str, module.exports or ()))
        if not names:
            raise PluginError(f"{module.path} is public, but has no __all__")
        # Classes have a folder of their own, since Eltwise and eltwise differ only in case.
        pages = {
            name: add(
                f"{module.path}/{module[name].kind.value}/{name}", f"::: {module.path}.{name}"
            )
            for name in names
        }
        index = add(f"{module.path}/index", overview(module, names))
        listed = sorted(names, key=lambda name: module[name].is_class)
        section.append({module.path: [index, *({name: pages[name]} for name in listed)]})


def overview(module: griffe.Object | griffe.Alias, names: list[str]) -> str:
    """The module's docstring, and a table of its names with the first sentence of each."""
    lines = [
        f"::: {module.path}",
        "    options:",
        "      members: false",
        "",
        "| name | |",
        "|-|-|",
    ]
    for name in sorted(names, key=lambda name: module[name].is_class):
        docstring = module[name].docstring
        summary = docstring.lines[0].partition(". ")[0].rstrip(".") if docstring else ""
        lines.append(f"| [`{name}`][{module.path}.{name}] | {summary} |")
    return "\n".join(lines)
