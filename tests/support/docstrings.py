"""Compare the docstring of a public function or class with its signature."""

import ast
import inspect
import pkgutil
import re
import typing

_SECTION = re.compile(r"^(\w[\w ]*)\n-+\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?\n((?: .*\n)*)", re.MULTILINE)


def problems(public):
    """All that is wrong in the docstrings of `public` and of its public methods."""
    found = _problems(public, ["See Also", "Examples"])
    if inspect.isclass(public):
        found += problems_of_methods(public)
    return found


def problems_of_methods(cls):
    found = []
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        # A PyTorch module's `forward` is PyTorch's own interface, which the class describes.
        is_ours = method.__module__.startswith("pypool") and not hasattr(method, "__wrapped__")
        if is_ours and name[0] != "_" and name != "extra_repr":
            found += _problems(method, [])
    return found


def _problems(public, needed):
    text = f"{inspect.cleandoc(public.__doc__ or '')}\n"
    _, *parts = _SECTION.split(text)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    signature = inspect.signature(public)
    if inspect.isclass(public) or signature.return_annotation != "None":
        needed = [*needed, "Returns"]
    found = [f"it has no {title}" for title in needed if title not in sections]
    if "%(" in text:
        found.append("it has a placeholder")
    found += _about_parameters(public, signature, sections.get("Parameters", ""))
    for name, _, _ in _ENTRY.findall(sections.get("See Also", "")):
        try:
            pkgutil.resolve_name(name if "." in name else f"{public.__module__}.{name}")
        except AttributeError:
            found.append(f"{name} does not exist")
    return [f"{public.__qualname__}: {problem}" for problem in found]


def _about_parameters(public, signature, section):
    parameters = {name: each for name, each in signature.parameters.items() if name != "self"}
    documented = []
    for names, kind, description in _ENTRY.findall(section):
        for name in names.replace("*", "").split(", "):
            if name in documented:
                yield f"{name} is documented twice"
            documented.append(name)
            if name not in parameters:
                yield f"{name} is not a parameter"
            elif not description:
                yield f"{name} has no description"
            else:
                yield from _about_values(public, parameters[name], kind)
    yield from (f"{name} is not documented" for name in parameters if name not in documented)


def _about_values(public, parameter, kind):
    """Check a stated default, and that the choices in braces are those of the annotation."""
    stated = re.search(r'default (-?\d+|True|False|".*")$', kind)
    if stated and parameter.default not in (None, ast.literal_eval(stated[1])):
        yield f"{parameter.name} does not default to {stated[1]}"
    if '{"' in kind and public.__module__ == "pypool" and inspect.isfunction(public):
        annotation = eval(parameter.annotation, public.__globals__)
        listed, taken = set(re.findall(r'"(.*?)"', kind)), set(_literals(annotation))
        yield from (f"{parameter.name} does not list {word!r}" for word in taken - listed)
        yield from (f"{parameter.name} does not take {word!r}" for word in listed - taken)


def _literals(annotation):
    if isinstance(annotation, str):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _literals(argument)
