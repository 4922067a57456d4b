"""Launch each operation on dense device arrays. The context must be active."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import lru_cache

from ..._spec.dtypes import DType
from ..._spec.operations import EltwiseOp, EltwiseRule, Rule
from ..._spec.plan import Geometry
from ..dense import NO_FAULT
from .arguments import integers
from .array import DeviceArray
from .context import Context
from .driver import driver
from .recipes import program_for
from .source import ALIGNMENT, Source, cell_type, cells_per_access, source

_TERM = struct.Struct("=QQd")
_MOST_INLINE_TERMS = 8


def launch_windows(
    context: Context, geometry: Geometry, rule: Rule, operands: Sequence[DeviceArray | None]
) -> int:
    """The operands are source, target, mask, x and y."""
    addresses = [0 if array is None else array.address for array in operands]
    dtypes = [None if array is None else array.dtype for array in operands]
    keyless = rule._replace(key=0) if rule.key else rule
    program = program_for(geometry, keyless, _are_aligned(addresses), *dtypes)
    return program.run(context, addresses, rule.key)


def launch_eltwise(
    context: Context,
    rule: EltwiseRule,
    inputs: Sequence[DeviceArray],
    target: DeviceArray,
    mask: DeviceArray | None,
) -> None:
    _launch_terms(context, "eltwise", rule, target, mask, inputs, ())


def launch_eltwise_backward(
    context: Context,
    rule: EltwiseRule,
    dy: DeviceArray,
    inputs: Sequence[DeviceArray],
    mask: DeviceArray | None,
    targets: Sequence[DeviceArray | None],
) -> int:
    if mask is not None:
        word = context.zeroed(8)
        job = integers(mask.address, word.address, mask.size, len(targets))
        context.launch(_checking(mask.dtype), mask.size, job)
        if (fault := context.first_fault(word.address)) != NO_FAULT:
            return fault
    _launch_terms(context, "eltwise_backward", rule, dy, mask, inputs, targets)
    return NO_FAULT


def _launch_terms(
    context: Context,
    template: str,
    rule: EltwiseRule,
    values: DeviceArray,
    mask: DeviceArray | None,
    inputs: Sequence[DeviceArray],
    gradients: Sequence[DeviceArray | None],
) -> None:
    """Pack an EltwiseJob (cuda/ops/eltwise.cu) and launch on it."""
    count = len(rule.coeffs)
    read = [array.address for array in inputs] or [0] * count
    written = [0 if array is None else array.address for array in gradients] or [0] * count
    terms = b"".join(map(_TERM.pack, read, written, rule.coeffs))
    inline = count <= _MOST_INLINE_TERMS
    suffixes = None
    if not inline:
        if gradients and rule.op == EltwiseOp.PROD:
            template = "product_backward"
            suffixes = context.memory.allocate(8 * count * values.size)
        table = context.memory.allocate(len(terms))
        driver().pycuda.memcpy_htod(table.address, terms)
        terms = integers(table.address, count, suffixes.address if suffixes else 0)
    own = [values.address, 0 if mask is None else mask.address]
    lanes = cells_per_access(not suffixes and _are_aligned([*own, *read, *written]), values.dtype)
    dtypes = ((inputs[0] if inputs else values).dtype, values.dtype, mask and mask.dtype)
    kernel = _elementwise(template, rule.op, count if inline else 0, lanes, *dtypes)
    context.launch(kernel, -(-values.size // lanes), integers(*own, values.size) + terms)


@lru_cache(maxsize=256)
def _elementwise(
    template: str, op: EltwiseOp, count: int, lanes: int, *dtypes: DType | None
) -> Source:
    types = dict(zip(("Source", "Target", "Mask"), map(cell_type, dtypes), strict=True))
    constants = {"op": op.value, "count": count, "lanes": lanes}
    return source(["ops/eltwise.cu"], template, "EltwiseJob<Spec::count>", types, constants)


@lru_cache(maxsize=16)
def _checking(dtype: DType) -> Source:
    return source(["ops/eltwise.cu"], "check_winners", "WinnersJob", {"Mask": cell_type(dtype)}, {})


def _are_aligned(addresses: list[int]) -> bool:
    combined = 0
    for address in addresses:
        combined |= address
    return combined % ALIGNMENT == 0
