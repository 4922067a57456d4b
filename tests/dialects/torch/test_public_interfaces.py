"""pypool names nothing private in PyTorch, where any release may rename it."""

import ast
from pathlib import Path

import pypool


def private_names(source):
    """The dotted names that start at ``torch`` or at an import from it, and have a private part."""
    nodes = list(ast.walk(ast.parse(source)))
    origins = {"torch": "torch"}
    for node in nodes:
        if isinstance(node, ast.Import):
            origins |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            origins |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
    names = set(origins.values())
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            names.add(f"{origins.get(first, first)}.{rest}")
    return {name for name in names if name.startswith("torch.") and _is_private(name)}


def _is_private(name):
    return any(part.startswith("_") and not part.endswith("__") for part in name.split("."))


def test_private_names_are_found():
    source = "from torch._C import Key\nfrom torch import nn\nnn._inner, nn.Module.__call__"
    assert private_names(source) == {"torch._C.Key", "torch.nn._inner"}


def test_the_package_has_none():
    paths = Path(pypool.__file__).parent.rglob("*.py")
    assert {name for path in paths for name in private_names(path.read_text("utf-8"))} == set()
