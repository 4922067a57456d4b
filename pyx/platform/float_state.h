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

enum {
    PP_INVALID = _MM_EXCEPT_INVALID,
    PP_OVERFLOW = _MM_EXCEPT_OVERFLOW,
    PP_UNDERFLOW = _MM_EXCEPT_UNDERFLOW
};

/* Whether the flag went up since the last call. Not inlined, so that the compiler moves no
 * kernel's arithmetic past it. */
static __attribute__((noinline, unused)) int pp_took_flag(int flag) {
    __asm__ volatile("" ::: "memory");
    unsigned state = _mm_getcsr();
    if (state & flag) _mm_setcsr(state & ~flag);
    return (state & flag) != 0;
}
#else
#include <fenv.h>

typedef fenv_t pp_float_state;

static inline void pp_enter_default_floats(pp_float_state *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

static inline void pp_restore_floats(const pp_float_state *saved) { fesetenv(saved); }

enum { PP_INVALID = FE_INVALID, PP_OVERFLOW = FE_OVERFLOW, PP_UNDERFLOW = FE_UNDERFLOW };

static inline int pp_took_flag(int flag) {
    int raised = fetestexcept(flag);
    if (raised) feclearexcept(flag);
    return raised != 0;
}
#endif

static inline void pp_raise_overflow(void) {
    volatile float huge = 3e38f;
    huge = huge + huge;
}

static inline void pp_raise_underflow(void) {
    volatile float tiny = 1e-30f;
    tiny = tiny * tiny;
}

/* Some emulators never raise a flag. */
static inline int pp_flags_show_overflow(void) {
    pp_raise_overflow();
    return pp_took_flag(PP_OVERFLOW);
}

#endif
