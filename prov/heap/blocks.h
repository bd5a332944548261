/* The records of a heap's blocks, and the table that finds an allocated one by its address. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * Records name each other by index, so that two fit in a cache line. The first two are sentinels
 * that spare the callers a branch: both may be written to, and the edge is never free.
 */
enum {
	WEFT_NO_BLOCK,	 /* ends a list */
	WEFT_EDGE_BLOCK, /* the neighbour beyond each end of the range */
	WEFT_SENTINEL_BLOCKS
};

#define WEFT_BLOCK_TAKEN UINT32_MAX

struct weft_block {
	uint64_t address, size;
	uint32_t below, above; /* neighbours in the range */
	uint32_t next;	       /* in a size class, a hash bucket, or the spare records */
	uint32_t previous;     /* in a size class, or WEFT_BLOCK_TAKEN */
};

/* With uthash as the table, the steps that `weft_bench heap` times take 1.5 times as long. */
struct weft_blocks {
	struct weft_block *at;
	uint32_t *buckets;
	uint32_t capacity, spare, spare_count, hash_shift;
};

int weft_blocks_init(struct weft_blocks *blocks);
void weft_blocks_fini(struct weft_blocks *blocks);
int weft_blocks_grow(struct weft_blocks *blocks);

WEFT_INLINE bool weft_block_is_free(const struct weft_block *block)
{
	return block->previous != WEFT_BLOCK_TAKEN;
}

/* Makes sure of two spare records, the most that one call needs. The records may move. */
WEFT_INLINE int weft_blocks_reserve(struct weft_blocks *blocks)
{
	return weft_likely(blocks->spare_count >= 2) ? 0 : weft_blocks_grow(blocks);
}

WEFT_INLINE uint32_t weft_blocks_get(struct weft_blocks *blocks)
{
	uint32_t id = blocks->spare;

	blocks->spare = blocks->at[id].next;
	blocks->spare_count--;
	return id;
}

WEFT_INLINE void weft_blocks_put(struct weft_blocks *blocks, uint32_t id)
{
	blocks->at[id].next = blocks->spare;
	blocks->spare = id;
	blocks->spare_count++;
}

WEFT_INLINE uint32_t *weft_blocks_bucket(const struct weft_blocks *blocks, uint64_t address)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	uint64_t hash = address * golden_ratio;

	/* One multiplication alone would crowd the buckets at some strides. */
	return &blocks->buckets[(hash ^ hash >> 32) * golden_ratio >> blocks->hash_shift];
}

WEFT_INLINE void weft_blocks_mark_taken(struct weft_blocks *blocks, uint32_t id)
{
	struct weft_block *block = &blocks->at[id];
	uint32_t *bucket = weft_blocks_bucket(blocks, block->address);

	block->previous = WEFT_BLOCK_TAKEN;
	block->next = *bucket;
	*bucket = id;
}

/* The link that names the taken block at `address`, or else holds WEFT_NO_BLOCK. */
WEFT_INLINE uint32_t *weft_blocks_find(const struct weft_blocks *blocks, uint64_t address)
{
	uint32_t *link = weft_blocks_bucket(blocks, address);

	while (*link && blocks->at[*link].address != address)
		link = &blocks->at[*link].next;
	return link;
}
