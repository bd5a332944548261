/* Memory that peers may reach by key. */
#pragma once

#include "base/iov.h"
#include "proto/engine.h"
#include "proto/wire.h"
#include "queue/counter.h"

#include <uthash.h>

/* What a region allows, and which direct accesses its owner must hear of. */
enum weft_terms {
	WEFT_MAY_READ = 1,
	WEFT_MAY_WRITE = 2,
	WEFT_NOTICE_READS = 4,
	WEFT_NOTICE_WRITES = 8,
};

struct weft_region {
	uint64_t key;
	uint64_t start; /* What peers call its first byte. */
	size_t size;
	uint32_t rights;
	struct weft_iov memory;
	struct weft_counter *counter;	/* Of the accesses that change it. */
	struct weft_auth_key *auth_key; /* That a station must have to serve it, or NULL. */

	uint64_t serial;
	size_t users; /* Accesses in progress. */
	bool closing;
	UT_hash_handle hh;
};

/* The caller fills in the first group of fields. -FI_ENOKEY if the key is taken. */
int weft_region_add(struct weft_engine *engine, struct weft_region *region);
/* Afterwards no peer touches it. It may let go of the lock while it waits for that. */
int weft_region_remove(struct weft_engine *engine, struct weft_region *region);
struct weft_region *weft_region_find(struct weft_engine *engine, uint64_t key);

bool weft_region_admits(const struct weft_region *region, const struct weft_station *station);
/* Shows a new station's local peers the regions. */
void weft_regions_show(struct weft_station *station);
/* After a counter has been bound to a region, or for NULL to a receive context. */
void weft_regions_update(struct weft_engine *engine, const struct weft_region *region);

WEFT_INLINE enum weft_denial weft_range_check(const struct fi_rma_iov *range, uint64_t start,
					      size_t size, uint32_t terms, uint32_t needed)
{
	uint64_t offset = range->addr - start;

	if (weft_unlikely(needed & ~terms))
		return WEFT_WRONG_RIGHT;
	return weft_likely(range->addr >= start && offset <= size && range->len <= size - offset)
		       ? WEFT_GRANTED
		       : WEFT_WRONG_RANGE;
}

/* The rights that an access with these frame flags needs. */
WEFT_INLINE uint32_t weft_rights_needed(uint8_t frame_flags, uint8_t operation)
{
	if (!(frame_flags & WEFT_FETCHES))
		return WEFT_MAY_WRITE;
	return frame_flags & WEFT_IS_ATOMIC && operation != FI_ATOMIC_READ
		       ? WEFT_MAY_READ | WEFT_MAY_WRITE
		       : WEFT_MAY_READ;
}
