"""Pick the Pooling and Eltwise layers out of a parsed NetParameter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._eltwise_layer import EltwiseLayer
from ._enums import ENUMS, enum_name
from ._pooling_layer import PoolingLayer
from ._text_format import Field, LineError, quoted

_Message = list[Field]
_Readers = dict[str, Callable[[Field], Any]]

# The numbers are V1's.
_KINDS = {"POOLING": "Pooling", 17: "Pooling", "ELTWISE": "Eltwise", 25: "Eltwise"}
_STAGE_CONDITIONS = ("stage", "not_stage", "min_level", "max_level")


def _enum(field: Field) -> str:
    value = field.enum()
    try:
        return enum_name(field.name, value)
    except ValueError as error:
        raise LineError(field.line, str(error)) from None


_POOLING_FIELDS: _Readers = {
    **dict.fromkeys(("pool", "method", "round_mode", "engine"), _enum),
    **dict.fromkeys(("kernel_size", "kernel_h", "kernel_w"), Field.integer),
    **dict.fromkeys(("stride", "stride_h", "stride_w", "pad", "pad_h", "pad_w"), Field.integer),
    "global_pooling": Field.flag,
}
_ELTWISE_FIELDS: _Readers = {
    "operation": _enum,
    "coeff": Field.real,
    "stable_prod_grad": Field.flag,
}


def layers_of(net: _Message, phase: str | None) -> dict[str, PoolingLayer | EltwiseLayer]:
    entries = _all(net, "layer", "layers")
    if not entries:
        raise LineError(1, "the file has no 'layer' or 'layers' entry, so it defines no network")
    phase = phase or _phase(_block(net, "state"))
    layers: dict[str, PoolingLayer | EltwiseLayer] = {}
    earlier: dict[str, Field] = {}
    for entry in entries:
        kind = _kind(entry.message())
        phases = [] if kind is None else _phases(entry, phase)
        if kind is None or not phases:
            continue
        name = _name(entry)
        if name in earlier:
            shared = set(phases) & set(_phases(earlier[name], phase))
            advice = "rename one of them" if shared else "choose with phase='TRAIN' or 'TEST'"
            raise LineError(
                entry.line, f"layer {quoted(name)} is also on line {earlier[name].line}: {advice}"
            )
        earlier[name] = entry
        layers[name] = _layer(entry, name, kind, phases[0])
    return layers


def _layer(entry: Field, name: str, kind: str, phase: str) -> PoolingLayer | EltwiseLayer:
    fields = entry.message()
    make: Callable[..., PoolingLayer | EltwiseLayer]
    if kind == "Pooling":
        make, keywords = PoolingLayer, _keywords(fields, "pooling_param", _POOLING_FIELDS)
        keywords["phase"] = _phase(fields) or phase
    else:
        make, keywords = EltwiseLayer, _keywords(fields, "eltwise_param", _ELTWISE_FIELDS)
    try:
        return make(**keywords)
    except ValueError as error:
        raise LineError(entry.line, f"in layer {quoted(name)}, {error}") from None


def _keywords(layer: _Message, block: str, readers: _Readers) -> dict[str, Any]:
    fields = _block(layer, block)
    for field in fields:
        if field.name not in readers:
            known = ", ".join(readers)
            raise LineError(field.line, f"{block} has no field {quoted(field.name)}, only {known}")
    keywords = {}
    for name, read in readers.items():
        if name == "coeff":
            keywords[name] = [read(field) for field in _all(fields, name)]
        elif given := _one(fields, name):
            keywords[name] = read(given)
    return keywords


def _kind(layer: _Message) -> str | None:
    """Which of the two kinds the layer is, if either."""
    for inner in _all(layer, "layer"):
        # Passing over this form would lose a pooling layer without a word.
        if isinstance(inner.value, list) and "POOL" in map(_type, _all(inner.value, "type")):
            raise LineError(
                inner.line, "this layer is in the V0 form: run Caffe's upgrade_net_proto_text first"
            )
    for spelled in map(_type, _all(layer, "type")):
        if spelled in _KINDS:
            _one(layer, "type")
            return _KINDS[spelled]
    return None


def _type(field: Field) -> str | int | None:
    """A layer's type, whether a string or V1's enum. A fork's may be anything."""
    for read in (Field.enum, Field.string):
        try:
            spelled = read(field)
        except LineError:
            continue
        return spelled.upper() if isinstance(spelled, str) else spelled
    return None


def _name(entry: Field) -> str:
    """Caffe does not insist on a name; a layer without one goes by its first top."""
    fields = entry.message()
    for field in (_one(fields, "name"), *_all(fields, "top")):
        if field is not None and (name := field.string()):
            return name
    raise LineError(entry.line, "this layer has neither a name nor a top")


def _phases(entry: Field, chosen: str | None) -> list[str]:
    """The phases, or just the `chosen` one, in which the layer runs at some stage and level."""
    includes, excludes = (
        [rule.message() for rule in _all(entry.message(), name)] for name in ("include", "exclude")
    )
    if includes and excludes:
        raise LineError(entry.line, "a layer may have include rules or exclude rules, not both")
    included = {_phase(rule) for rule in includes} or {None}
    excluded = {_phase(rule) for rule in excludes if not _all(rule, *_STAGE_CONDITIONS)}
    return [
        phase
        for phase in ((chosen,) if chosen else ENUMS["phase"])
        if included & {phase, None} and not excluded & {phase, None}
    ]


def _phase(message: _Message) -> str | None:
    field = _one(message, "phase")
    return None if field is None else _enum(field)


def _all(message: _Message, *names: str) -> list[Field]:
    return [field for field in message if field.name in names]


def _one(message: _Message, name: str) -> Field | None:
    found = _all(message, name)
    if len(found) > 1:
        raise LineError(
            found[1].line, f"{name} takes one value, and has one on line {found[0].line}"
        )
    return found[0] if found else None


def _block(message: _Message, name: str) -> _Message:
    field = _one(message, name)
    return [] if field is None else field.message()
