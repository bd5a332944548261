/*
 * A back end for the cache's tests that counts its calls. Like an adapter, it holds on to the
 * physical page, so a stale registration reads stale bytes.
 */
#pragma once

#include "rcache/rcache.h"

struct device {
	struct weft_rcache_backend backend;
	struct weft_rcache *cache;
	size_t regs, deregs, pinned;
	size_t pin_limit;   /* Bytes; 0 for none. */
	bool counts_only;   /* Holds no page. */
	unsigned no_access; /* Bits that it refuses. */
};

#define PAGE ((size_t)getpagesize())
#define MANY_REGIONS 256
#define MANY_BYTES ((size_t)1 << 30)

void device_open(struct device *device, size_t max_regions, size_t max_bytes);
/* Checks that every registration was undone. */
void device_close(struct device *device);

/* A get and its put. */
void device_use(struct device *device, const void *address, size_t size, unsigned access);
/* What a transfer from `word` would send. */
uint64_t device_read(struct device *device, const uint64_t *word);
/* Writes a value never used before, and checks that the device sees it. */
void device_check(struct device *device, uint64_t *word);

/* Private anonymous pages, with an inaccessible one on each side so that nothing merges. */
uint8_t *map_pages(size_t count);
void replace_pages(void *address, size_t count);
