"""Run a prepared call on CUDA tensors: on the current stream, with PyTorch's memory for scratch."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor

from .._backends.base import Arrays, Result
from .._backends.cuda.device_backend import DeviceBackend
from .._backends.cuda.launch.operands import FIRST_SCRATCH
from .._backends.cuda.launch.program import WindowProgram
from .._backends.cuda.runtime.context import context_for
from .._backends.cuda.runtime.launcher import Launcher
from .._backends.cuda.runtime.neighbours import torch_stream
from .._backends.cuda.runtime.source import ALIGNMENT
from .._backends.dense import NO_FAULT
from .._core import prepared
from .._spec.operations import Operation, Options
from .._spec.plan import Plan

_INPUTS = ("input", "indices", "x", "y", "where")
_RESULTS = ("out", "out[1]")

Tensors = Sequence[Tensor | None]
Programs = dict[bool, WindowProgram | None]  # by whether all tensors are aligned


def launch_dense(
    plan: Plan,
    options: Options,
    programs: Programs,
    source: Tensor,
    mask: Tensor | None,
    target: Tensor,
    new_mask: Tensor | None,
) -> None:
    """As `launch`, but from the second time on it runs the program that the first time built.

    It stores that program in `programs`, which the caller keeps for tensors of these types and this
    memory format, on one device.
    """
    either_mask = new_mask if mask is None else mask
    mask_address = 0 if either_mask is None else either_mask.data_ptr()
    addresses = source.data_ptr(), target.data_ptr(), mask_address
    aligned = all(address % ALIGNMENT == 0 for address in addresses)
    slots = [*addresses, *[0] * (FIRST_SCRATCH - len(addresses))]  # the other operands are absent
    program, context = programs.get(aligned), context_for(source.get_device())
    stream = torch_stream(context) if program and context.is_primary else None
    if not (program and stream and program.run(Launcher(context, stream), slots, 0) == NO_FAULT):
        programs[aligned] = launch(plan, options, (source, mask, None, None), (target, new_mask))


def launch(plan: Plan, options: Options, inputs: Tensors, results: Tensors) -> WindowProgram | None:
    """Fill `results` from `inputs`, which are a back end's operands, perhaps with `where`.

    All but `where` are dense in one memory format, and the results are new and not empty.
    Only unpooling checks its indices, and so waits for the device. Other operations get indices
    that pooling made or that unpooling has checked. Returns the program, unless it ran on copies.
    """
    backend = DeviceBackend(None)
    views, outs = _viewed(backend, _INPUTS, inputs), _viewed(backend, _RESULTS, results)
    checked = options.operation != Operation.UNPOOL
    _, indices, *_ = views
    if indices is not None:
        indices.checked = checked
    places = [None if out is None else Result(out.dtype, out) for out in outs]
    call = prepared((DeviceBackend.prepare,), (backend, plan, options, views, places))
    backend.run(call, views, outs)
    if any(call.copies) or len(call.ready) < sum(out is not None for out in outs):
        return None
    program: WindowProgram = call.job
    return program.unchecked() if checked else program


def _viewed(backend: DeviceBackend, names: Sequence[str], tensors: Tensors) -> Arrays:
    pairs = zip(names, tensors, strict=False)
    return [None if t is None else backend.view(name, t.detach()) for name, t in pairs]
