"""What the CPU back end launches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ..._core import ByRole
from ..._spec.dtypes import HostArray
from ..._spec.planning import Job
from ..base import Work

HostArrays = ByRole[HostArray]
Compute = Callable[[Job, HostArrays, int], HostArrays]  # the back end's `compute`


class CpuKernel(Protocol):
    """The binding's PreparedJob, or a class that runs several of those on views of the arrays."""

    def run(self, arrays: HostArrays, key: int) -> int:
        """Write the results, and give NO_FAULT or the position of a fault."""

    def describe(self) -> Work: ...


class SeveralCalls:
    """The base of the kernels that compute a job by other jobs, whose faults are exceptions."""

    def __init__(self, job: Job, compute: Compute) -> None:
        assert job.plan is not None
        self.job, self.plan, self.options, self.compute = job, job.plan, job.options, compute

    def describe(self) -> Work:
        return {"loop": "several"}
