"""What PyTorch is doing around a call. Only its private functions tell."""

from __future__ import annotations

from functools import reduce
from operator import or_

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch.autograd import forward_ad

# Any other key means a tracer, a mode, a subclass, another device or an unusual tensor.
_PLAIN_KEYS = ("CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect")
_UNUSUAL = ~reduce(or_, [DispatchKeySet(getattr(DispatchKey, k)).raw_repr() for k in _PLAIN_KEYS])


def transforming() -> bool:
    """Whether ``torch.func`` or forward-mode differentiation is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def is_plain(tensor: Tensor, other: object) -> bool:
    """Whether the dispatcher would do nothing but record the gradient and run the CPU kernel."""
    if torch.compiler.is_compiling() or torch._C._dynamo.eval_frame.get_eval_frame_callback():
        return False
    keys = torch._C._dispatch_keys(tensor).raw_repr()
    keys |= torch._C._dispatch_tls_local_include_set().raw_repr()
    if isinstance(other, Tensor):
        keys |= torch._C._dispatch_keys(other).raw_repr()
    return not (keys & _UNUSUAL or transforming() or torch.overrides.has_torch_function((tensor,)))
