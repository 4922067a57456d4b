# cython: freethreading_compatible=True
"""The binding: Python's view of the planner and of the kernels. pypool/_core.pyi documents it."""

include "python/threads.pxi"
include "python/records.pxi"
include "python/tables.pxi"
include "python/planning.pxi"
include "python/arrays.pxi"
include "python/allocate.pxi"
include "python/prepared_job.pxi"
include "python/labels.pxi"
include "python/call_cache.pxi"
include "python/direct_call.pxi"
