"""Tell which of a model's pooling runs on pypool."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from . import _choice, _patching
from ._conversion import ORIGINALS, checked
from ._modules import REPLACEMENTS
from ._patching import TorchFunction

_WITHOUT_NAMESAKE = (nn.FractionalMaxPool2d, nn.FractionalMaxPool3d)


class Entry(NamedTuple):
    """A pooling module or call. Pickles name this class and the next by their module."""

    module: str  # its name in the model
    operation: str
    on_pypool: bool
    reason: str  # why PyTorch runs it, or empty


class Explanation(list[Entry]):
    """A list that prints as a table."""

    def __repr__(self) -> str:
        rows = [(entry.module or "(model)", entry.operation) for entry in self]
        module_width = max((len(module) for module, _ in rows), default=0)
        operation_width = max((len(operation) for _, operation in rows), default=0)
        lines = [
            f"{module:{module_width}}  {operation:{operation_width}}  "
            + ("pypool" if entry.on_pypool else f"PyTorch: {entry.reason}")
            for (module, operation), entry in zip(rows, self, strict=True)
        ]
        return "\n".join(lines) or "no pooling"


def explain(model: nn.Module, /, *args: object, **kwargs: object) -> list[Entry]:
    """List the pooling of a model, and whether pypool or PyTorch runs it.

    Without inputs, there is an entry for each pooling module. With inputs, the model runs once on
    copies of its buffers, and there is an entry for each call, those of ``torch.nn.functional``
    too.

    Parameters
    ----------
    model : torch.nn.Module
        The model.
    *args
        The positional inputs to run it on, if any.
    **kwargs
        The keyword inputs to run it on, if any.

    Returns
    -------
    entries : list
        It prints as a table. Each entry has ``module``, which is the name in the model,
        ``operation``, ``on_pypool``, and the ``reason`` why PyTorch runs it.

    See Also
    --------
    convert : Gives the modules pypool's classes.
    patched : Sends direct calls of functions to pypool.

    Examples
    --------
    >>> model = torch.nn.Sequential(pypool.torch.MaxPool2d(2), torch.nn.AvgPool2d(2))
    >>> pypool.torch.explain(model)
    0  MaxPool2d  pypool
    1  AvgPool2d  PyTorch: not converted
    """
    if not args and not kwargs:
        pools = [(name, m) for name, m in checked(model).named_modules() if _pools(m)]
        return Explanation(_entry(name, type(m).__name__, _left_alone(m)) for name, m in pools)
    recorder = _Recorder(checked(model))
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    with ExitStack() as stack:
        # Hooks for all modules, since a scripted one takes none of its own.
        stack.enter_context(nn.modules.module.register_module_forward_pre_hook(recorder.enter))
        stack.enter_context(
            nn.modules.module.register_module_forward_hook(recorder.leave, always_call=True)
        )
        stack.enter_context(recorder)
        torch.func.functional_call(model, buffers, args, kwargs)
    return recorder.entries


def _entry(module: str, operation: str, reason: str | None) -> Entry:
    return Entry(module, operation, reason is None, reason or "")


def _pools(module: nn.Module) -> bool:
    return isinstance(module, (*REPLACEMENTS, *_WITHOUT_NAMESAKE))


def _left_alone(module: nn.Module) -> str | None:
    """Why this pooling module does not have pypool's class, or None if it has."""
    if isinstance(module, tuple(ORIGINALS)):
        return None
    if isinstance(module, _WITHOUT_NAMESAKE):
        return "pypool has no such module"
    return "not converted" if type(module) in REPLACEMENTS else "a subclass, which needs patched()"


class _Recorder(TorchFunctionMode):
    """Notes each pooling function or operator, with the innermost module that is running."""

    def __init__(self, model: nn.Module) -> None:
        self.entries = Explanation()
        self._names = {module: name for name, module in model.named_modules()}
        self._running = [model]
        self._patched = _patching.is_patched()

    def enter(self, module: nn.Module, _: object) -> None:
        if module in self._names:
            self._running.append(module)

    def leave(self, module: nn.Module, *_: object) -> None:
        if module in self._names:
            self._running.pop()

    def __torch_function__(
        self,
        func: TorchFunction,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        kwargs, module = kwargs or {}, self._running[-1]
        if func in _patching.NAMES:
            self._note(module, _patching.NAMES[func], self._reason(module, func, args, kwargs))
        elif getattr(func, "namespace", None) == "pypool":
            self._note(module, func.name(), None)  # type: ignore[attr-defined]
        elif "pool" in getattr(func, "__name__", ""):
            self._note(module, func.__name__, "pypool has no such function")
        return func(*args, **kwargs)

    def _note(self, module: nn.Module, function: str, reason: str | None) -> None:
        operation = type(module).__name__ if _pools(module) else function
        self.entries.append(_entry(self._names[module], operation, reason))

    def _reason(
        self,
        module: nn.Module,
        function: TorchFunction,
        args: Sequence[object],
        kwargs: Mapping[str, object],
    ) -> str | None:
        """Why this call of PyTorch's function runs in PyTorch, or None if `patched` takes it."""
        if self._patched:
            return _patching.refusal(function, args, kwargs)
        if not _pools(module):
            return "a direct call, which needs patched()"
        x = _patching.input_of(args, kwargs)
        return _left_alone(module) or _choice.for_module(module, x) or "an input that pypool lacks"
