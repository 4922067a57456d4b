"""The elementwise operations: view the arrays, have the job planned, and run it on a back end."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from .._backends.base import AnyBackend, Array, present
from .._backends.cpu import CPU
from .._core import ByRole, Deferred, are_plain, prepared, resolve
from .._spec import dtypes
from .._spec.containers import is_labelled, matching_axes, require_one_unit
from .._spec.operations import Operation, Options
from .._spec.options import eltwise_name
from .._spec.plan import Shape
from .._spec.planning import (
    EXPOSED,
    NO_MASK,
    STORED,
    Job,
    MaskMode,
    cell_types,
    gradient_of,
    plan_job,
)
from .explanation import DryRun, Explanation
from .operands import (
    checked_input,
    checked_mask,
    checked_out,
    handed_back,
    mark_as_checked,
    split_out,
    viewed,
)

_FORWARD_NAMES = {"terms": "arrays", "target": "out", "mask": "out[1]"}
_BACKWARD_NAMES = {"source": "dy", "mask": "mask", "terms": "arrays", "gradients": "out"}


class _Prepared(NamedTuple):
    call: object  # the back end's
    shape: Shape
    dtype: dtypes.DType


def combine(
    options: Options | Deferred[Options],
    terms: Sequence[object],
    device: object = None,
    out: object = None,
    mode: MaskMode = NO_MASK,
) -> tuple[Any, Any]:
    """The result, and the mask or None. A stored mask is an exposed one in a smaller type."""
    out, mask_out = split_out(out, mode is EXPOSED)
    arrays: ByRole[Any] = ByRole(target=out, mask=mask_out, terms=tuple(terms))
    backend: AnyBackend = CPU
    if not are_plain(device, arrays):
        _require_alike(options, _named(terms))
        backend, arrays = viewed(device, arrays, _FORWARD_NAMES)
    call, shape, dtype = prepared(_prepare_combine, options, mode, backend, arrays)
    if type(device) is DryRun:
        return Explanation(shape, dtype, **backend.explain(call, arrays)), None
    results = backend.run(call, arrays)
    if mode is STORED:
        mark_as_checked(results.mask)
    return handed_back(backend, out, results.target), handed_back(backend, mask_out, results.mask)


def distribute(
    options: Options,
    dy: object,
    shape: Shape,
    terms: Sequence[object] = (),
    mask: object = None,
    device: str | None = None,
    out: object = None,
    wanted: Sequence[bool] | None = None,
) -> list[Any]:
    """The gradient of each term, or None where not `wanted`. A product needs the `terms`."""
    count = len(options.coeffs)
    outs = [None] * count if out is None else out
    if not isinstance(outs, (list, tuple)):
        raise TypeError(f"out must be a list of {count} arrays, not {type(outs).__name__}")
    if len(outs) != count:
        raise ValueError(f"out has {len(outs)} entries for {count} inputs")
    places = outs
    if wanted is not None:
        places = [place if own else None for place, own in zip(outs, wanted, strict=True)]
    arrays: ByRole[Any] = ByRole(dy, mask=mask, terms=tuple(terms), gradients=tuple(places))
    backend: AnyBackend = CPU
    if not are_plain(device, arrays):
        backend, arrays = viewed(device, arrays, _BACKWARD_NAMES)
    call = prepared(_prepare_distribute, options, shape, wanted, backend, arrays)
    gradients = backend.run(call, arrays).gradients
    return [handed_back(backend, *pair) for pair in zip(outs, gradients, strict=True)]


def _prepare_combine(
    given: Options | Deferred[Options], mode: MaskMode, backend: AnyBackend, arrays: ByRole[Array]
) -> _Prepared:
    options = resolve(given)
    if mode is EXPOSED and not options.operation.writes_mask:
        raise ValueError(f"return_mask applies only to op 'max', not to {eltwise_name(options)!r}")
    _check_terms(backend, arrays, None)
    first = present(arrays.terms[0])
    types = cell_types(options, first.dtype)
    job = plan_job(None, options, types, mode=mode).job
    checked_out(backend, "out", arrays.target, first.shape, types.target)
    if job.results.mask is not None:
        checked_out(backend, "out[1]", arrays.mask, first.shape, job.results.mask)
    return _Prepared(backend.prepare(job, arrays), first.shape, types.target)


def _prepare_distribute(
    options: Options,
    shape: Shape,
    wanted: Sequence[bool] | None,
    backend: AnyBackend,
    arrays: ByRole[Array],
) -> object:
    dtype = dtypes.native(checked_input(backend, "dy", arrays.source, shape).dtype)
    dtypes.require_floating("dy", dtype)
    if options.operation.writes_mask:
        checked_mask(backend, arrays.mask, shape)
    elif arrays.mask is not None:
        raise ValueError(f"mask applies only to op 'max', not to {eltwise_name(options)!r}")
    for number, out in enumerate(arrays.gradients):
        checked_out(backend, f"out[{number}]", out, shape, dtype)
    _check_terms(backend, arrays, shape)
    gradients = tuple(dtype if own else None for own in wanted or [True] * len(options.coeffs))
    return backend.prepare(Job(None, gradient_of(options), ByRole(gradients=gradients)), arrays)


def _named(terms: Sequence[object]) -> dict[str, Any]:
    return {f"arrays[{number}]": term for number, term in enumerate(terms)}


def _require_alike(options: Options | Deferred[Options], terms: dict[str, Any]) -> None:
    """Refuse labelled arrays whose cells do not correspond, or whose numbers do not compare."""
    labelled = {name: array for name, array in terms.items() if is_labelled(array)}
    for (other_name, other), (name, array) in pairwise(labelled.items()):
        axes = matching_axes(name, array, other_name, other)
        if axes is not None and axes != sorted(axes):
            raise ValueError(
                f"{name} has the dimensions {array.dims}, but {other_name} has {other.dims}: "
                "transpose them to one order"
            )
    if resolve(options).operation is not Operation.ELTWISE_PROD:
        require_one_unit(terms)


def _check_terms(backend: AnyBackend, arrays: ByRole[Array], shape: Shape | None) -> None:
    """Require one type, and the given shape or else that of the first term."""
    for name, term in _named(arrays.terms).items():
        shape = checked_input(backend, name, term, shape).shape
        first = present(arrays.terms[0]).dtype
        if dtypes.native(term.dtype) != dtypes.native(first):
            raise TypeError(f"{name} has dtype {term.dtype}, but arrays[0] has {first}")
