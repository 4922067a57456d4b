"""Multiplying a dense run of cells by their weights (weighing.pyx)."""

from libc.stdint cimport int64_t

cdef extern from *:
    """
    #define pp_weigh_cells PP_JOIN(pp_weigh_cells_, PP_ISA)
    """

# Replaces each weight by its product with its cell. The weight 0 stays 0, whatever the cell is.
cdef extern void weigh_cells "pp_weigh_cells"(
    double* weights, const char* cells, int type, int64_t count
) noexcept nogil
