"""What the loop in running_sums.pxi shares with its conditions in core/choice/."""

cdef enum:
    MOST_ROW_CHANNELS = 128  # in one tile
    # The cells in one row of a window, with those channels. A thread keeps several such rows.
    MOST_WINDOW_ROW_CELLS = 16 * 1024
