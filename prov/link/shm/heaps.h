/* Heaps: memory that a port lists, so that its local peers can map it. */
#pragma once

#include "link/link.h"

struct weft_shm_mapping {
	uint64_t serial, address, size;
	uint8_t *base; /* NULL if it cannot be mapped. */
};

/* Past WEFT_SHM_HEAPS, a heap is reached like any other memory. */
void weft_port_list_heap(struct weft_port *port, uint64_t serial, const uint8_t *base, size_t size,
			 int fd);
void weft_port_delist_heap(struct weft_port *port, uint64_t serial);

bool weft_shm_map_heap(struct weft_link *link, size_t slot);
/* Unmaps those that the peer no longer lists; and all. */
void weft_shm_unmap_closed_heaps(struct weft_link *link);
void weft_shm_unmap_heaps(struct weft_link *link);

WEFT_INLINE size_t weft_link_heap_count(const struct weft_link *link)
{
	return atomic_load_explicit(&link->shm.in.pool->heap_count, memory_order_relaxed);
}

/* Where these bytes of a local peer lie in this process, or NULL unless they are in a heap. */
WEFT_INLINE uint8_t *weft_link_map(struct weft_link *link, uint64_t address, size_t size)
{
	size_t count = weft_min(weft_link_heap_count(link), WEFT_SHM_HEAPS);

	for (size_t slot = 0; slot < count; slot++) {
		const struct weft_shm_heap *heap = &link->shm.in.pool->heaps[slot];
		/* Acquire: the range is that heap's, or else a later one's. */
		uint64_t serial = atomic_load_explicit(&heap->serial, memory_order_acquire);

		if (!serial ||
		    address - weft_load_relaxed(heap->address) >= weft_load_relaxed(heap->size))
			continue;
		if (weft_unlikely(!link->shm.mappings ||
				  link->shm.mappings[slot].serial != serial) &&
		    !weft_shm_map_heap(link, slot))
			return NULL;

		const struct weft_shm_mapping *mapping = &link->shm.mappings[slot];
		uint64_t offset = address - mapping->address;
		return offset < mapping->size && size <= mapping->size - offset
			       ? mapping->base + offset
			       : NULL;
	}
	return NULL;
}
