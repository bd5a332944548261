/* A port's pool of shared memory. */
#pragma once

#include "link/shm/layout.h"

#include <pthread.h>
#include <stdbool.h>

struct weft_heap;

struct weft_shm_pool {
	struct weft_shm_header *header;
	int fd;
	uint64_t cookie;
	bool barriers; /* This process can issue a membarrier. */

	pthread_mutex_t mutex; /* Guards the heap: the service thread opens lanes. */
	struct weft_heap *heap;
	atomic_size_t used;
	atomic_uint lanes;
};

int weft_shm_pool_init(struct weft_shm_pool *pool, bool direct_copy);
void weft_shm_pool_fini(struct weft_shm_pool *pool);

/* The offset of `size` bytes that start a page, or 0. */
uint32_t weft_shm_pool_get(struct weft_shm_pool *pool, size_t size);
void weft_shm_pool_put(struct weft_shm_pool *pool, uint32_t offset, size_t size);

/* Maps a pool that a peer sent. Undo with weft_shm_pool_unmap. */
int weft_shm_pool_map(int fd, struct weft_shm_header **header);
void weft_shm_pool_unmap(struct weft_shm_header *header);
