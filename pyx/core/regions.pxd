"""Regions of interest: boxes on a batch of images, each of which is pooled into a grid of bins.

The planner turns a caller's boxes into a table of cells and weights, so no kernel does geometry.
The CUDA kernels read a copy of the same table.
"""

from libc.stdint cimport int32_t, int64_t

cdef enum:
    MOST_SAMPLES = 1024  # the greatest sampling_ratio
    MOST_BINS = 65536  # along one axis

# Why boxes were refused.
cdef enum:
    GOOD_BOXES, BAD_IMAGE, BAD_COORDINATE, TABLE_TOO_LARGE, TABLE_WITHOUT_MEMORY

cdef public struct RegionRequest:
    const double* boxes  # rows of (image, x1, y1, x2, y2)
    int64_t count, images
    int64_t lengths[2]  # of an image: its height and its width
    int64_t bins[2]
    double scale
    bint averages  # RoIAlign, and not RoI pooling
    int64_t sampling_ratio  # 0 or less gives about one sample for each cell
    bint aligned
    bint is_single  # coordinates are computed in float32, as the frameworks do for such images

# The entries from `first` up to `stop`.
cdef struct Interval:
    int32_t first, stop

cdef struct Region:
    int32_t number  # of its box, and so of its plane of outputs
    Interval hull[2]  # the rows and the columns that it reads

cdef struct Tap:
    int64_t cell
    double weight  # the sum of its bilinear weights in a bin, over the number of the bin's samples

# It lies in one allocation with its arrays, which the owner releases with `free`.
cdef public struct Regions:
    int64_t count, size  # the size is in bytes, from its start to the end of its last tap
    const int32_t* image_starts  # where the regions of each image start, and then their number
    const Region* regions  # by image, and then in the order of the boxes
    # For each box, its bins along the height and then those along the width. A bin is an interval
    # of cells, or for an average an interval of `taps`.
    const Interval* bins
    const Tap* taps

# In planner/bins.pyx. It gives one of the causes above. `bad` gets the row of a refused box.
cdef extern int new_regions "pp_new_regions"(
    const RegionRequest* request, Regions** regions, int64_t* bad
) noexcept nogil
