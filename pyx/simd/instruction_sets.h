/* The instruction sets, from the least to the best. NAME.h has the operations of each.
 *
 * setup.py builds every row whose flags the compiler takes. A set that is `tuned` gets the optional
 * variants, the unrolled bodies and -O2, as does the best one that is built; old processors do not
 * repay that build time. A set that is `wide` gets only the variants marked so, and only the jobs
 * that core/selection.pxd finds it to suit. The row before it takes the others.
 */

/* AVX2 comes with F16C. The processors with VBMI2 are those that 512 bits do not slow down. */
/*              name      vector bytes, tuned, wide, flags, whether this processor runs it */
INSTRUCTION_SET(baseline, 16, 0, 0, "", 1)
INSTRUCTION_SET(avx2,     32, 1, 0, "-mavx2 -mf16c", X86_HAS("avx2"))
INSTRUCTION_SET(avx512,   64, 1, 1, "-mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mf16c", X86_HAS("avx512vbmi2"))
