/*
 * A hash table whose buckets keep the order of insertion, equal keys included. uthash cannot hold
 * equal keys, and its 56-byte handle would double the size of an unexpected message.
 * `weft_bench index` times the two.
 */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <utlist.h>

struct weft_index_node {
	struct weft_index_node *prev, *next; /* `prev` is NULL outside an index. */
	uint32_t hash;
};

/* Starts as zeros. */
struct weft_index {
	struct weft_index_node **buckets, *only_bucket;
	size_t mask, count;
};

void weft_index_fini(struct weft_index *index);
void weft_index_grow(struct weft_index *index);

WEFT_INLINE uint32_t weft_index_hash(uint64_t key, uint64_t other)
{
	unsigned __int128 product = (unsigned __int128)(key ^ UINT64_C(0x2d358dccaa6c78a5)) *
				    (other ^ UINT64_C(0x9e3779b97f4a7c15));

	return ((uint64_t)product ^ (uint64_t)(product >> 64)) * UINT64_C(0xd6e8feb86659fd93) >> 32;
}

/* The list that holds every node with this hash, oldest first, among others. */
WEFT_INLINE struct weft_index_node **weft_index_bucket(struct weft_index *index, uint32_t hash)
{
	return index->buckets ? &index->buckets[hash & index->mask] : &index->only_bucket;
}

/* Cannot fail: without memory, buckets grow longer. */
WEFT_INLINE void weft_index_add(struct weft_index *index, struct weft_index_node *node,
				uint32_t hash)
{
	if (weft_unlikely(2 * index->count++ > index->mask))
		weft_index_grow(index);

	struct weft_index_node **bucket = weft_index_bucket(index, hash);
	node->hash = hash;
	DL_APPEND(*bucket, node);
}

/* Harmless on a node that is not in it. */
WEFT_INLINE void weft_index_remove(struct weft_index *index, struct weft_index_node *node)
{
	if (!node->prev)
		return;

	struct weft_index_node **bucket = weft_index_bucket(index, node->hash);
	DL_DELETE(*bucket, node);
	node->prev = NULL;
	index->count--;
}
