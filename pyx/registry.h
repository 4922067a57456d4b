/* The entry points of all variants, per instruction set, named as setup.py names them. */
#include "cells.h"

#define PP_ENTRY(isa, unit, cell, lane, masking, omitting) \
    pp_##unit##_##cell##_##lane##_##masking##omitting##_##isa

typedef int (*pp_entry)(void *job);

#define VARIANT(u, c, l, m, o, unrolled, optional) \
    int PP_ENTRY(baseline, u, c, l, m, o)(void *), PP_ENTRY(avx2, u, c, l, m, o)(void *);
#include "variants.h"
#undef VARIANT

#ifdef PP_HAS_AVX2
#define PP_UNLESS_0(entry) entry
#define PP_UNLESS_1(entry) NULL
#define VARIANT(u, c, l, m, o, unrolled, optional) \
    {PP_UNLESS_##optional(PP_ENTRY(baseline, u, c, l, m, o)), PP_ENTRY(avx2, u, c, l, m, o)},
#else
#define VARIANT(u, c, l, m, o, unrolled, optional) {PP_ENTRY(baseline, u, c, l, m, o)},
#endif
static const pp_entry pp_variants[][2] = {
#include "variants.h"
};
#undef VARIANT

#define PP_VARIANT_COUNT ((int)(sizeof pp_variants / sizeof *pp_variants))
