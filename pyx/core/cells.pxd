"""Single array elements of any type: see cells.h."""

from libc.stdint cimport int64_t

cdef extern from "core/cells.h" nogil:
    enum:
        ABSENT "PP_ABSENT"
        BOOL "PP_BOOL"
        INT8 "PP_INT8"
        UINT8 "PP_UINT8"
        INT16 "PP_INT16"
        UINT16 "PP_UINT16"
        INT32 "PP_INT32"
        UINT32 "PP_UINT32"
        INT64 "PP_INT64"
        UINT64 "PP_UINT64"
        FLOAT16 "PP_FLOAT16"
        BFLOAT16 "PP_BFLOAT16"
        FLOAT32 "PP_FLOAT32"
        FLOAT64 "PP_FLOAT64"
        ANY "PP_ANY"
        INT128 "PP_INT128"

    int64_t size_of "pp_size_of"(int type)
    bint is_floating "pp_is_floating"(int type)
    bint is_unsigned "pp_is_unsigned"(int type)
    double lowest_finite "pp_lowest_finite"(int type)
    double limit_of "pp_limit"(int type, bint upper)
    double round_half_up "pp_round_half_up"(double value)
    double read_cell "pp_read"(const char* array, int type, int64_t at)
    void write_cell "pp_write"(char* array, int type, int64_t at, double value)
    void read_many "pp_read_many"(double* values, const char* array, int type, int count)
    int64_t read_integer "pp_read_integer"(const char* array, int type, int64_t at)
    void write_integer "pp_write_integer"(char* array, int type, int64_t at, int64_t value)

cdef extern from "core/cells.h":
    ctypedef long long wide "pp_wide"  # of 128 bits
