/* The memory behind a heap: a memfd that the local peers of every station may map. */
#pragma once

#include "proto/engine.h"

/* Of a heap's base, so that equal calls give equal offsets in every process. */
#define WEFT_HEAP_ALIGNMENT (2 * WEFT_MIB)

struct weft_shared_heap {
	uint8_t *base;
	size_t size;
	int fd;
	uint64_t serial;
	struct weft_shared_heap *prev, *next;
};

/* These two need no lock. The memory is taken at once, so that using it cannot fail. */
int weft_shared_heap_init(struct weft_shared_heap *heap, size_t size);
void weft_shared_heap_fini(struct weft_shared_heap *heap);

void weft_heap_add(struct weft_engine *engine, struct weft_shared_heap *heap);
/* -FI_EBUSY while peers may reach a region in it. */
int weft_heap_remove(struct weft_engine *engine, struct weft_shared_heap *heap);
/* Shows a new station's local peers the heaps. */
void weft_heaps_show(struct weft_station *station);
