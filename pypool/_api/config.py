"""The controls of threads and memory, and what this installation runs on."""

from __future__ import annotations

from .. import _core
from .._spec.arguments import LARGEST_SIZE, Int, integer

VERSION = "0.3.0"
_MOST_THREADS = 1024


def set_num_threads(count: Int | None) -> None:
    """Set the most CPU threads that a call may use.

    The setting is pypool's own. It does not affect other users of OpenMP, such as PyTorch.

    Parameters
    ----------
    count : int or None
        The number of threads, from 1 to 1024. None restores the default, which is as many as OpenMP
        and the CPU quota allow.

    See Also
    --------
    get_num_threads : Reads the number.

    Examples
    --------
    >>> pypool.set_num_threads(1)
    >>> pypool.get_num_threads()
    1
    >>> pypool.set_num_threads(None)
    """
    _core.set_num_threads(0 if count is None else integer("count", count, 1, _MOST_THREADS))


def get_num_threads() -> int:
    """Give the number of CPU threads that a large call would use now. Small calls use fewer.

    Returns
    -------
    count : int
        The number of threads. It is 1 in a forked child, and in a build without OpenMP.

    See Also
    --------
    set_num_threads : Sets the number.

    Examples
    --------
    >>> pypool.get_num_threads() >= 1
    True
    """
    return _core.get_num_threads()


def set_result_cache_size(nbytes: Int) -> None:
    """Set how much memory of freed large results pypool keeps for reuse.

    Memory above the new size is released at once.

    Parameters
    ----------
    nbytes : int
        The limit in bytes, which starts at 256 MiB. 0 turns the reuse off.

    See Also
    --------
    get_result_cache_size : Reads the limit.
    release_cuda_memory : Releases the memory that is kept on a GPU.

    Examples
    --------
    >>> pypool.set_result_cache_size(0)
    >>> pypool.get_result_cache_size()
    0
    >>> pypool.set_result_cache_size(256 * 2**20)
    """
    _core.set_result_cache_size(integer("nbytes", nbytes, 0, LARGEST_SIZE))


def get_result_cache_size() -> int:
    """Give the limit on the memory of freed results that pypool keeps for reuse.

    Returns
    -------
    nbytes : int
        The limit in bytes.

    See Also
    --------
    set_result_cache_size : Sets the limit.

    Examples
    --------
    >>> pypool.get_result_cache_size() // 2**20
    256
    """
    return _core.get_result_cache_size()


def release_cuda_memory() -> int:
    """Give the CUDA driver back the memory that pypool keeps for reuse.

    Results that are still in use keep their memory. The call does not start CUDA.

    Returns
    -------
    nbytes : int
        The number of bytes that were released.

    See Also
    --------
    set_result_cache_size : Limits the memory that is kept on the host.

    Examples
    --------
    >>> pypool.release_cuda_memory() >= 0
    True
    """
    from .._backends import cuda

    return cuda.release_memory()


def show_config() -> None:
    """Print the version, the instruction set in use, the threads and the state of CUDA.

    See Also
    --------
    explain : Reports how one call would run.
    get_num_threads : Gives the number of threads.

    Examples
    --------
    >>> pypool.show_config()  # doctest: +ELLIPSIS
    pypool ...
    instruction set: ...
    threads: ...
    CUDA: ...
    """
    from .._backends import cuda

    print(f"pypool {VERSION}")
    available = ", ".join(_core.instruction_sets())
    print(f"instruction set: {_core.instruction_set()} (this CPU runs {available})")
    print(f"threads: {get_num_threads()} ({'with' if _core.has_openmp() else 'without'} OpenMP)")
    print(f"CUDA: {cuda.describe()}")
