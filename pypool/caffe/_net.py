"""Pick the layers that pypool has out of a parsed NetParameter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count

from ._eltwise_layer import EltwiseLayer
from ._enums import ENUMS
from ._message import Message, block, every, one
from ._params import enum, keywords_of
from ._pooling_layer import PoolingLayer
from ._roi_layer import ROIPoolingLayer
from ._spp_layer import SPPLayer
from ._text_format import Field, LineError, quoted

_Layer = PoolingLayer | EltwiseLayer | SPPLayer | ROIPoolingLayer

_CLASSES: dict[str, Callable[..., _Layer]] = {
    "Pooling": PoolingLayer,
    "Eltwise": EltwiseLayer,
    "SPP": SPPLayer,
    "ROIPooling": ROIPoolingLayer,
}
# The numbers are those of the enum in V1 files.
_KINDS: dict[str | int, str] = {17: "Pooling", 25: "Eltwise", **{k.upper(): k for k in _CLASSES}}
_STAGE_CONDITIONS = ("stage", "not_stage", "min_level", "max_level")
# Forks have many types that pool or unpool, and name them alike.
_POOLS = re.compile(r"POOL|UP_?SAMPL|ROI_?(ALIGN|WARP)|^SPP")


def layers_of(net: Message, phase: str | None) -> dict[str, _Layer]:
    """The layers of those classes that run in `phase`, or in either phase if it is None."""
    entries = every(net, "layer", "layers")
    if not entries:
        raise LineError(1, "the file has no 'layer' or 'layers' entry, so it defines no network")
    phase = phase or _phase(block(net, "state"))
    layers = []
    for entry in entries:
        kind = _kind(entry.message())
        if kind is not None and (phases := _phases(entry, phase)):
            layers.append(_layer(entry, kind, phases[0]))
    return _keyed(layers)


def unread_pooling(net: Message) -> Iterator[str]:
    """The name, type and line of each layer that pools, but is of none of those kinds."""
    for entry in every(net, "layer", "layers"):
        fields = entry.message()
        for field in every(fields, "type")[:1]:
            written = _type_as_written(field)
            if _kind(fields) is None and _POOLS.search(str(written).upper()):
                name = "a layer"
                with suppress(LineError):  # it may hold anything
                    name = quoted(_name(entry))
                yield f"{name} of type {quoted(str(written))} on line {entry.line}"


def _keyed(layers: list[_Layer]) -> dict[str, _Layer]:
    """The first layer of a name goes by it, and later ones by name#2, name#3 and so on."""
    numbers = {layer.name: count(2) for layer in layers}
    keyed: dict[str, _Layer] = {}
    for layer in layers:
        key = layer.name
        if key in keyed:
            while key in numbers:  # no layer loses its own name to a numbered one
                key = f"{layer.name}#{next(numbers[layer.name])}"
        keyed[key] = layer
    return keyed


def _layer(entry: Field, kind: str, phase: str) -> _Layer:
    """Make the layer of that `kind` from its entry, with its name and the names of its blobs."""
    fields, name = entry.message(), _name(entry)
    keywords = keywords_of(fields, kind)
    if kind in ("Pooling", "SPP"):
        keywords["phase"] = _phase(fields) or phase
    try:
        layer = _CLASSES[kind](**keywords)
    except ValueError as error:
        raise LineError(entry.line, f"in layer {quoted(name)}, {error}") from None
    layer.name = name
    layer.bottom = tuple(field.string() for field in every(fields, "bottom"))
    layer.top = tuple(field.string() for field in every(fields, "top"))
    return layer


def _kind(layer: Message) -> str | None:
    """The layer's kind, which is a key of `_CLASSES`, or None for any other type."""
    for inner in every(layer, "layer"):
        # Passing over this form would lose a pooling layer without a word.
        if isinstance(inner.value, list) and "POOL" in map(_type, every(inner.value, "type")):
            raise LineError(
                inner.line, "this layer is in the V0 form: run Caffe's upgrade_net_proto_text first"
            )
    for written in map(_type, every(layer, "type")):
        if written in _KINDS:
            one(layer, "type")
            return _KINDS[written]
    return None


def _type(field: Field) -> str | int | None:
    written = _type_as_written(field)
    return written.upper() if isinstance(written, str) else written


def _type_as_written(field: Field) -> str | int | None:
    """A layer's type, whether a string or V1's enum. A fork's may be anything."""
    for read in (Field.enum, Field.string):
        with suppress(LineError):
            return read(field)
    return None


def _name(entry: Field) -> str:
    """Caffe does not insist on a name; a layer without one goes by its first top."""
    fields = entry.message()
    for field in (one(fields, "name"), *every(fields, "top")):
        if field is not None and (name := field.string()):
            return name
    raise LineError(entry.line, "this layer has neither a name nor a top")


def _phases(entry: Field, chosen: str | None) -> list[str]:
    """The phases, or just the `chosen` one, in which the layer runs at some stage and level."""
    includes, excludes = (
        [rule.message() for rule in every(entry.message(), name)] for name in ("include", "exclude")
    )
    if includes and excludes:
        raise LineError(entry.line, "a layer may have include rules or exclude rules, not both")
    included = {_phase(rule) for rule in includes} or {None}
    excluded = {_phase(rule) for rule in excludes if not every(rule, *_STAGE_CONDITIONS)}
    return [
        phase
        for phase in ((chosen,) if chosen else ENUMS["phase"])
        if included & {phase, None} and not excluded & {phase, None}
    ]


def _phase(message: Message) -> str | None:
    field = one(message, "phase")
    return None if field is None else enum(field)
