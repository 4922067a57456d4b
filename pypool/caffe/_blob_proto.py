"""Caffe's BlobProto on the wire: a shape, the values, and perhaps their gradient."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._spec.dtypes import DType
from .._spec.plan import Shape

try:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
    from google.protobuf.message import DecodeError, Message
except ImportError as error:
    raise ImportError("a BlobProto needs the extra [caffe]: pip install protobuf") from error

_Array = NDArray[Any]
_BlobMessage = Any  # its class is built at run time, so its fields have no static types

LARGEST_MESSAGE = 2**31 - 1  # bytes: protobuf's own limit
_SHAPE_BYTES = 512  # enough for 32 axes, and for the fields' tags and lengths
_FOUR_NUMBERS = ("num", "channels", "height", "width")


class Contents(NamedTuple):
    four_numbers: bool  # whether the shape came in the old form
    data: _Array
    diff: _Array | None  # flat


def _message_class() -> type[_BlobMessage]:
    """Build the class of BlobProto from its field numbers, so that no generated code is needed."""
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="blob.proto")
    shape, blob = (file.message_type.add(name=name) for name in ("BlobShape", "BlobProto"))
    for number, name in enumerate(_FOUR_NUMBERS, 1):
        blob.field.add(name=name, number=number, type=kinds.TYPE_INT32, label=kinds.LABEL_OPTIONAL)
    blob.field.add(
        name="shape",
        number=7,
        type=kinds.TYPE_MESSAGE,
        type_name=".BlobShape",
        label=kinds.LABEL_OPTIONAL,
    )
    for owner, name, number, kind in [
        (shape, "dim", 1, kinds.TYPE_INT64),
        (blob, "data", 5, kinds.TYPE_FLOAT),
        (blob, "diff", 6, kinds.TYPE_FLOAT),
        (blob, "double_data", 8, kinds.TYPE_DOUBLE),
        (blob, "double_diff", 9, kinds.TYPE_DOUBLE),
    ]:
        field = owner.field.add(name=name, number=number, type=kind, label=kinds.LABEL_REPEATED)
        field.options.packed = True
    pool: Any = descriptor_pool.DescriptorPool()  # its own, so that caffe_pb2 can load beside it
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("BlobProto"))


_BlobProto = _message_class()


def serialized(data: _Array, diff: _Array | None) -> bytes:
    """The bytes of a BlobProto. Integers go as doubles, since Caffe has no field for them."""
    prefix, cell_bytes = ("", 4) if data.dtype == np.float32 else ("double_", 8)
    parts = {"data": data} if diff is None else {"data": data, "diff": diff}
    if (size := len(parts) * data.size * cell_bytes + _SHAPE_BYTES) > LARGEST_MESSAGE:
        raise ValueError(f"this blob takes {size} bytes, but a BlobProto has {LARGEST_MESSAGE}")
    message = _BlobProto(shape={"dim": data.shape})
    for name, values in parts.items():
        getattr(message, prefix + name).extend(values.ravel().data)
    wire: bytes = message.SerializeToString()
    return wire


def parsed(proto: object, dtype: DType) -> Contents:
    """Read a path, bytes or a message into arrays of `dtype`, or raise a ValueError."""
    name = "proto"
    if isinstance(proto, (str, os.PathLike)):
        name, proto = os.fspath(proto), Path(proto).read_bytes()
    elif isinstance(proto, Message) and proto.DESCRIPTOR.name == "BlobProto":
        proto = proto.SerializeToString()
    elif not isinstance(proto, (bytes, bytearray, memoryview)):
        raise TypeError(f"proto must be a path, bytes or a BlobProto, not {type(proto).__name__}")
    try:
        return _contents(_BlobProto.FromString(bytes(proto)), dtype)
    except DecodeError:
        problem = f"its {len(proto)} bytes do not parse, so it is cut short or in another format"
    except ValueError as error:
        problem = str(error)
    raise ValueError(f"{name} cannot be read as a BlobProto of {dtype}: {problem}")


def as_four_numbers(shape: Shape) -> Shape:
    """The old form put a shorter shape last, so that a bias was 1 x 1 x 1 x N."""
    return (1,) * (4 - len(shape)) + shape


def _contents(message: _BlobMessage, dtype: DType) -> Contents:
    """Check that the message's shape and values agree, and return them."""
    shape = tuple(message.shape.dim)
    four_numbers = any(map(message.HasField, _FOUR_NUMBERS))
    if four_numbers:
        if lacking := [name for name in _FOUR_NUMBERS if not message.HasField(name)]:
            raise ValueError(f"its shape lacks {', '.join(lacking)}")
        old = tuple(getattr(message, name) for name in _FOUR_NUMBERS)
        if shape and as_four_numbers(shape) != old:
            raise ValueError(f"its shape is {shape}, but num, channels, height and width are {old}")
        shape = old
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape {shape} has a negative length")
    data, diff = _values(message, "data", dtype), _values(message, "diff", dtype)
    count = math.prod(shape)
    stated = f"its shape {shape} has {count} cells"
    if not (shape or message.HasField("shape")):
        stated = "it has no shape, which may have been cut off"
    if data.size != count:
        raise ValueError(f"it has {data.size} values of data, but {stated}")
    if diff.size not in (0, count):
        raise ValueError(f"it has {diff.size} values of diff, but {stated}")
    return Contents(four_numbers, data.reshape(shape), diff if diff.size else None)


def _values(message: _BlobMessage, part: str, dtype: DType) -> _Array:
    """The flat data or diff, from whichever field has it. `dtype` must hold every value."""
    singles, doubles = getattr(message, part), getattr(message, f"double_{part}")
    if singles and doubles:
        raise ValueError(f"it has both {part} and double_{part}")
    values = np.fromiter(doubles or singles, np.float64, len(doubles or singles))
    with np.errstate(all="ignore"):
        cells = values.astype(dtype)
    lost = cells != values if dtype.kind == "i" else np.isinf(cells) != np.isinf(values)
    if lost.any():
        raise ValueError(f"its {part} holds {values[lost][0]}, which {dtype} cannot")
    return cells
