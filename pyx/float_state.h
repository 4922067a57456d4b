/* The calling thread's floating-point modes and flags. On x86, <fenv.h> would also go through the
 * x87 unit, which takes longer than a small kernel. */
#ifndef PYPOOL_FLOAT_STATE_H
#define PYPOOL_FLOAT_STATE_H

#ifdef __x86_64__
#include <xmmintrin.h>

typedef unsigned pp_float_state;

static inline void pp_enter_default_floats(pp_float_state *saved) {
    *saved = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
}

static inline void pp_restore_floats(const pp_float_state *saved) { _mm_setcsr(*saved); }

/* Whether the "invalid" flag went up since the last call. Not inlined, so that the compiler moves
 * no kernel's comparisons past it. */
static __attribute__((noinline, unused)) int pp_took_invalid_flag(void) {
    __asm__ volatile("" ::: "memory");
    unsigned state = _mm_getcsr();
    if (state & _MM_EXCEPT_INVALID) _mm_setcsr(state & ~_MM_EXCEPT_INVALID);
    return (state & _MM_EXCEPT_INVALID) != 0;
}
#else
#include <fenv.h>

typedef fenv_t pp_float_state;

static inline void pp_enter_default_floats(pp_float_state *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

static inline void pp_restore_floats(const pp_float_state *saved) { fesetenv(saved); }

static inline int pp_took_invalid_flag(void) {
    int raised = fetestexcept(FE_INVALID);
    if (raised) feclearexcept(FE_INVALID);
    return raised != 0;
}
#endif

#endif
