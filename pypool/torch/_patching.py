"""Send calls of PyTorch's pooling functions to pypool's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode, handle_torch_function, has_torch_function

from . import _choice, _functions
from ._modes import saved_tensors_are_hooked

TorchFunction = Callable[..., object]

_KINDS = ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool", "lp_pool", "max_unpool")
_PUBLIC = [f"{kind}{rank}d" for kind in _KINDS for rank in (1, 2, 3)]

# Each of PyTorch's functions, with the name of pypool's.
NAMES: dict[TorchFunction, str] = {getattr(functional, name): name for name in _PUBLIC}
NAMES |= {getattr(torch, name): name for name in _PUBLIC if name.startswith("max_pool")}
_WITH_INDICES = {getattr(functional, f"{n}_with_indices"): n for n in _PUBLIC if "max_pool" in n}
NAMES |= _WITH_INDICES


class Patched(TorchFunctionMode):
    """Sees each call of a PyTorch function in its thread, and replaces those that pool."""

    def __torch_function__(
        self,
        func: TorchFunction,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        if func is is_patched:
            return True
        if torch.compiler.is_compiling() or func not in NAMES or refusal(func, args, kwargs):
            return func(*args, **kwargs)
        if func in _WITH_INDICES:
            kwargs = {**kwargs, "return_indices": True}
        return getattr(_functions, NAMES[func])(*args, **kwargs)


def is_patched() -> bool:
    """Whether this thread is inside `patched`, whose mode overrides this function to say so."""
    tensors = (torch.empty(0),)
    return has_torch_function(tensors) and handle_torch_function(is_patched, tensors)


def refusal(
    function: TorchFunction, args: Sequence[object], kwargs: Mapping[str, object]
) -> str | None:
    """Why `patched` leaves this call of a pooling function to PyTorch, if it does."""
    if "out" in kwargs:
        return "it has an out"
    if saved_tensors_are_hooked():
        # Backward recomputes a checkpoint outside any mode, and must save the same tensors again.
        return "a checkpoint, or other hooks on saved tensors"
    return _choice.for_call(NAMES[function], input_of(args, kwargs))


def input_of(args: Sequence[object], kwargs: Mapping[str, object]) -> Tensor:
    """The first argument of a call of a pooling function. `_choice` checks its type."""
    return cast(Tensor, args[0] if args else kwargs.get("input"))


def patched() -> AbstractContextManager[object]:
    """A context in which this thread's calls of PyTorch's pooling functions run on pypool.

    It reaches them however they were imported, and so also modules that are not converted.

    Returns
    -------
    context : context manager
        Use it in a ``with`` statement.

    See Also
    --------
    convert : Changes the modules of a model for good.
    explain : Lists which library runs each call.

    Examples
    --------
    >>> with pypool.torch.patched():
    ...     pypool.torch.explain(torch.nn.MaxPool2d(2), torch.rand(1, 1, 4, 4))
    (model)  MaxPool2d  pypool
    """
    return Patched()
