/* The instruction sets, from the least to the best. NAME.h has the operations of each.
 *
 * setup.py builds every row whose flags the compiler takes. A set that is `tuned` gets the optional
 * variants, the unrolled bodies and -O2, as does the best one that is built; old processors do not
 * repay that build time.
 */

/*              name      vector bytes, tuned, flags,   whether this processor runs it */
INSTRUCTION_SET(baseline, 16,           0,     "",      1)
INSTRUCTION_SET(avx2,     32,           1,     "-mavx2 -mf16c", X86_HAS("avx2")) /* F16C comes with it */
