"""Multiplying a dense run of cells by their weights (weighing.pyx)."""

from libc.stdint cimport int64_t

cdef extern from *:
    """
    #define pp_weigh_cells PP_JOIN(pp_weigh_cells_, PP_ISA)
    """

# Writes the products, or `adds` them to what is there. They may replace float64 weights. The weight
# 0 gives 0, whatever the cell is. If `cells` is NULL, each counts as 1. Otherwise its weight is
# first multiplied by `factor`.
cdef extern void weigh_cells "pp_weigh_cells"(
    double* products, bint adds, const char* weights, int weights_type, const char* cells, int type,
    int64_t count, double factor,
) noexcept nogil
