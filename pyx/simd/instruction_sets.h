/* The target's instruction sets, from the least to the best. NAME.h has the operations of each.
 *
 * setup.py builds every row whose flags the compiler takes. A set that is `tuned` gets the optional
 * variants, the unrolled bodies and -O2, as does the best one that is built; old processors do not
 * repay that build time. A set that is `wide` gets only the variants marked so, and only the jobs
 * that core/choice/selection.pyx finds to suit it. The row before it takes the others.
 */

/*              name      vector bytes, tuned, wide, flags, whether this processor runs it */
#if defined __AARCH64EL__ && defined __ARM_NEON
/* Every such processor has NEON and its float16 conversions, so a baseline would never run. */
INSTRUCTION_SET(neon,     16, 1, 0, "", 1)
#else
INSTRUCTION_SET(baseline, 16, 0, 0, "", 1)
#endif

#if defined __x86_64__ || defined __i386__
/* AVX2 comes with F16C. The processors with VBMI2 are those that 512 bits do not slow down. */
INSTRUCTION_SET(avx2,     32, 1, 0, "-mavx2 -mf16c", X86_HAS("avx2"))
#ifndef PP_WIDE_ON_AVX2
INSTRUCTION_SET(avx512,   64, 1, 1, "-mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mbmi2 -mf16c", X86_HAS("avx512vbmi2"))
#else
/* For tests alone: the same width, with portable.h in place of avx512.h. */
INSTRUCTION_SET(avx512,   64, 1, 1, "-mavx2 -mf16c", X86_HAS("avx2"))
#endif
#endif
