# Whether a tile may use the rule's quick forms.
#
# A walk tries them first. Comparing a NaN raises the processor's "invalid" flag at no cost; then
# the tile is pooled again carefully, and so are the next few.

cdef enum:
    CAREFUL_TILES = 16


cdef struct Watch:
    bint always_careful
    int careful_tiles


cdef inline State join(State earlier, State later, bint quick) noexcept nogil:
    """For states that are `alike`, as the rule's `combine` has it."""
    return quick_combine(earlier, later) if quick else combine(earlier, later, True)


cdef inline Watch start_watch(bint always_careful) noexcept nogil:
    return Watch(always_careful or (quick_fears_nan() and not flags_show_nan()), 0)


cdef inline bint needs_care(const Watch* watch) noexcept nogil:
    return watch.always_careful or watch.careful_tiles > 0


cdef inline bint must_repeat(Watch* watch) noexcept nogil:
    """Call it after each tile."""
    if not quick_fears_nan():
        return False
    if took_flag(INVALID) and not needs_care(watch):
        watch.careful_tiles = CAREFUL_TILES
        return True
    watch.careful_tiles = max(watch.careful_tiles - 1, 0)
    return False
