/* A span of addresses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct weft_range {
	uintptr_t start, end; /* `end` is the first address after it. */
};

static inline size_t weft_range_size(struct weft_range range)
{
	return range.end - range.start;
}

static inline bool weft_range_holds(struct weft_range outer, struct weft_range inner)
{
	return outer.start <= inner.start && inner.end <= outer.end;
}

static inline bool weft_ranges_overlap(struct weft_range a, struct weft_range b)
{
	return a.start < b.end && b.start < a.end;
}

static inline struct weft_range weft_range_union(struct weft_range a, struct weft_range b)
{
	return (struct weft_range){a.start < b.start ? a.start : b.start,
				   a.end > b.end ? a.end : b.end};
}
