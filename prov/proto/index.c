/* Growing an index. */
#include "proto/index.h"

#include <stdlib.h>

#define FIRST_BUCKETS 64

void weft_index_fini(struct weft_index *index)
{
	free(index->buckets);
}

void weft_index_grow(struct weft_index *index)
{
	size_t count = index->buckets ? 2 * (index->mask + 1) : FIRST_BUCKETS;
	struct weft_index_node **buckets = calloc(count, sizeof(struct weft_index_node *));
	struct weft_index_node *node, *next;

	if (!buckets)
		return;
	for (size_t i = 0; i <= index->mask; i++) {
		DL_FOREACH_SAFE(*weft_index_bucket(index, i), node, next)
			DL_APPEND(buckets[node->hash & (count - 1)], node);
	}
	free(index->buckets);
	index->buckets = buckets;
	index->mask = count - 1;
}
