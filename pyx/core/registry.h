/* The entry points of all variants, per instruction set, named as setup.py names them. */
#include "cells.h"

#define PP_ENTRY(isa, unit, cell, lane, masking, omitting, compensated) \
    pp_##unit##_##cell##_##lane##_##masking##omitting##compensated##_##isa

typedef int (*pp_entry)(void *job);

#define VARIANT(u, c, l, m, o, k, unrolled, optional) \
    int PP_ENTRY(baseline, u, c, l, m, o, k)(void *), PP_ENTRY(avx2, u, c, l, m, o, k)(void *);
#include "variants.h"
#undef VARIANT

#ifdef PP_HAS_AVX2
#define PP_UNLESS_0(entry) entry
#define PP_UNLESS_1(entry) NULL
#define VARIANT(u, c, l, m, o, k, unrolled, optional) \
    {PP_UNLESS_##optional(PP_ENTRY(baseline, u, c, l, m, o, k)), PP_ENTRY(avx2, u, c, l, m, o, k)},
#else
#define VARIANT(u, c, l, m, o, k, unrolled, optional) {PP_ENTRY(baseline, u, c, l, m, o, k)},
#endif
static const pp_entry pp_variants[][2] = {
#include "variants.h"
};
#undef VARIANT

#define PP_VARIANT_COUNT ((int)(sizeof pp_variants / sizeof *pp_variants))
