"""Read the Pooling and Eltwise layers of a network definition."""

from __future__ import annotations

import os
import warnings

from ._eltwise_layer import EltwiseLayer
from ._enums import enum_name
from ._pooling_layer import PoolingLayer

LARGEST_FILE = 2 * 2**20  # characters; GoogLeNet's definition has 40,000


def read_layers(
    path: str | os.PathLike[str], phase: str | int | None = None
) -> dict[str, PoolingLayer | EltwiseLayer]:
    """The Pooling and Eltwise layers of a prototxt file, by name and in file order.

    It takes ``layer`` and V1's ``layers`` entries. It passes over all other kinds of layer, with
    one warning for those that pool. Each layer has its `name`, and the names of its `bottom` and
    `top` blobs. Later layers of one name have the keys "name#2", "name#3" and so on.
    A `phase`, `TRAIN` or `TEST`, leaves out the layers that ``include`` or ``exclude`` bar
    from it, and becomes the phase of the rest.

    A syntax error, an unknown field in ``pooling_param`` or ``eltwise_param``, or an invalid
    layer raises a ValueError that names the line. The file may have 2,097,152 characters and
    nest 100 deep. Reading needs protobuf, which is the extra ``[caffe]``.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "deploy.prototxt")
    ...     _ = path.write_text('layer { name: "sum" type: "Eltwise" }')
    ...     caffe.read_layers(path)
    {'sum': EltwiseLayer(operation='SUM')}
    """
    # Imported here, so that the rest of pypool.caffe works without protobuf.
    from ._net import layers_of, unread_pooling
    from ._text_format import LineError, parse

    chosen = None if phase is None else enum_name("phase", phase)
    path = os.fspath(path)
    # Caffe reads bytes, so comments and other layers' strings may be in any encoding.
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read(LARGEST_FILE + 1)
    if len(text) > LARGEST_FILE:
        raise ValueError(f"{path} has more than {LARGEST_FILE} characters, the limit of a prototxt")
    try:
        net = parse(text)
        layers = layers_of(net, chosen)
    except LineError as error:
        raise ValueError(f"{path}, {error}") from None
    if unread := ", ".join(unread_pooling(net)):
        warnings.warn(f"{path} has layers that pool but are not read: {unread}", stacklevel=2)
    return layers
