/* A cache of memory registrations that are costly to make. Any thread may call it. */
#pragma once

#include "rcache/region.h"

/* The callbacks run under the cache's lock. They may allocate and free, but not call the cache. */
struct weft_rcache_backend {
	/* 0 or -FI_E*. After -FI_ENOMEM the cache evicts and asks again. */
	int (*reg)(struct weft_rcache_backend *backend, struct weft_range pages, unsigned access,
		   void **handle);
	void (*dereg)(struct weft_rcache_backend *backend, void *handle);
};

struct weft_rcache_config {
	struct weft_rcache_backend *backend;
	size_t max_regions, max_bytes; /* With either at 0, nothing is cached or monitored. */
	/* Saves a system call per lookup. Safe only if no other thread ever unmaps memory. */
	bool skip_probe;
};

struct weft_rcache_counters {
	uint64_t gets, hits_fast, hits_slow, misses;
	uint64_t merges;	    /* Regions absorbed into a union. */
	uint64_t unmaps;	    /* Ranges that the monitor reported. */
	uint64_t unmap_invalidates; /* Regions dropped because of them. */
	uint64_t puts, regs, deregs, evictions;
};

struct weft_rcache;

int weft_rcache_open(const struct weft_rcache_config *config, struct weft_rcache **cache);
/* Every reference must have been put. */
void weft_rcache_close(struct weft_rcache *cache);

/*
 * A counted reference to a registration of at least `size` bytes, with at least the bits of
 * `access`, which are the back end's. Memory that cannot be cached is registered until the put.
 * A miss registers up to `reach` bytes if they can be cached, for a transfer that comes in pieces.
 */
int weft_rcache_get(struct weft_rcache *cache, const void *address, size_t size, size_t reach,
		    unsigned access, struct weft_pinned **region);
void weft_rcache_put(struct weft_rcache *cache, struct weft_pinned *region);

/* Drops the regions whose memory has gone, so that it is not left pinned. Usually one load. */
void weft_rcache_drain(struct weft_rcache *cache);

/* Evicts until `size` bytes are unpinned, for others to register. False if it was empty. */
bool weft_rcache_shrink(struct weft_rcache *cache, size_t size);

struct weft_rcache_counters weft_rcache_counters(struct weft_rcache *cache);
