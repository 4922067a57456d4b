# Whether a tile may use the reducer's QUICK versions.
#
# A loop tries them first. Comparing a NaN raises the processor's "invalid" flag at no cost; then
# the tile is pooled again carefully, and so are the next few.

from platform.float_state cimport INVALID, took_flag
from simd.vector cimport flags_show_nan

cdef enum:
    CAREFUL_TILES = 16


cdef struct NanCheck:
    bint always_careful
    int careful_tiles


cdef inline NanCheck start_nan_check(bint always_careful) noexcept nogil:
    """Lowers the flag. Where an emulator never raises it, every tile is pooled carefully."""
    return NanCheck(always_careful or (reducer.quick_fears_nan() and not flags_show_nan()), 0)


cdef inline bint needs_care(const NanCheck* check) noexcept nogil:
    """Whether the next tile must do without the QUICK versions."""
    return check.always_careful or check.careful_tiles > 0


cdef inline bint must_repeat(NanCheck* check) noexcept nogil:
    """Whether the tile that was just pooled met a NaN, and must be pooled again.

    A loop must call this after each tile.
    """
    if not reducer.quick_fears_nan():
        return False
    if took_flag(INVALID) and not needs_care(check):
        check.careful_tiles = CAREFUL_TILES
        return True
    check.careful_tiles = max(check.careful_tiles - 1, 0)
    return False
