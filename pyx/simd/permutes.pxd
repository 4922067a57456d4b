"""Moving lanes to places that are known only at run time. permutes.h documents the operations."""

from libc.stdint cimport int64_t

from simd.vector cimport vec

cdef extern from "simd/permutes.h" nogil:
    void set_pick(vec* picks, int64_t lane, int64_t source, int size)
    vec v_permute(vec a, vec b, vec picks)
    vec v_permute_one(vec a, vec picks)
