"""Turn a block such as ``pooling_param``, Caffe's or a fork's, into a layer's keywords."""

from __future__ import annotations

from collections.abc import Callable

from ._enums import enum_name
from ._message import Message, block, every, one
from ._text_format import Field, LineError, quoted

_Readers = dict[str, Callable[[Field], object]]


def enum(field: Field) -> str:
    value = field.enum()
    try:
        return enum_name(field.name, value)
    except ValueError as error:
        raise LineError(field.line, str(error)) from None


def _channel_axis(field: Field) -> None:
    """Check the OpenCL branch's `axis`, which may only name the usual channel axis."""
    if (axis := field.integer()) not in (1, -3):
        raise LineError(field.line, f"axis must be 1, the C of (N, C, H, W), not {axis}")


_PER_AXIS = ("kernel_size", "kernel", "stride", "pad", "dilation", "kstride")
_POOLING_FIELDS: _Readers = {
    **dict.fromkeys(("pool", "method", "round_mode", "engine"), enum),
    **dict.fromkeys((*_PER_AXIS, "kernel_h", "kernel_w"), Field.integer),
    **dict.fromkeys(("stride_h", "stride_w", "pad_h", "pad_w"), Field.integer),
    **dict.fromkeys(("global_pooling", "avg_include_pad"), Field.flag),
    "ceil_mode": lambda field: "CEIL" if field.flag() else "FLOOR",
    "torch_pooling": lambda field: "FLOOR" if field.flag() else "CEIL",
    "axis": _channel_axis,
}
_ELTWISE_FIELDS: _Readers = {
    **dict.fromkeys(("operation", "engine"), enum),
    "coeff": Field.real,
    "stable_prod_grad": Field.flag,
}
_SPP_FIELDS: _Readers = {"pyramid_height": Field.integer, "pool": enum, "engine": enum}
_ROI_FIELDS: _Readers = {
    **dict.fromkeys(("pooled_h", "pooled_w"), Field.integer),
    "spatial_scale": Field.real,
}
_PARAMS = {
    "Pooling": ("pooling_param", _POOLING_FIELDS),
    "Eltwise": ("eltwise_param", _ELTWISE_FIELDS),
    "SPP": ("spp_param", _SPP_FIELDS),
    "ROIPooling": ("roi_pooling_param", _ROI_FIELDS),
}
_SYNONYMS = {"ceil_mode": "round_mode", "torch_pooling": "round_mode", "kstride": "dilation"}


def keywords_of(layer: Message, kind: str) -> dict[str, object]:
    keywords = _keywords(layer, *_PARAMS[kind])
    keywords.pop("axis", None)
    return keywords


def _keywords(layer: Message, param: str, readers: _Readers) -> dict[str, object]:
    """Read the block `param` of a layer, each field by its entry in `readers`.

    An unknown field is an error, and so are two fields that give one keyword different values.
    """
    fields = block(layer, param)
    firsts: dict[str, Field] = {}
    for field in fields:
        if field.name not in readers:
            known = ", ".join(readers)
            raise LineError(field.line, f"{param} has no field {quoted(field.name)}, only {known}")
        firsts.setdefault(field.name, field)
    keywords: dict[str, object] = {}
    sources: dict[str, Field] = {}
    for name, field in firsts.items():
        keyword, value = _SYNONYMS.get(name, name), _value(fields, name, readers[name])
        source = sources.setdefault(keyword, field)
        if keywords.setdefault(keyword, value) != value:
            raise LineError(field.line, f"{name} contradicts {source.name} on line {source.line}")
    return keywords


def _value(fields: Message, name: str, read: Callable[[Field], object]) -> object:
    """The value of the field `name`: a tuple if it is given for each axis or each bottom."""
    found = every(fields, name)
    if name in _PER_AXIS:
        if len(found) > 2:
            raise LineError(
                found[2].line, f"{name} has {len(found)} entries, but the layer pools 2 axes"
            )
    elif name != "coeff":
        one(fields, name)
    values = tuple(map(read, found))
    return values if name == "coeff" or len(values) > 1 else values[0]
