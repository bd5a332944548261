/* Growing the records of a heap, and their address table with them. */
#include "heap/blocks.h"

#include "base/log.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 64
#define MOST_RECORDS (UINT32_C(1) << 31)
/* Sparse, since each step along a chain is a mispredicted branch. */
#define BUCKETS_PER_RECORD 4

/* Makes room for `capacity` records. The caller initialises the new ones. */
static int move_records(struct weft_blocks *blocks, uint32_t capacity)
{
	size_t bucket_count = (size_t)capacity * BUCKETS_PER_RECORD;
	struct weft_block *records = aligned_alloc(WEFT_CACHE_LINE, capacity * sizeof(*records));
	uint32_t *buckets = calloc(bucket_count, sizeof(*buckets));

	if (!records || !buckets) {
		free(records);
		free(buckets);
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for %u heap records", capacity);
	}
	if (blocks->at)
		memcpy(records, blocks->at, blocks->capacity * sizeof(*records));
	weft_blocks_fini(blocks);
	blocks->at = records;
	blocks->buckets = buckets;
	blocks->capacity = capacity;
	blocks->hash_shift = 64 - __builtin_ctzll(bucket_count);
	return 0;
}

static void add_spares(struct weft_blocks *blocks, uint32_t first)
{
	for (uint32_t id = blocks->capacity - 1; id >= first; id--) {
		blocks->at[id] = (struct weft_block){0};
		weft_blocks_put(blocks, id);
	}
}

int weft_blocks_init(struct weft_blocks *blocks)
{
	*blocks = (struct weft_blocks){0};

	int error = move_records(blocks, FIRST_CAPACITY);
	if (error)
		return error;
	blocks->at[WEFT_NO_BLOCK] = (struct weft_block){0};
	blocks->at[WEFT_EDGE_BLOCK] = (struct weft_block){.previous = WEFT_BLOCK_TAKEN};
	add_spares(blocks, WEFT_SENTINEL_BLOCKS);
	return 0;
}

void weft_blocks_fini(struct weft_blocks *blocks)
{
	free(blocks->at);
	free(blocks->buckets);
}

int weft_blocks_grow(struct weft_blocks *blocks)
{
	uint32_t count = blocks->capacity;

	if (count == MOST_RECORDS)
		return weft_refuse(FI_ENOMEM, DOMAIN, "a heap has at most %u blocks", count);

	int error = move_records(blocks, 2 * count);
	if (error)
		return error;
	for (uint32_t id = WEFT_SENTINEL_BLOCKS; id < count; id++)
		if (!weft_block_is_free(&blocks->at[id]))
			weft_blocks_mark_taken(blocks, id);
	add_spares(blocks, count);
	return 0;
}
