"""Rearranging 16 bytes at a time: see bytes.h."""

from libc.stdint cimport int64_t, uint64_t, uint8_t

cdef extern from "simd/bytes.h" nogil:
    const bint CAN_PICK_BYTES
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t value)
    void pick_bytes "pp_pick_bytes"(char* target, const char* source, const uint8_t* picks)
    void transpose_square "pp_transpose_square"(
        char* target, int64_t target_pitch, const char* source, int64_t source_pitch, int size
    )
