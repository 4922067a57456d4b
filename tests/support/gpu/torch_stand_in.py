"""Make a CPU build of PyTorch pass its tensors for CUDA ones, which the emulator can reach."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import torch
from gpu import rig

from pypool._backends.cuda.runtime.context import context_for
from pypool._backends.cuda.runtime.neighbours import torch_stream


@contextlib.contextmanager
def on_the_emulator(stream=0, keep=True):
    """`stream` is the handle of the current stream.

    With `keep`, fresh tensors are listed in the `fresh` of what this yields, and never freed, since
    a kernel may still be due. PyTorch's own operations run at once, so synchronise before them.
    """
    state = SimpleNamespace(fresh=[])

    def kept(function):
        def allocate(*arguments, **keywords):
            state.fresh.append(function(*arguments, **keywords))
            return state.fresh[-1]

        return allocate

    changes = [
        (torch.Tensor, "is_cuda", property(lambda tensor: True)),
        (torch.Tensor, "is_cpu", property(lambda tensor: False)),
        (torch.Tensor, "get_device", lambda tensor: 0),
        (torch.cuda, "is_initialized", lambda: True),
        (torch.cuda, "current_stream", lambda device=None: SimpleNamespace(cuda_stream=stream)),
    ]
    if keep:
        changes += [(torch, name, kept(getattr(torch, name))) for name in ("empty", "empty_like")]
    with contextlib.ExitStack() as stack:
        for change in changes:
            stack.enter_context(mock.patch.object(*change, create=True))
        with mock.patch.object(torch, "device", return_value=torch.device("cpu")):
            torch_stream(context_for(0))  # which remembers where that stream's scratch comes from
        stack.enter_context(rig.switched(host_memory=True))
        yield state
