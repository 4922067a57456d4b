"""Run a planned job on CUDA tensors: on the current stream, with PyTorch's memory for scratch."""

from __future__ import annotations

from torch import Tensor

from .._backends.base import present
from .._backends.cuda.array import DeviceArray
from .._backends.cuda.device_backend import DeviceBackend
from .._backends.cuda.programs import Program
from .._backends.cuda.runtime.context import context_for
from .._backends.cuda.runtime.launcher import Launcher
from .._backends.cuda.runtime.neighbours import torch_stream
from .._backends.cuda.runtime.source import ALIGNMENT
from .._backends.cuda.runtime.streams import Memory
from .._backends.faults import NO_FAULT
from .._core import ByRole, prepared
from .._spec.operations import Operation
from .._spec.planning import Job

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
    backend = DeviceBackend(None)
    views = {slot: backend.view(_NAMES[slot[0]], each.detach()) for slot, each in tensors.items()}
    arrays = ByRole[DeviceArray](ranges=tensors.ranges).updated(views)
    checked = job.options.operation is not Operation.UNPOOL
    if arrays.mask is not None:
        arrays.mask.checked = checked
    call = prepared(DeviceBackend.prepare, backend, job, arrays)
    backend.run(call, arrays)
    if call.shortcut is None:
        return None
    program = present(call.kernel)
    return program.unchecked() if checked else program
