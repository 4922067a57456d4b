"""The p-norms of a run of windows, for Lp pooling and its gradient."""

from libc.math cimport pow
from libc.stdint cimport int64_t

from core.cells cimport FLOAT64
from loops.per_window.per_window cimport (
    RUN_VECTORS, Run, Tap, fill, first_tap, i_any, next_tap, read_tap, v_abs,
)
from loops.per_window.sums cimport Sums, add_term, finish_sums, is_long, join_lanes, start_sums
from simd.vector cimport (
    i_all, i_and, i_or, v_above, v_all, v_at_least, v_divide, v_equal, v_highest, v_max, v_multiply,
    v_select, v_sqrt, vec,
)

cdef enum:
    MOST_FACTORS = 16

# A norm is its root times its scale, which may not fit in a double.
cdef struct Norms:
    Sums roots
    vec scales[RUN_VECTORS]  # only if `scaled`
    vec peaks[RUN_VECTORS]
    vec cells[RUN_VECTORS]
    bint scaled


cdef inline void raise_to(const Run* run, vec* bases, double p) noexcept nogil:
    """Raises each of the run's lanes to the power p, in place."""
    cdef double* lanes = <double*>bases
    cdef int64_t at
    cdef int _factor
    cdef vec power
    # A narrower result hides the rounding of several products.
    if p == 2 or (2 < p <= MOST_FACTORS and p == <int>p and run.job.target_type != FLOAT64):
        for at in range(run.vectors):
            power = v_multiply(bases[at], bases[at])
            for _factor in range(2, <int>p):
                power = v_multiply(power, bases[at])
            bases[at] = power
    elif p == 0:
        fill(run, bases, 1)
    elif p != 1:
        for at in range(run.count):
            lanes[at] = pow(lanes[at], p)


cdef inline void add_powers(
    const Run* run, Norms* norms, const char* x, int type, bint plain_squares
) noexcept nogil:
    """Sums |x| ** p over each window into norms.roots, after dividing by the scales if there are
    any.

    It also finds each window's peak, unless `plain_squares` promises that no square can leave the
    range.
    """
    cdef bint compensated = is_long(run), scaled = norms.scaled
    cdef Tap tap = first_tap(run)
    cdef vec* cells = norms.cells
    cdef int64_t at
    start_sums(run, &norms.roots)
    while tap.left:
        read_tap(run, cells, x, type, tap)
        if not plain_squares:
            for at in range(run.vectors):
                size = v_abs(cells[at])
                norms.peaks[at] = v_max(size, norms.peaks[at])
                cells[at] = v_divide(size, norms.scales[at]) if scaled else size
            raise_to(run, cells, run.job.options.lp.p)
        for at in range(run.vectors):
            term = v_multiply(cells[at], cells[at]) if plain_squares else cells[at]
            add_term(&norms.roots, at, term, compensated)
        next_tap(run, &tap)
    finish_sums(run, &norms.roots)


cdef inline bint choose_scales(const Run* run, Norms* norms) noexcept nogil:
    """Sets the scale of each window whose sum is unsafe to its peak. Gives whether there was any.

    Powers of x / peak cannot leave the range of float64, or magnify the rounding of 1 / p.
    """
    cdef bint exact = run.job.options.lp.p == 1 or run.job.options.lp.p == 2
    cdef vec peak, total, unsafe, scaled = i_all(0)
    cdef int64_t at
    join_lanes(run, norms.peaks, True)
    for at in range(run.vectors):
        peak, total = norms.peaks[at], norms.roots.values[at]
        unsafe = i_or(v_above(v_all(1e-280), total), v_equal(total, v_highest()))
        if not exact:
            unsafe = i_or(
                unsafe, i_or(v_at_least(v_all(1e-10), peak), v_at_least(peak, v_all(1e10)))
            )
        unsafe = i_and(unsafe, i_and(v_above(peak, v_all(0)), v_above(v_highest(), peak)))
        norms.scales[at] = v_select(unsafe, peak, v_all(1))
        scaled = i_or(scaled, unsafe)
    return i_any(scaled)


cdef inline void find_norms(const Run* run, Norms* norms, const char* x, int type) noexcept nogil:
    """Writes the run's norms to `norms`. If any sum was unsafe, it sums again with scales."""
    cdef double p = run.job.options.lp.p
    cdef vec* roots = norms.roots.values
    cdef int64_t at
    norms.scaled = False
    if p == 2 and type != FLOAT64:  # the squares of no other type can leave the range
        add_powers(run, norms, x, type, True)
    else:
        fill(run, norms.peaks, 0)
        while True:
            add_powers(run, norms, x, type, False)
            if norms.scaled or not choose_scales(run, norms):
                break
            norms.scaled = True
    if p == 2:
        for at in range(run.vectors):
            roots[at] = v_sqrt(roots[at])
    else:
        raise_to(run, roots, 1 / p)
