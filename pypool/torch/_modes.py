"""What PyTorch is doing around a call: tracing, transforming or checkpointing it.

Only PyTorch's public interfaces are used. Where it has no function that answers a question, a
harmless request that it is documented to refuse in that state serves as the test.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.autograd import Function, forward_ad
from torch.compiler import is_dynamo_compiling
from torch.fx import Proxy
from torch.fx.experimental.proxy_tensor import get_proxy_mode

ORDINARY_TYPES = (Tensor, nn.Parameter)
_DEVICES = ("cpu", "cuda", "meta")

# PyTorch 2.6 does not tell exporting from compiling.
is_exporting = getattr(torch.compiler, "is_exporting", torch.compiler.is_compiling)
# TorchScript is being removed. Without it, only the older ONNX exporter can run its tracer.
is_jit_tracing = getattr(torch.jit, "is_tracing", torch.onnx.is_in_onnx_export)


def needs_gradient(tensor: Tensor) -> bool:
    return tensor.requires_grad and torch.is_grad_enabled()


def is_transformed(tensor: Tensor) -> bool:
    """Whether `tensor` is used under a ``torch.func`` transform or in forward mode.

    Outside forward mode a tensor is its own primal. Asking for the tangent would not do, since the
    compiler sees none on a tensor that comes from before a graph break.
    """
    return _inside_torch_func() or forward_ad.unpack_dual(tensor).primal is not tensor


def is_eager(x: object) -> bool:
    """Whether a call on `x` just runs a CPU or CUDA kernel, with autograd.

    This is the usual case, and its answer spares a call the other questions of this module.
    """
    if not isinstance(x, Tensor) or is_dynamo_compiling() or type(x) not in ORDINARY_TYPES:
        return False
    if not (x.is_cpu or x.is_cuda) or _is_of_another_kind(x):
        return False
    return not (is_jit_tracing() or is_transformed(x)) and get_proxy_mode() is None


def _is_of_another_kind(x: Tensor) -> bool:
    return x.layout != torch.strided or x.is_quantized or x.is_nested


def needs_pytorchs_operators(x: object) -> bool:
    """Whether pypool's operators would fail on `x`, or be recorded where they are unknown."""
    if not isinstance(x, Tensor):
        return isinstance(x, Proxy)
    if _is_of_another_kind(x) or (not x.is_cpu and x.device.type not in _DEVICES):
        return True
    if is_dynamo_compiling():
        return False
    if type(x).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        # Such a subclass, like DTensor, has a rule for each operator that it knows.
        return not _is_placeholder(x) or torch.onnx.is_in_onnx_export()
    return is_jit_tracing() or (_inside_torch_func() and _inside_functionalize())


def _is_placeholder(x: Tensor) -> bool:
    """Whether `x` is a fake tensor of ``torch.export`` or ``make_fx``, which takes any operator.

    A subclass that wraps real tensors can be traced only if it has ``__tensor_flatten__``.
    """
    is_traced = torch.compiler.is_compiling() or get_proxy_mode() is not None
    return is_traced and not hasattr(x, "__tensor_flatten__")


class _WithoutSetupContext(Function):
    """Does nothing. Every ``torch.func`` transform refuses a Function of this older form."""

    @staticmethod
    def forward(ctx: object, unused: None) -> None:
        pass


class _Transformable(Function):
    """Does nothing. Only ``functionalize``, which takes no Function at all, refuses it."""

    generate_vmap_rule = True

    @staticmethod
    def forward(unused: None) -> tuple[()]:
        return ()

    @staticmethod
    def setup_context(ctx: object, inputs: object, output: object) -> None:
        pass


# The compiler runs this function while it traces, and keeps the answer.
@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _inside_torch_func() -> bool:
    return _is_refused(_WithoutSetupContext)


def _inside_functionalize() -> bool:
    return _is_refused(_Transformable)


def _is_refused(function: type[Function]) -> bool:
    try:
        function.apply(None)
    except RuntimeError:
        return True
    return False


def saved_tensors_are_hooked() -> bool:
    """Whether there are hooks on saved tensors, as when a checkpoint runs or is recomputed."""
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("pypool.torch is looking for hooks"):
            return False
    except RuntimeError:
        return True
