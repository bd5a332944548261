/* An allocator over a range of addresses that it never touches. The caller locks. */
#pragma once

#include <stdint.h>

struct weft_heap;

struct weft_heap_totals {
	uint64_t used, free, largest_free;
};

/*
 * A call that fails changes nothing, and returns -FI_ENOMEM for lack of room or -FI_EINVAL for
 * misuse. Sizes are rounded up to 16 bytes, and the range is narrowed to multiples of 16.
 */
int weft_heap_open(uint64_t base, uint64_t size, struct weft_heap **heap);
void weft_heap_close(struct weft_heap *heap);

/* `align` is a power of two, or 0 for 16. */
int weft_heap_alloc(struct weft_heap *heap, uint64_t size, uint64_t align, uint64_t *address);
int weft_heap_resize(struct weft_heap *heap, uint64_t address, uint64_t size);
/* Needs no memory, so it fails only for an address that is not an allocated block's. */
int weft_heap_release(struct weft_heap *heap, uint64_t address);
int weft_heap_allocated_size(const struct weft_heap *heap, uint64_t address, uint64_t *size);
struct weft_heap_totals weft_heap_totals(const struct weft_heap *heap);
