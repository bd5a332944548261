/* Objects of one size that are recycled without malloc, and that a number can name. */
#pragma once

#include "base/compiler.h"

#include <stddef.h>
#include <stdint.h>

/* The member of a pooled object that the pool uses. The rest starts zeroed and then persists. */
struct weft_pooled {
	struct weft_pooled *next_free;
	uint32_t id;
};

struct weft_pool {
	struct weft_pooled *free;
	uint8_t **chunks;
	size_t chunk_count, object_size, member_offset, limit;
};

#define WEFT_POOL_INIT(type, member, most) \
	((struct weft_pool){.object_size = sizeof(type), \
			    .member_offset = offsetof(type, member), \
			    .limit = (most)})

void weft_pool_fini(struct weft_pool *pool);
struct weft_pooled *weft_pool_get_miss(struct weft_pool *pool);
/* The object with this id, in use or not; NULL if there is none. */
struct weft_pooled *weft_pool_at(const struct weft_pool *pool, uint32_t id);

/* NULL at the limit, or without memory. */
WEFT_INLINE struct weft_pooled *weft_pool_get(struct weft_pool *pool)
{
	struct weft_pooled *object = pool->free;

	if (weft_unlikely(!object))
		return weft_pool_get_miss(pool);
	pool->free = object->next_free;
	return object;
}

WEFT_INLINE void weft_pool_put(struct weft_pool *pool, struct weft_pooled *object)
{
	object->next_free = pool->free;
	pool->free = object;
}
