/* Growing a pool, a chunk at a time. */
#include "base/pool.h"

#include "base/log.h"

#include <stdlib.h>
#include <string.h>

#define CHUNK_OBJECTS 32

void weft_pool_fini(struct weft_pool *pool)
{
	for (size_t i = 0; i < pool->chunk_count; i++)
		free(pool->chunks[i]);
	free(pool->chunks);
}

struct weft_pooled *weft_pool_at(const struct weft_pool *pool, uint32_t id)
{
	if (id / CHUNK_OBJECTS >= pool->chunk_count)
		return NULL;
	return (struct weft_pooled *)(pool->chunks[id / CHUNK_OBJECTS] +
				      id % CHUNK_OBJECTS * pool->object_size + pool->member_offset);
}

static uint8_t *add_chunk(struct weft_pool *pool)
{
	size_t count = pool->chunk_count;

	/* The table doubles at each power of two. */
	if (!(count & (count - 1))) {
		uint8_t **chunks = reallocarray(pool->chunks, 2 * count + 1, sizeof(*chunks));

		if (!chunks)
			return NULL;
		pool->chunks = chunks;
	}

	uint8_t *chunk = aligned_alloc(WEFT_CACHE_LINE, CHUNK_OBJECTS * pool->object_size);
	if (chunk) {
		memset(chunk, 0, CHUNK_OBJECTS * pool->object_size);
		pool->chunks[pool->chunk_count++] = chunk;
	}
	return chunk;
}

struct weft_pooled *weft_pool_get_miss(struct weft_pool *pool)
{
	uint32_t first = pool->chunk_count * CHUNK_OBJECTS;

	if (first >= pool->limit || !add_chunk(pool)) {
		weft_info(EP_DATA, "%u operations are pending: %s", first,
			  first >= pool->limit ? "that is the limit" : "no memory for more");
		return NULL;
	}
	for (uint32_t id = first + CHUNK_OBJECTS - 1; id > first; id--) {
		struct weft_pooled *object = weft_pool_at(pool, id);

		object->id = id;
		weft_pool_put(pool, object);
	}

	struct weft_pooled *object = weft_pool_at(pool, first);
	object->id = first;
	return object;
}
