"""What the layers share: setup, the stored state, and the checks on their lists of blobs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast

from .._dialect import Configured, Settings
from .._spec.arguments import flag
from .._spec.dtypes import DType
from .._spec.plan import Shape
from ._blob import buffers
from ._buffers import Buffer

Blobs = Sequence[Any]  # pypool's, or those of another library such as pycaffe
Flags = Sequence[bool]
Kept = TypeVar("Kept")


class ForwardPass(NamedTuple):
    """What a forward pass leaves for the backward pass."""

    settings: object
    shapes: list[Shape]  # of the bottoms
    kept: object


class Layer(Configured[Settings], Generic[Settings, Kept]):
    """A layer that follows pycaffe's protocol for layers written in Python.

    `Kept` is the type of what its gradient needs from the forward pass, such as a mask.
    """

    # What a prototxt calls the layer and its blobs. They are no fields: no result depends on them.
    name: str = ""
    bottom: tuple[str, ...] = ()
    top: tuple[str, ...] = ()

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        """Check the blobs, give the tops their shape, and forget any earlier forward pass.

        Parameters
        ----------
        %(blobs)s
        """
        self.reshape(bottom, top)
        self._saved = None

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Give the tops the shape that follows from the bottoms. `forward` does this too."""
        raise NotImplementedError

    def _store(self, shapes: list[Shape], kept: Kept) -> None:
        """Keep something for the backward pass on bottoms of these shapes."""
        # Not by assignment, since __setattr__ would slow down small layers.
        self.__dict__["_saved"] = ForwardPass(self._settings, shapes, kept)

    def _stored(self, shapes: list[Shape]) -> Kept:
        """What the last forward pass kept, which must have had bottoms of these shapes."""
        name = type(self).__name__
        saved: ForwardPass | None = self._saved
        if saved is None:
            raise RuntimeError(f"{name}.backward needs a forward pass on these blobs first")
        if saved.shapes != shapes:
            raise RuntimeError(
                f"{name}.backward got bottoms of shapes {shapes}, "
                f"but the last forward pass had {saved.shapes}"
            )
        if saved.settings != self._settings:
            raise RuntimeError(f"a field of this {name} has changed since its last forward pass")
        return cast(Kept, saved.kept)


def counted(
    layer: str, name: str, data: list[Buffer], least: int, most: int | None
) -> list[Buffer]:
    """Return `data`, the buffers of some blobs, if there are `least` to `most` of them."""
    if len(data) < least or (most is not None and len(data) > most):
        allowed = f"{least}" if least == most else f"{least} or {most or 'more'}"
        raise ValueError(f"{layer} takes {allowed} {name} blob(s), not {len(data)}")
    return data


def require_dtype(name: str, data: Buffer, *allowed: DType) -> None:
    """Raise unless `data` has one of the `allowed` types, of which the first is the bottom's."""
    if data.dtype not in allowed:
        raise TypeError(f"{name} has dtype {data.dtype}, but bottom[0] has {allowed[0]}")


def require_top_dtype(name: str, data: Buffer, *allowed: DType) -> None:
    # Another library's top may have no data until it is reshaped; the kernels check it then.
    if data.is_ours:
        require_dtype(name, data, *allowed)


def require_floating(operation: str, dtype: DType) -> None:
    if dtype.kind in "iub":
        raise TypeError(f"{operation} needs a floating type, but bottom[0] has dtype {dtype}")


def require_images(shape: Shape) -> None:
    if len(shape) != 4 or 0 in shape[2:]:
        raise ValueError(f"bottom[0] must be (N, C, H, W) with H and W above 0, not {shape}")


def require_own_data(layer: str, *data: Buffer) -> None:
    if len({id(each.storage) for each in data}) < len(data):
        raise ValueError(f"{layer} cannot work in place: each blob must have data of its own")


def require_shape(name: str, data: Buffer, shape: Shape) -> None:
    if data.shape != shape:
        raise ValueError(f"{name} has shape {data.shape}, but must have shape {shape}")


def reshaped(top: Blobs, data: list[Buffer], shape: Shape) -> list[Buffer]:
    """Reshape the tops, whose `data` this is, and return their data as it is then."""
    if data[0].shape == data[-1].shape == shape:  # there are one or two
        return data
    for blob, old in zip(top, data, strict=True):
        if old.shape != shape:
            blob.reshape(*shape)
    return buffers("top", top, "data")


def flags(propagate_down: Flags, bottoms: int) -> list[bool]:
    """Check that `propagate_down` has one flag for each bottom, and return them as a list."""
    # pycaffe passes a vector type of its own, which has only a length and items.
    if not hasattr(propagate_down, "__len__"):
        raise TypeError(f"propagate_down must be a list of flags, not {propagate_down!r}")
    if len(propagate_down) != bottoms:
        raise ValueError(f"propagate_down has {len(propagate_down)} flags for {bottoms} bottom(s)")
    return [flag("each entry of propagate_down", entry) for entry in propagate_down]
