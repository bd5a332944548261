/*
 * One registration, and its reference count.
 *
 * Regions are recycled but not freed while their cache is open, so a lookup may inspect one with
 * no lock. References are two counts that only ever rise, even across recycling: a successful
 * exchange on `taken` proves that the fields read since it was loaded belong together.
 */
#pragma once

#include "base/pool.h"
#include "base/relaxed.h"
#include "rcache/range.h"

#include <bsd/sys/tree.h>
#include <stdatomic.h>

/* In `taken`: the region is in the table, which holds one reference, and others may be added. */
#define WEFT_PINNED_LIVE (UINT64_C(1) << 63)

struct weft_pinned {
	_Atomic uint64_t taken, returned;
	_Atomic uint64_t last_taken; /* `taken` when it left the table. */
	_Atomic uintptr_t start, end;
	_Atomic uint64_t used_at;
	atomic_uint access;
	void *handle; /* The back end's. */

	/* Under the table's lock. */
	uint64_t filed_at; /* `used_at` when it was last sorted by age. */
	RB_ENTRY(weft_pinned) by_address, by_age;
	struct weft_pooled pooled;
};

WEFT_INLINE struct weft_range weft_pinned_range(const struct weft_pinned *region)
{
	return (struct weft_range){weft_load_relaxed(region->start),
				   weft_load_relaxed(region->end)};
}

/* Takes a reference if the region is in the table and serves this request. */
WEFT_INLINE bool weft_pinned_try_get(struct weft_pinned *region, struct weft_range range,
				     unsigned access)
{
	/* Acquire: the fields are no older than the publication that this count belongs to. */
	uint64_t taken = atomic_load_explicit(&region->taken, memory_order_acquire);

	while ((taken & WEFT_PINNED_LIVE) && weft_range_holds(weft_pinned_range(region), range) &&
	       !(access & ~weft_load_relaxed(region->access))) {
		if (atomic_compare_exchange_weak(&region->taken, &taken, taken + 1))
			return true;
	}
	return false;
}

/* True for the last reference. */
WEFT_INLINE bool weft_pinned_drop(struct weft_pinned *region)
{
	uint64_t returned = atomic_fetch_add(&region->returned, 1) + 1;

	return returned == weft_load_relaxed(region->last_taken);
}

/* Gives out the first two references: the table's and the caller's. */
static inline void weft_pinned_publish(struct weft_pinned *region)
{
	atomic_fetch_add(&region->taken, WEFT_PINNED_LIVE + 2);
}

/* Refuses new references and drops the table's. True if that was the last. */
static inline bool weft_pinned_withdraw(struct weft_pinned *region)
{
	region->last_taken = atomic_fetch_sub(&region->taken, WEFT_PINNED_LIVE) - WEFT_PINNED_LIVE;
	return weft_pinned_drop(region);
}
