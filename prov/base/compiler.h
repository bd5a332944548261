/* Hints to the compiler and the processor. */
#pragma once

#include <stddef.h>

#define weft_likely(condition) __builtin_expect(!!(condition), 1)
#define weft_unlikely(condition) __builtin_expect(!!(condition), 0)
/* An invariant that the static analyzer cannot see. UBSan checks it. */
#define weft_assume(condition) ((condition) ? (void)0 : __builtin_unreachable())

#define WEFT_INLINE static inline __attribute__((always_inline))
#define WEFT_NOINLINE __attribute__((noinline))
#define WEFT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* In a polling loop. Without it, loads in flight take the line back from the peer that writes it.
 */
#ifdef __x86_64__
#define weft_relax() __builtin_ia32_pause()
#else
#define weft_relax() __asm__ volatile("yield")
#endif

/* Takes a cache line for writing. The builtin would only read it on baseline x86-64. */
#ifdef __x86_64__
#define weft_prefetch_for_write(address) __asm__ volatile("prefetchw (%0)" : : "r"(address))
#else
#define weft_prefetch_for_write(address) __builtin_prefetch(address, 1)
#endif

#define WEFT_CACHE_LINE 64
#define WEFT_KIB ((size_t)1024)
#define WEFT_MIB (1024 * WEFT_KIB)

#define weft_align_up(size, unit) (((size) + (unit)-1) & ~((size_t)(unit)-1))
