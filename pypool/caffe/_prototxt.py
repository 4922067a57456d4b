"""Read the pooling and Eltwise layers of a network definition."""

from __future__ import annotations

import os
import warnings

from ._eltwise_layer import EltwiseLayer
from ._enums import Phase, enum_name
from ._pooling_layer import PoolingLayer
from ._roi_layer import ROIPoolingLayer
from ._spp_layer import SPPLayer

LARGEST_FILE = 2 * 2**20  # characters; GoogLeNet's definition has 40,000


def read_layers(
    path: str | os.PathLike[str], phase: Phase | None = None
) -> dict[str, PoolingLayer | EltwiseLayer | SPPLayer | ROIPoolingLayer]:
    """Read the Pooling, Eltwise, SPP and ROIPooling layers of a prototxt file.

    It takes ``layer`` entries and the ``layers`` entries of V1 files. It passes over all other
    kinds of layer, with one warning for those that pool.

    A syntax error, an unknown field in a block such as ``pooling_param``, or an invalid layer
    raises a ValueError that names the line. Reading needs protobuf, which the extra ``[caffe]``
    installs.

    Parameters
    ----------
    path : str or path-like
        The file. It may have 2,097,152 characters, and nest 100 deep.
    phase : {"TRAIN", "TEST"} or int, optional
        Leaves out the layers that ``include`` or ``exclude`` bar from this phase, and becomes the
        phase of the rest.

    Returns
    -------
    layers : dict
        The layers by name, in the order of the file. Later layers of one name have the keys
        "name#2", "name#3" and so on. Each layer has its ``name``, and the names of its ``bottom``
        and ``top`` blobs.

    See Also
    --------
    PoolingLayer : The class of a Pooling layer.
    EltwiseLayer : The class of an Eltwise layer.

    Examples
    --------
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
