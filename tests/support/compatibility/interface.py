"""Describe a module's public names, and find the changes that an old program could notice."""

import inspect
from inspect import Parameter

MODULES = ["pypool", "pypool.caffe", "pypool.paddle", "pypool.onnx", "pypool.torch"]
_MARKS = {Parameter.VAR_POSITIONAL: "*args", Parameter.VAR_KEYWORD: "**"}


def parameters(function):
    """A signature without annotations, as in ["x", "/", "stride=None", "*", "out=None"]."""
    words = []
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        default = "" if each.default is each.empty else f"={each.default!r}"
        words.append(_MARKS.get(each.kind, each.name + default))
        if each.kind == each.POSITIONAL_ONLY:
            words = [word for word in words if word != "/"] + ["/"]
    return words


def _is_ours(cls):
    return cls.__module__.split(".")[0] == "pypool"


def _class_entries(name, cls):
    """What a class inherits from another library is that library's to keep."""
    for base in reversed(cls.__mro__):
        if not _is_ours(base):
            continue
        for parent in base.__bases__:
            if parent is not object and not _is_ours(parent):
                yield f"{name} subclasses {parent.__name__}", None
        for member in (*getattr(base, "__dataclass_fields__", ()), *vars(base)):
            value = getattr(cls, member, None)
            if member.startswith("_") and member not in ("__init__", "__call__"):
                continue
            yield f"{name}.{member}", parameters(value) if inspect.isroutine(value) else None
            if isinstance(value, property) and value.fset:
                yield f"{name}.{member} can be set", None


def describe(module):
    """Each public name and member, with its parameters if it is a function."""
    values = {name: getattr(module, name) for name in module.__all__}
    values |= {op.__name__: op for op in values.get("OPS", ())}
    entries = {"__version__": None} if hasattr(module, "__version__") else {}
    for name, value in values.items():
        is_class = isinstance(value, type)
        entries[name] = parameters(value) if callable(value) and not is_class else None
        entries.update(_class_entries(name, value) if is_class else ())
    return entries


def _ways_to_pass(words):
    """The names by position, those by keyword, and each name's default or ""."""
    star = next((n for n, word in enumerate(words) if word[0] == "*"), len(words))
    slash = words.index("/") if "/" in words else 0
    names = [word.partition("=")[0] for word in words]
    defaults = {
        n: w.partition("=")[2] for n, w in zip(names, words, strict=True) if n[0] not in "*/"
    }
    return [name for name in names[:star] if name != "/"], {*names[slash:]} & {*defaults}, defaults


def accepts_old_calls(old, new):
    """Whether each call that fits the parameters `old` fits `new`, and means the same."""
    old_order, old_keywords, old_defaults = _ways_to_pass(old)
    order, keywords, defaults = _ways_to_pass(new)
    return (
        (order if "*args" in old else order[: len(old_order)]) == old_order
        and old_keywords <= keywords
        and {"*args", "**"} & {*old} <= {*new}
        and all(defaults[name] == value for name, value in old_defaults.items() if value)
        and all(defaults[name] for name in defaults.keys() - old_defaults.keys())
    )
