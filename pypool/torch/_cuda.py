"""Run the operators on CUDA tensors: on the current stream, with PyTorch's memory for scratch."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .._backends.base import present
from .._backends.cuda.array import DeviceArray
from .._backends.cuda.device_backend import DeviceBackend
from .._backends.cuda.launch.segments import Addresses, Segments, launch_gradient, launch_pooling
from .._backends.cuda.programs import Program
from .._backends.cuda.runtime.context import context_for, primary_context
from .._backends.cuda.runtime.launcher import Launcher
from .._backends.cuda.runtime.neighbours import torch_stream
from .._backends.cuda.runtime.source import ALIGNMENT
from .._backends.cuda.runtime.streams import Memory
from .._backends.faults import NO_FAULT
from .._core import ByRole, prepared
from .._spec.operations import Operation
from .._spec.planning import Job
from .._spec.regions import Regions
from ._tensors import numpy_dtype

_NAMES = {"source": "input", "target": "out", "mask": "indices", "where": "where"}  # for errors

Programs = dict[bool, Program | None]  # by whether all tensors are aligned


def launch_dense(job: Job, programs: Programs, tensors: ByRole[Tensor]) -> None:
    """As `launch` without `where`, but from the second time on it runs the first time's program.

    It stores that program in `programs`, which the caller keeps for tensors of these types and this
    memory format, on one device.
    """
    source, target, mask = present(tensors.source), present(tensors.target), tensors.mask
    read, written = source.data_ptr(), target.data_ptr()
    indices = 0 if mask is None else mask.data_ptr()
    aligned = read % ALIGNMENT == written % ALIGNMENT == indices % ALIGNMENT == 0
    program, context = programs.get(aligned), context_for(source.get_device())
    if program and context.is_primary and (stream := torch_stream(context)):
        memory = ByRole(Memory(read), Memory(written), Memory(indices))
        if program.run(Launcher(context, stream), memory, 0) == NO_FAULT:
            return
    programs[aligned] = launch(job, tensors)


def launch(job: Job, tensors: ByRole[Tensor]) -> Program | None:
    """Run `job`, and give its program unless that ran on copies.

    All tensors but `where` are dense in one memory format, and the results are new and not empty.
    Only unpooling checks its indices, and so waits for the device. Other operations get indices
    that pooling made or that unpooling has checked.
    """
    checked = job.options.operation is not Operation.UNPOOL
    backend, arrays = _viewed(tensors, checked)
    call = prepared(DeviceBackend.prepare, backend, job, arrays)
    backend.run(call, arrays)
    if call.shortcut is None:
        return None
    program = present(call.kernel)
    return program.unchecked() if checked else program


def launch_regions(regions: Regions, tensors: ByRole[Tensor], backward: bool) -> None:
    """The results are new. A mask was made by pooling, so the host does not wait for its check."""
    backend, arrays = _viewed(tensors, checked=True)
    backend.launch_regions(regions, arrays, backward)


def _viewed(tensors: ByRole[Tensor], checked: bool) -> tuple[DeviceBackend, ByRole[DeviceArray]]:
    """`checked` says that any mask is known to be valid."""
    backend = DeviceBackend(None)
    views = {slot: backend.view(_NAMES[slot[0]], each.detach()) for slot, each in tensors.items()}
    arrays = ByRole[DeviceArray]().updated(views)
    if arrays.mask is not None:
        arrays.mask.checked = checked
    return backend, arrays


def launch_segments(
    reduce: str, tensors: ByRole[Tensor], offsets: Tensor, longest: int | None
) -> None:
    """Pool the rows of contiguous tensors, or without a `longest` segment take the gradient."""
    source, target, mask = present(tensors.source), present(tensors.target), tensors.mask
    bounds = offsets.to(source.device, torch.int64).contiguous()
    rows, dtype = (target if longest is None else source).shape[0], numpy_dtype("x", source.dtype)
    job = Segments(reduce, dtype, rows, math.prod(source.shape[1:]), bounds.shape[0] - 1)
    winners = 0 if mask is None else mask.data_ptr()
    addresses = Addresses(source.data_ptr(), target.data_ptr(), winners, bounds.data_ptr())
    if longest is None:
        launch_gradient(_launcher_of(source), job, addresses)
    else:
        launch_pooling(_launcher_of(source), job, addresses, longest)


def is_capturing(tensor: Tensor) -> bool:
    """Whether work on this tensor goes into a CUDA graph, so that the host cannot wait for it."""
    with _launcher_of(tensor) as launcher:
        return launcher.is_capturing()


def _launcher_of(tensor: Tensor) -> Launcher:
    context = primary_context(tensor.get_device())
    return Launcher(context, present(torch_stream(context)))
