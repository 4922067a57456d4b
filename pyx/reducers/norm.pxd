"""The p-norm of a window, for Lp pooling and its gradient."""

from libc.math cimport INFINITY, fabs, pow, sqrt

from core.cells cimport read_cell
from loops.per_window.per_window cimport Sum, Tap, Window, add_term, corrected, first_tap, next_tap

# The norm is the product of the two, which may not fit in a double.
cdef struct Norm:
    double scale, root


cdef inline double power(double base, double p) noexcept nogil:
    return base * base if p == 2 else base if p == 1 else 1 if p == 0 else pow(base, p)


cdef inline double sum_of_powers(
    const Window* window, const char* x, int type, double scale, double* peak
) noexcept nogil:
    cdef double p = window.job.options.p, size
    cdef Sum total = Sum(0, 0)
    cdef Tap tap = first_tap(window)
    while tap.left:
        size = fabs(read_cell(x, type, tap.cell))
        peak[0] = max(peak[0], size)
        add_term(window, &total, power(size if scale == 1 else size / scale, p))
        next_tap(window, &tap)
    return corrected(total)


cdef inline Norm norm_of(const Window* window, const char* x, int type) noexcept nogil:
    cdef double p = window.job.options.p, peak = 0, scale = 1
    cdef double total = sum_of_powers(window, x, type, 1, &peak)
    # The powers of x / peak cannot leave the range of float64, or magnify the rounding of 1 / p.
    cdef bint inexact = p != 1 and p != 2 and not 1e-10 < peak < 1e10
    if (inexact or total < 1e-280 or total == INFINITY) and 0 < peak < INFINITY:
        scale = peak
        total = sum_of_powers(window, x, type, scale, &peak)
    return Norm(scale, sqrt(total) if p == 2 else power(total, 1 / p))
