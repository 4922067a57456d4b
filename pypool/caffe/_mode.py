"""Whether the layers run on the CPU or on the GPU, and on which card."""

from __future__ import annotations

from typing import Literal

from .._backends.cuda import DeviceArray
from .._spec.arguments import Int, integer

_gpu = False
_ordinal: int | None = None


def on_gpu() -> bool:
    return _gpu


def device_ordinal() -> int | None:
    """None leaves the choice to the back end."""
    return _ordinal


def get_mode() -> Literal["CPU", "GPU"]:
    """Say where the layers run.

    Returns
    -------
    mode : {"CPU", "GPU"}
        The mode, which holds for every thread.

    See Also
    --------
    set_mode_cpu : Runs the layers on the CPU.
    set_mode_gpu : Runs the layers on the GPU.

    Examples
    --------
    >>> caffe.get_mode()
    'CPU'
    """
    return "GPU" if _gpu else "CPU"


def set_device(device_id: Int) -> None:
    """Choose the card for device memory from now on, or raise a RuntimeError if it is missing.

    The mode stays as it is. A blob that has been on another card stays there.

    Parameters
    ----------
    device_id : int
        The number of the card, counted from 0.

    See Also
    --------
    set_mode_gpu : Runs the layers on that card.

    Examples
    --------
    >>> try:
    ...     caffe.set_device(0)
    ... except RuntimeError:
    ...     pass  # no device
    """
    global _ordinal
    ordinal = integer("device_id", device_id, 0)
    _require_device(ordinal)
    _ordinal = ordinal


def set_mode_cpu() -> None:
    """Run layers on the CPU, which is the default. The mode holds for every thread.

    See Also
    --------
    set_mode_gpu : Runs the layers on the GPU.
    get_mode : Says where they run.

    Examples
    --------
    >>> caffe.set_mode_cpu()
    """
    global _gpu
    _gpu = False


def set_mode_gpu() -> None:
    """Run layers on the CUDA device, or raise a RuntimeError if there is none.

    The mode holds for every thread. Blobs stay on the device until their host side is read.

    See Also
    --------
    set_device : Chooses the card.
    set_mode_cpu : Runs the layers on the CPU.

    Examples
    --------
    >>> try:
    ...     caffe.set_mode_gpu()
    ... except RuntimeError:
    ...     pass  # no device: the mode is unchanged
    >>> caffe.set_mode_cpu()
    """
    global _gpu
    _require_device(_ordinal)
    _gpu = True


def _require_device(ordinal: int | None) -> None:
    """Fail here, and not in some layer."""
    DeviceArray.zeros((1,), "float32", ordinal)
