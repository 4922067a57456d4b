"""What a back end is asked to compute, apart from the geometry."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Kernel(IntEnum):
    """The window kernels, numbered as in ``pyx/job.pxd``.

    Up to GATHER the source has the plan's input shape and the target its output shape.
    From ROUTE on it is the other way round. A mask always has the output shape.
    """

    EXTREMUM = 0  # max or min; writes the mask if there is one
    AVERAGE = 1
    LP = 2
    STOCHASTIC = 3  # draws one cell; writes the mask if there is one
    EXPECTATION = 4  # stochastic pooling at inference
    GATHER = 5  # target = source[mask], or 0 where the mask is -1: the gradient of UNPOOL
    ROUTE = 6  # adds each source value to the cell that the mask names
    AVERAGE_BACKWARD = 7  # reads x if omit_nan
    LP_BACKWARD = 8  # reads x
    TIES = 9  # reads x and y: every cell equal to its window's y gets the whole gradient
    UNPOOL = 10  # assigns each source value to the cell that the mask names


FORWARD_KERNELS = frozenset(kernel for kernel in Kernel if kernel <= Kernel.GATHER)


class Rule(NamedTuple):
    """A kernel and its options."""

    kernel: Kernel
    # The mask holds tap numbers, (td * Kh + th) * Kw + tw, and all ones for "no winner".
    # Taps count from the window's start, padding included; K is Axis.kernel.
    compact_mask: bool = False
    minimum: bool = False
    omit_nan: bool = False
    # A window without a winner gives the lowest finite value instead of NaN.
    fill_lowest: bool = False
    count_padding: bool = False
    divisor: float = 0.0  # 0 counts the cells
    divisor_rest: float = 0.0  # what a whole divisor above 2**53 lost in being rounded
    p: float = 2.0
    key: int = 0  # of the stochastic draws
    # GATHER gives 0 to an entry whose cell a later entry of its plane names too.
    last_writer: bool = False
    # The gradient kernels write keep * target + scale * gradient. They do not read the
    # target if keep is 0.
    keep: float = 0.0
    scale: float = 1.0


ROUTE = Rule(Kernel.ROUTE)
UNPOOL = Rule(Kernel.UNPOOL)


class EltwiseOp(IntEnum):
    """The elementwise operations, numbered as in ``pyx/job.pxd``."""

    SUM = 0
    PROD = 1
    MAX = 2


class EltwiseRule(NamedTuple):
    """An elementwise operation. It has one coefficient per input, which only SUM uses."""

    op: EltwiseOp
    coeffs: tuple[float, ...]
