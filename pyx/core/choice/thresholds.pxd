"""The thresholds at which one loop, one form of a loop or one width of vector overtakes another.

They affect only speed and the last bits of floating sums. The limits of what a loop can do, and the
sizes of its tiles, are with that loop.

Each was set by timing jobs on both sides of it, on a virtual machine with two cores, and each group
names its processor. "EPYC" is an AMD EPYC whose generation was not recorded. No threshold was
measured on ARM. docs/loops.md says how to time both sides again.
"""

from libc.math cimport log2, sqrt
from libc.stdint cimport int64_t

# running_sums (Ice Lake). It takes about as long as `separable` does for a window of 5x5.
cdef enum:
    SHORTEST_RUNNING_ROW = 80  # cells, with their channels; each row has a fixed cost
    SHORTEST_WIDE_RUNNING_ROW = 28  # the same, where van_herk would take the job otherwise
    # The rows in a window that hardly overlaps its neighbours.
    FEWEST_RUNNING_ROWS = 5
    FEWEST_RUNNING_VARIANCE_ROWS = 3
    FEWEST_RUNNING_BYTE_ROWS = 8  # where the other loops have lanes of 16 bits
    LEAST_RUNNING_STRIDES = 3  # in a window's row, if the stride is above 1
    LEAST_RUNNING_OVERLAP = 12  # windows over each cell
    LEAST_WIDENED_RUNNING_OVERLAP = 4  # the same, where the other loops would convert the cells
    NARROWEST_RUNNING_KERNEL = 5
    WIDEST_SUMMED_BYTES = 27  # up to this kernel, `separable` is quicker in lanes of 16 bits

# permuted (Ice Lake). It pays where vectors along a row would leave many lanes empty.
cdef enum:
    LEAST_PERMUTED_PATCHES = 64  # that share the cost of listing a table
    LEAST_PERMUTED_OUTPUTS = 4  # in a plane
    LONGEST_PERMUTED_ROW = 26  # cells, at a stride of 1 or 2
    SHORTEST_PERMUTED_GRADIENT_ROW = 8  # cells; on shorter rows, across_planes is quicker

# van_herk (Ice Lake). It takes about three steps for each cell and axis, however long the window
# is, but it must transpose rows that have few channels.
cdef enum:
    SHORTEST_VAN_HERK = 13  # cells along an axis
    SHORTEST_BYTES_VAN_HERK = 23  # for an extremum of bytes, whose vectors are slow to transpose
    # It wins sooner where nothing is transposed, and sooner still with many channels or where each
    # step that it saves is costly.
    SHORTEST_UNTRANSPOSED_VAN_HERK = 7
    SHORTEST_EARLY_VAN_HERK = 5
    MANY_CHANNEL_VECTORS = 4  # so many vectors of channels count as many
    # Along that axis, the windows must overlap enough to share their work.
    LEAST_VAN_HERK_OUTPUTS = 4
    LEAST_VAN_HERK_STRIDES = 3  # in one window
    # Shorter windows qualify if so many lie over each cell, and `separable` cannot take them.
    LEAST_VAN_HERK_OVERLAP = 48
    WIDEST_DILATED_VAN_HERK = 64  # cells; taps that lie further apart would need huge tiles

# rolling (EPYC; for the variance, a Xeon of 2.0 GHz whose generation is not recorded). These are
# lengths of windows.
cdef enum:
    SHORTEST_ROLLING = 256
    # With channels and for gradients, it pays only once van_herk's tiles would outgrow the cache.
    SHORTEST_OTHER_ROLLING = 512
    # It takes more steps than van_herk does, which counts where each step divides.
    SHORTEST_COSTLY_ROLLING = 2048

# long_window and split_window (EPYC; the second and third, Ice Lake).
# They read one window at a time, so they gain nothing from overlap, and with one channel they must
# combine the lanes at the end of each window.
cdef enum:
    SHORTEST_LONG_ROW = 8  # cells in a window's row, and in the stride between windows
    SHORTEST_LONG_NARROW_ROW = 14  # that stride, for cells of one or two bytes
    FEW_CHANNELS = 4  # with so few, `direct` is quicker on any window that it has a form for
    FEW_OUTPUTS = 4  # fewer than this would leave most lanes of `direct` empty
    SMALLEST_LONG_WINDOW = 16  # cells, where the taps are adjacent in memory
    SMALLEST_LONG_WINDOW_OF_CHANNELS = 33  # cells, where they are not
    MOST_LONG_WINDOW_OVERLAP = 4  # windows over each cell, where the taps are not adjacent
    SMALLEST_SPLIT_WINDOW = 64 * 1024  # cells, which are worth sharing between threads
    MOST_COUNTED_CHANNELS = 16  # that count towards those cells

# separable (EPYC). It pools each row once, but keeps the rows' states in scratch memory.
cdef enum:
    TALLEST_SEPARABLE = 64  # rows in a window
    MOST_SEPARABLE_CHANNELS = 1024  # with more, a tile would hold too few pixels
    # With channels in the lanes a tile holds few columns. Only a window of more taps than this, for
    # each row of its stride, repays that. float16 is slow to load, and so needs fewer.
    FEW_SEPARABLE_TAPS = 9
    FEW_SEPARABLE_FLOAT16_TAPS = 7

# The forms of direct and gather (EPYC). A vector along a row reads every tap of a window, padding
# included, so it suits only windows up to this size.
cdef enum:
    WIDEST_ROW_KERNEL = 32  # taps
    WIDEST_ROW_EXTENT = 1024  # cells
    # gather puts a row's cells in the lanes if a stride holds fewer vectors of cells than this.
    FEW_GATHERED_VECTORS = 2

# across_planes (EPYC). It pays where vectors along a row would waste more than transposing costs.
cdef enum:
    LARGEST_ACROSS_PLANE = 64 * 64  # pixels, so that a tile of planes stays in the cache
    LONGEST_ACROSS_ROW = 192  # also the most cells in a plane that one window covers
    MOST_ACROSS_TAPS = 16  # along an axis; for more, long_window or van_herk is quicker
    NARROW_ROW = 24  # cells; up to this, most of a row's vectors meet an edge
    # The narrowest windows at stride 1 on such rows, going forward and going backward.
    NARROWEST_ACROSS_KERNEL = 5
    NARROWEST_ACROSS_GRADIENT_KERNEL = 2

# broadcast, disjoint and mask_gather (EPYC; for disjoint, Ice Lake).
cdef enum:
    SHORTEST_DISJOINT_ROW = 14  # cells, with their channels
    # broadcast never splits a plane between threads, so planes must be many or small.
    MANY_BROADCAST_PLANES = 8
    LARGEST_LONE_PLANE = 8 * 1024  # cells
    SHORTEST_GATHERED_ROW = 20  # cells; on shorter rows, mask_gather leaves too many lanes empty

# Vectors of 64 bytes (EPYC). They pay where there is much arithmetic for each byte that is read.
cdef enum:
    # The lanes of float32 in such a vector. Choices that must be the same for every instruction
    # set assume this many.
    MOST_LANES = 16
    SHORTEST_WIDE_ROW = 16  # results, so that a row fills a vector
    LEAST_WIDE_CHANNELS = 96
    LEAST_WIDE_OVERLAP = 2  # windows over each cell

# A gradient whose bands need more scratch memory than this is cut into blocks (EPYC). The limit
# bounds the memory, since a band holds whole rows or slices however large they are.
cdef enum:
    LARGEST_BAND_BYTES = 2 * 1024 * 1024

# Quantiles and modes (the Xeon of 2.0 GHz).
cdef enum:
    SHORTEST_COLUMNS_ROW = 2  # vectors of results; `columns` starts afresh on each row
    LONGEST_SHARED_BYTES = 1024  # that a window may span, for `network` to share sorted columns
    FEWEST_COUNTED_CLASSES = 8  # `class_counts` must pay for at least so many (Ice Lake)
    MOST_HISTOGRAM_COLUMNS = 6000  # each takes 544 bytes, and all should stay in the cache


# The other loops for quantiles and modes compete by these estimates of their cycles.

cdef inline double network_cycles(double taps) noexcept nogil:
    """For a vector of windows. Batcher's network has about n log2(n)**2 / 4 comparisons."""
    cdef double levels = log2(taps)
    return taps * levels * levels * 0.4


cdef inline double shared_network_cycles(double taps, double column_taps) noexcept nogil:
    """For a vector of windows that sort one new column each, and merge it with their others."""
    return taps * log2(taps) * 1.6 + network_cycles(column_taps)


cdef inline double pairs_cycles(double taps, bint has_presence) noexcept nogil:
    """For a vector of windows, whose taps are each compared with all earlier ones."""
    return taps * (taps * (0.9 if has_presence else 0.6) + 4)


cdef inline double lane_penalty(int cell_bytes) noexcept nogil:
    """The factor on those three estimates. Before AVX-512, int64 has no minimum or maximum."""
    return 1.5 if cell_bytes == 8 else 1


cdef inline double sorting_cycles(int cell_bytes) noexcept nogil:
    """For each cell of a plane that sorted_plane sorts."""
    return 15 + 5 * cell_bytes


cdef inline double moving_cycles(bint for_mode) noexcept nogil:
    """For each cell that enters a window of sorted_plane, and later leaves it."""
    return 60 if for_mode else 25


cdef inline double pivot_cycles(double moved, double sparseness) noexcept nogil:
    """For each window of `pivots`, into which so many cells move, and whose tile has `sparseness`
    times its cells (Zen 5).
    """
    return 25 + 0.1 * moved + 0.1 * sqrt(moved) * sparseness


cdef inline double histogram_cycles(
    int64_t rows, int64_t columns, int64_t output_rows, int64_t output_columns
) noexcept nogil:
    """For each window: its search, and its share of clearing each column and counting each cell."""
    return 30 + columns * (30.0 + 12 * rows) / output_rows / output_columns


cdef inline double gathered_cycles(double taps, bint for_mode) noexcept nogil:
    """For each window of `tally`, or of `selection`, which must also clear its counters."""
    return 6 * taps + (40 if for_mode else 500)


cdef inline double class_cycles(double cells) noexcept nogil:
    """For each window and class of `class_counts`, given the cells for each window (Ice Lake)."""
    return 1.5 + 0.3 * cells
