/* The pool is a sparse, sealed memfd; only the pages in use take memory. */
#include "link/shm/pool.h"

#include "base/barrier.h"
#include "base/local.h"
#include "base/log.h"
#include "heap/heap.h"

#include <sodium.h>
#include <sys/mman.h>
#include <unistd.h>

int weft_shm_pool_map(int fd, struct weft_shm_header **header)
{
	if (weft_sealed_size(fd) != WEFT_SHM_POOL_SIZE)
		return -EPROTO;

	uint8_t *base = weft_map_shared(fd, WEFT_SHM_POOL_SIZE);
	*header = (struct weft_shm_header *)base;
	return base ? 0 : -errno;
}

void weft_shm_pool_unmap(struct weft_shm_header *header)
{
	munmap(header, WEFT_SHM_POOL_SIZE);
}

int weft_shm_pool_init(struct weft_shm_pool *pool, bool direct_copy)
{
	*pool = (struct weft_shm_pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
				       .fd = weft_sealed_memfd("weft-pool", WEFT_SHM_POOL_SIZE)};
	if (pool->fd < 0)
		return pool->fd;

	int ret = weft_shm_pool_map(pool->fd, &pool->header);
	if (ret)
		goto close_fd;
	ret = weft_heap_open(sizeof(*pool->header), WEFT_SHM_POOL_SIZE - sizeof(*pool->header),
			     &pool->heap);
	if (ret)
		goto unmap;

	randombytes_buf(&pool->cookie, sizeof(pool->cookie));
	pool->header->cookie = pool->cookie;
	pool->header->cookie_address = direct_copy ? (uintptr_t)&pool->cookie : 0;
	pool->barriers = weft_barriers_work();
	return 0;

unmap:
	weft_shm_pool_unmap(pool->header);
close_fd:
	close(pool->fd);
	return ret;
}

void weft_shm_pool_fini(struct weft_shm_pool *pool)
{
	weft_heap_close(pool->heap);
	weft_shm_pool_unmap(pool->header);
	close(pool->fd);
}

uint32_t weft_shm_pool_get(struct weft_shm_pool *pool, size_t size)
{
	uint64_t offset = 0;

	pthread_mutex_lock(&pool->mutex);
	if (!weft_heap_alloc(pool->heap, size, WEFT_SHM_PAGE, &offset))
		pool->used += size;
	pthread_mutex_unlock(&pool->mutex);
	return offset;
}

void weft_shm_pool_put(struct weft_shm_pool *pool, uint32_t offset, size_t size)
{
	pthread_mutex_lock(&pool->mutex);
	weft_heap_release(pool->heap, offset);
	pool->used -= size;
	pthread_mutex_unlock(&pool->mutex);
}
