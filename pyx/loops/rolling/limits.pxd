"""What the loop in rolling.pxi shares with its conditions in core/choice/."""

cdef enum:
    BLOCK_VECTORS = 64  # in a block that is scanned, so that a float64 sum needs no compensation
