"""Whether the layers run on the CPU or on the GPU."""

from __future__ import annotations

from .._backends.cuda import DeviceArray

_gpu = False


def on_gpu() -> bool:
    return _gpu


def set_mode_cpu() -> None:
    """Run layers on the CPU, which is the default. The mode holds for every thread.

    >>> caffe.set_mode_cpu()
    """
    global _gpu
    _gpu = False


def set_mode_gpu() -> None:
    """Run layers on the CUDA device, or raise a RuntimeError if there is none.

    The mode holds for every thread. Blobs stay on the device until their host side is read.

    >>> try:
    ...     caffe.set_mode_gpu()
    ... except RuntimeError:
    ...     pass  # no device: the mode is unchanged
    >>> caffe.set_mode_cpu()
    """
    global _gpu
    DeviceArray.zeros((1,), "float32")  # without a device, fail here and not in some layer
    _gpu = True
