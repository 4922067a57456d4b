"""Register an operator in ``torch.ops.pypool``, so that it also works under ``torch.func``."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar, cast

import torch
from torch import Tensor
from torch.autograd import Function

from ._modes import is_transformed, needs_gradient

Pair = tuple[Tensor, Tensor]
Gradients = tuple[Tensor | None, ...]
_Output = TypeVar("_Output", Tensor, Pair)

_LIBRARY = torch.library.Library("pypool", "DEF")


class Batch(Protocol):
    """What ``vmap`` tells a batching rule."""

    batch_size: int


def define(
    name: str,
    schema: str,
    kernel: Callable[..., _Output],
    fake: Callable[..., _Output],
    setup_context: Callable[..., None],
    backward: Callable[..., Gradients],
    jvp: Callable[..., object] | None,
    batched: Callable[..., object],
    waits_for_host: bool = False,
) -> Callable[..., _Output]:
    """Register an operator, and return the function to call it by.

    `batched` is the rule for ``vmap``. Its first argument is what it calls to run the operator.
    A caller that has found its input `eager` passes that keyword, and gets a quicker route.
    """
    tags = [torch.Tag.pt2_compliant_tag]
    if waits_for_host and hasattr(torch.Tag, "cudagraph_unsafe"):
        tags.append(torch.Tag.cudagraph_unsafe)
    _LIBRARY.define(name + schema, tags=tags)
    operator = getattr(torch.ops.pypool, name).default
    torch.library.register_kernel(operator, ("cpu", "cuda"), kernel, lib=_LIBRARY)
    torch.library.register_fake(operator, fake, lib=_LIBRARY)
    torch.library.register_autograd(operator, backward, setup_context=setup_context, lib=_LIBRARY)
    torch.library.register_vmap(operator, partial(batched, operator), lib=_LIBRARY)

    def call(values: Tensor, *args: object, eager: bool = False) -> _Output:
        if eager and needs_gradient(values):
            return recorded(values, *args)
        if not eager and is_transformed(values):
            return transformed(values, *args)
        output: _Output = operator(values, *args)
        return output

    def forward(ctx: object, *args: object) -> _Output:
        output: _Output = operator(*args)
        setup_context(ctx, args, output)
        return output

    # The operator can record itself for autograd, but a Function of this form does it much sooner.
    recorded: Callable[..., _Output] = _function(name, {"forward": forward, "backward": backward})

    # On a bare custom operator torch.func.grad fails, and forward mode silently gives no tangent.
    # Under those transforms the operator is therefore called through a Function.
    methods: dict[str, Callable[..., object]] = {
        "forward": lambda *args: operator(*args),
        "setup_context": setup_context,
        "backward": backward,
        "vmap": partial(batched, call),
    }
    if jvp is not None:
        methods["jvp"] = jvp
    # The compiler cannot follow a Function that has a jvp, so it must break its graph there.
    transformed: Callable[..., _Output] = torch.compiler.disable(_function(name, methods))
    return call


def _function(name: str, methods: dict[str, Callable[..., object]]) -> Callable[..., Any]:
    """Make an autograd Function with these methods, and give its ``apply``."""
    members = {key: staticmethod(each) for key, each in methods.items()}
    return cast(type[Function], type(f"pypool_{name}", (Function,), members)).apply
