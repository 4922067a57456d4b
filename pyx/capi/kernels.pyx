"""The entry for Python's extension, so that a wheel holds the kernels once. It is private."""

from core.schedule cimport prepare
from core.scheduler cimport Kernels, pp_run, pp_work

cdef extern from *:
    """
    __attribute__((visibility("default"))) void pypool_private_kernels(void *kernels);
    """


cdef public void pypool_private_kernels(void* kernels) noexcept nogil:
    (<Kernels*>kernels)[0] = Kernels(prepare, pp_run, pp_work)
