/* What the heap suites share. */
#pragma once

#include "heap/heap.h"
#include "unit.h"

#include <stdlib.h>

/* For hot loops: ck_assert makes a system call even when it passes. */
#define expect(condition) \
	do { \
		if (!(condition)) \
			ck_abort_msg("expected %s", #condition); \
	} while (0)

static inline struct weft_heap *open_heap(uint64_t base, uint64_t size)
{
	struct weft_heap *heap;

	ck_assert_int_eq(weft_heap_open(base, size, &heap), 0);
	return heap;
}

/* These draw from the sequence that srand48 seeds. */
static inline uint64_t random_below(uint64_t bound)
{
	return (uint64_t)lrand48() % bound;
}

/* From 2^low_bit up to 2^high_bit, with each power of two as likely as the next. */
static inline uint64_t random_magnitude(unsigned low_bit, unsigned high_bit)
{
	uint64_t least = UINT64_C(1) << (low_bit + random_below(high_bit - low_bit));

	return least + random_below(least);
}
