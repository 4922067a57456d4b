# The processor, the threads that run the kernels, and Ctrl-C.

import ctypes
import os
import threading

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.stdint cimport uintptr_t

from core.scheduler cimport Kernels
from platform.machine cimport (
    pp_best_instruction_set, pp_cpu_quota, pp_has_openmp, pp_instruction_set,
    pp_instruction_set_is_known, pp_instruction_set_name, pp_set_local_threads, pp_set_threads,
    pp_thread_limit,
)

from pypool._paths import LIBRARY

# By its path, since a program that embeds Python may have loaded another release by the same name.
cdef Kernels kernels
ctypes.CDLL(str(LIBRARY)).pypool_private_kernels(ctypes.c_void_p(<uintptr_t>&kernels))


cdef list levels_below(int stop):
    names = []
    while len(names) < stop and pp_instruction_set_name(len(names)) != NULL:
        names.append(pp_instruction_set_name(len(names)).decode("ascii"))
    return names


def instruction_set():
    return instruction_sets()[pp_instruction_set()]


def instruction_sets():
    return levels_below(pp_best_instruction_set() + 1)


if not pp_instruction_set_is_known():
    raise ValueError(
        f"PYPOOL_ISA must be one of {', '.join(levels_below(100))}, "
        f"not {os.environ.get('PYPOOL_ISA')!r}"
    )


def has_openmp():
    return pp_has_openmp()


def cpu_quota(bytes cgroup, bytes mountinfo):
    return pp_cpu_quota(cgroup, mountinfo)


def set_num_threads(int count):
    pp_set_threads(count)


def get_num_threads():
    return pp_thread_limit()


def set_local_threads(int count):
    return pp_set_local_threads(count)


cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_native_id()

# The system's number for the thread, because gevent replaces `ident` with that of a greenlet.
cdef unsigned long main_thread = threading.main_thread().native_id
cdef object interruption = None  # only the main thread touches it


def _become_main_thread():
    global main_thread
    main_thread = PyThread_get_thread_native_id()


cdef void call_in_forked_child(function) except *:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


call_in_forked_child(_become_main_thread)


cdef int run_signal_handlers() noexcept with gil:
    global interruption
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        interruption = error
        return True
    return False


cdef void raise_interruption() except *:
    global interruption
    try:
        raise interruption
    finally:
        interruption = None


cdef void launch(void* team, int threads) noexcept nogil:
    cdef int thread
    for thread in prange(threads, num_threads=threads, schedule="static"):
        kernels.work(team, thread)
