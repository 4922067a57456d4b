# The owners of the tables in core/taps.pxd.

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free

cimport core.taps as tables
from core.taps cimport Footprint, TapWeights, new_footprint, new_tap_weights

MOST_FOOTPRINT_ENTRIES, MOST_TAP_WEIGHTS = tables.MOST_FOOTPRINT_ENTRIES, tables.MOST_TAP_WEIGHTS


@cython.final
cdef class FootprintTable:
    cdef Footprint* table

    def __cinit__(self, const uint8_t[:, :, ::1] flags not None):
        cdef int64_t[3] shape = [flags.shape[0], flags.shape[1], flags.shape[2]]
        if not 1 <= flags.size <= MOST_FOOTPRINT_ENTRIES:
            raise ValueError(f"a footprint cannot have {flags.size} entries")
        self.table = new_footprint(&flags[0, 0, 0], shape)
        if self.table == NULL:
            raise MemoryError(f"could not allocate a footprint of {flags.size} entries")

    def __dealloc__(self):
        free(self.table)


@cython.final
cdef class WeightsTable:
    cdef TapWeights* table
    cdef int64_t count

    def __cinit__(self, const double[::1] values not None):
        self.count = len(values)
        if not 1 <= self.count <= MOST_TAP_WEIGHTS:
            raise ValueError(f"an axis cannot have {self.count} weights")
        self.table = new_tap_weights(&values[0], self.count)
        if self.table == NULL:
            raise MemoryError(f"could not allocate {self.count} weights")

    def __dealloc__(self):
        free(self.table)


cdef const Footprint* table_of_footprint(footprint) except? NULL:
    """The table lives as long as the footprint does, which keeps it."""
    return NULL if footprint is None else (<FootprintTable?>footprint.table).table


cdef const TapWeights* table_of_weights(weights, int64_t kernel) except? NULL:
    if weights is None:
        return NULL
    cdef WeightsTable owner = <WeightsTable?>weights._table
    if owner.count != kernel:
        raise ValueError(f"a kernel of {kernel} taps cannot have {owner.count} weights")
    return owner.table
