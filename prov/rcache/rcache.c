/* The registration cache: lookup, merging, eviction and invalidation. */
#include "rcache/rcache.h"

#include "base/log.h"
#include "rcache/monitor.h"
#include "rcache/table.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define FRONT_BITS_LIMIT 20
/* Registering ahead takes at most this fraction of the cache. */
#define AHEAD_SHARE 4

struct weft_rcache {
	/* The region that last served each page, by hash. Only hints, and read with no lock. */
	struct weft_pinned *_Atomic *front;
	unsigned front_shift;
	uintptr_t page_mask;
	bool monitored;
	struct weft_rcache_config config;
	/* Stamps each use. Threads may lose each other's ticks, which only blurs the order. */
	_Atomic uint64_t clock;
	struct weft_unmap_queue queue;

	pthread_rwlock_t lock; /* Guards the rest. Taken before the monitor's spinlock. */
	struct weft_pinned_table table;
	struct weft_pool regions;
	struct weft_range watched;
	/* Except gets, hits_fast and puts, which the regions' own counts give. */
	struct weft_rcache_counters counters;
	uint64_t withdrawals;
};

WEFT_INLINE struct weft_pinned *_Atomic *front_slot(struct weft_rcache *cache, uintptr_t page)
{
	/* Fibonacci hashing spreads evenly spaced buffers evenly, whatever their stride. */
	return &cache->front[(page >> 12) * UINT64_C(0x9e3779b97f4a7c15) >> cache->front_shift];
}

WEFT_INLINE void stamp(struct weft_rcache *cache, struct weft_pinned *region)
{
	uint64_t now = weft_load_relaxed(cache->clock) + 1;

	atomic_store_explicit(&cache->clock, now, memory_order_relaxed);
	atomic_store_explicit(&region->used_at, now, memory_order_relaxed);
}

static void destroy(struct weft_rcache *cache, struct weft_pinned *region)
{
	cache->config.backend->dereg(cache->config.backend, region->handle);
	cache->counters.deregs++;
	weft_pool_put(&cache->regions, &region->pooled);
}

/* Returns the bytes unpinned: none while the region is referenced. */
static size_t withdraw(struct weft_rcache *cache, struct weft_pinned *region)
{
	cache->withdrawals++;
	if (!weft_pinned_withdraw(region))
		return 0;
	destroy(cache, region);
	return weft_range_size(weft_pinned_range(region));
}

static size_t retire(struct weft_rcache *cache, struct weft_pinned *region)
{
	weft_table_remove(&cache->table, region);
	return withdraw(cache, region);
}

static size_t evict(struct weft_rcache *cache)
{
	cache->counters.evictions++;
	return retire(cache, weft_table_oldest(&cache->table));
}

static bool shrink(struct weft_rcache *cache, size_t size)
{
	bool had_regions = cache->table.count;

	for (size_t freed = 0; freed < size && cache->table.count;)
		freed += evict(cache);
	return had_regions;
}

bool weft_rcache_shrink(struct weft_rcache *cache, size_t size)
{
	pthread_rwlock_wrlock(&cache->lock);
	bool had_regions = shrink(cache, size);
	pthread_rwlock_unlock(&cache->lock);
	return had_regions;
}

static void drain(struct weft_rcache *cache)
{
	struct weft_pinned *region;
	struct weft_range gone;

	while (weft_monitor_next(&cache->queue, &gone)) {
		cache->counters.unmaps++;
		if (weft_ranges_overlap(cache->watched, gone))
			cache->watched = (struct weft_range){0};
		while ((region = weft_table_find(&cache->table, gone))) {
			cache->counters.unmap_invalidates++;
			retire(cache, region);
		}
	}
}

void weft_rcache_drain(struct weft_rcache *cache)
{
	if (weft_likely(!atomic_load(&cache->queue.pending)))
		return;
	pthread_rwlock_wrlock(&cache->lock);
	drain(cache);
	pthread_rwlock_unlock(&cache->lock);
}

static int refuse(int error, struct weft_range pages)
{
	struct rlimit limit;

	if (error != FI_ENOMEM || getrlimit(RLIMIT_MEMLOCK, &limit))
		return weft_refuse(error, MR, "cannot register %zu bytes at %#lx: %s",
				   weft_range_size(pages), pages.start, fi_strerror(error));
	if (limit.rlim_cur == RLIM_INFINITY)
		return weft_refuse(error, MR,
				   "cannot register %zu bytes: out of memory, of mappings "
				   "(vm.max_map_count) or of the device's regions",
				   weft_range_size(pages));
	return weft_refuse(error, MR,
			   "cannot register %zu bytes: RLIMIT_MEMLOCK (ulimit -l) is %lu bytes",
			   weft_range_size(pages), limit.rlim_cur);
}

static int create(struct weft_rcache *cache, struct weft_range pages, unsigned access,
		  struct weft_pinned **created)
{
	struct weft_rcache_backend *backend = cache->config.backend;
	struct weft_pooled *pooled = weft_pool_get(&cache->regions);

	if (!pooled)
		return -FI_ENOMEM;

	struct weft_pinned *region = container_of(pooled, struct weft_pinned, pooled);
	int ret = backend->reg(backend, pages, access, &region->handle);

	if (ret) {
		weft_pool_put(&cache->regions, pooled);
		return ret;
	}
	cache->counters.regs++;
	region->start = pages.start;
	region->end = pages.end;
	region->access = access;
	stamp(cache, region);
	*created = region;
	return 0;
}

static int create_evicting(struct weft_rcache *cache, struct weft_range pages, unsigned access,
			   struct weft_pinned **region)
{
	int ret;

	do
		ret = create(cache, pages, access, region);
	while (ret == -FI_ENOMEM && shrink(cache, weft_range_size(pages)));
	return ret ? refuse(-ret, pages) : 0;
}

/* Replaces the regions that overlap `pages` with one that covers them all. */
static int create_union(struct weft_rcache *cache, struct weft_range pages, unsigned access,
			struct weft_pinned **region)
{
	struct weft_range all = pages;
	unsigned all_access = access;
	struct weft_pinned *old;

	while ((old = weft_table_find(&cache->table, pages))) {
		all = weft_range_union(all, weft_pinned_range(old));
		all_access |= old->access;
		cache->counters.merges++;
		retire(cache, old);
	}
	/* The caller vouches only for its own pages: the rest may be protected or going. */
	if ((!weft_range_holds(pages, all) || all_access != access) &&
	    weft_range_size(all) <= cache->config.max_bytes &&
	    !create(cache, all, all_access, region))
		return 0;
	return create_evicting(cache, pages, access, region);
}

/* Watches before registering, or an unmap between the two would go unheard. */
static bool can_keep(struct weft_rcache *cache, struct weft_range pages)
{
	return weft_range_size(pages) <= cache->config.max_bytes &&
	       weft_monitor_watch(pages, &cache->watched);
}

static struct weft_range extend(const struct weft_rcache *cache, struct weft_range pages,
				uintptr_t horizon)
{
	size_t most = cache->config.max_bytes / AHEAD_SHARE;

	if (horizon > pages.end && horizon - pages.start > most)
		horizon = pages.start + most;
	horizon = (horizon + cache->page_mask) & ~cache->page_mask;
	return (struct weft_range){pages.start, horizon > pages.end ? horizon : pages.end};
}

static int miss(struct weft_rcache *cache, struct weft_range pages, uintptr_t horizon,
		unsigned access, bool trusted, struct weft_pinned **region)
{
	struct weft_range ahead = extend(cache, pages, horizon);
	bool keep = trusted && ahead.end > pages.end && can_keep(cache, ahead) &&
		    !create_union(cache, ahead, access, region);
	int ret = 0;

	if (!keep) {
		keep = trusted && can_keep(cache, pages);
		ret = keep ? create_union(cache, pages, access, region)
			   : create_evicting(cache, pages, access, region);
	}
	cache->counters.misses++;
	if (ret)
		return ret;
	if (!keep) {
		/* So that an old hint to this recycled region finds nothing to hit. */
		(*region)->end = pages.start;
		weft_pinned_publish(*region);
		withdraw(cache, *region);
		return 0;
	}
	weft_pinned_publish(*region);
	weft_table_insert(&cache->table, *region);
	while (cache->table.count > cache->config.max_regions ||
	       cache->table.bytes > cache->config.max_bytes)
		evict(cache);
	return 0;
}

static bool find(struct weft_rcache *cache, struct weft_range pages, unsigned access,
		 struct weft_pinned **region)
{
	struct weft_pinned *found = weft_table_find(&cache->table, pages);

	if (!found || !weft_pinned_try_get(found, pages, access))
		return false;
	stamp(cache, found);
	*region = found;
	return true;
}

static WEFT_NOINLINE int get_slowly(struct weft_rcache *cache, struct weft_range pages,
				    uintptr_t horizon, unsigned access, bool trusted,
				    struct weft_pinned **region)
{
	bool found = false;
	int ret = 0;

	if (trusted && !atomic_load(&cache->queue.pending)) {
		pthread_rwlock_rdlock(&cache->lock);
		found = find(cache, pages, access, region);
		pthread_rwlock_unlock(&cache->lock);
	}
	if (!found) {
		pthread_rwlock_wrlock(&cache->lock);
		if (atomic_load(&cache->queue.pending))
			drain(cache);
		if (trusted && find(cache, pages, access, region))
			cache->counters.hits_slow++;
		else
			ret = miss(cache, pages, horizon, access, trusted, region);
		pthread_rwlock_unlock(&cache->lock);
	}
	/* Release: whoever follows the hint sees the region's memory as the pool cleared it. */
	if (!ret)
		atomic_store_explicit(front_slot(cache, pages.start), *region,
				      memory_order_release);
	return ret;
}

int weft_rcache_get(struct weft_rcache *cache, const void *address, size_t size, size_t reach,
		    unsigned access, struct weft_pinned **region)
{
	uintptr_t first = (uintptr_t)address, last = first + size - 1;
	struct weft_range pages = {first & ~cache->page_mask, (last | cache->page_mask) + 1};

	if (weft_unlikely(!size || last < first || !pages.end))
		return weft_refuse(FI_EINVAL, MR, "cannot register %zu bytes at %p", size, address);

	/* In this order: the probe vouches that `pending` is up to date. */
	bool trusted = cache->monitored &&
		       (cache->config.skip_probe || weft_monitor_caught_up(&cache->queue));

	if (weft_likely(trusted && !atomic_load(&cache->queue.pending))) {
		struct weft_pinned *hint =
			atomic_load_explicit(front_slot(cache, pages.start), memory_order_acquire);

		if (weft_likely(hint && weft_pinned_try_get(hint, pages, access))) {
			stamp(cache, hint);
			*region = hint;
			return 0;
		}
	}
	return get_slowly(cache, pages, first + reach, access, trusted, region);
}

void weft_rcache_put(struct weft_rcache *cache, struct weft_pinned *region)
{
	if (weft_likely(!weft_pinned_drop(region)))
		return;
	pthread_rwlock_wrlock(&cache->lock);
	destroy(cache, region);
	pthread_rwlock_unlock(&cache->lock);
}

struct weft_rcache_counters weft_rcache_counters(struct weft_rcache *cache)
{
	struct weft_pooled *pooled;
	uint64_t taken = 0, returned = 0;

	pthread_rwlock_rdlock(&cache->lock);
	for (uint32_t id = 0; (pooled = weft_pool_at(&cache->regions, id)); id++) {
		struct weft_pinned *region = container_of(pooled, struct weft_pinned, pooled);

		taken += region->taken & ~WEFT_PINNED_LIVE;
		returned += region->returned;
	}

	struct weft_rcache_counters counters = cache->counters;

	counters.hits_fast = taken - 2 * counters.regs - counters.hits_slow;
	counters.gets = counters.hits_fast + counters.hits_slow + counters.misses;
	counters.puts = returned - cache->withdrawals;
	pthread_rwlock_unlock(&cache->lock);
	return counters;
}

int weft_rcache_open(const struct weft_rcache_config *config, struct weft_rcache **opened)
{
	struct weft_rcache *cache = malloc(sizeof(*cache));
	unsigned bits = 4;

	/* Four slots a region keep collisions rare. Only the slots in use take memory. */
	while (bits < FRONT_BITS_LIMIT && (size_t)1 << (bits - 2) < config->max_regions)
		bits++;
	if (!cache)
		return -FI_ENOMEM;
	*cache = (struct weft_rcache){
		.front = calloc((size_t)1 << bits, sizeof(*cache->front)),
		.front_shift = 64 - bits,
		.page_mask = (uintptr_t)getpagesize() - 1,
		.config = *config,
		.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.regions = WEFT_POOL_INIT(struct weft_pinned, pooled, UINT32_MAX),
	};
	if (!cache->front) {
		free(cache);
		return -FI_ENOMEM;
	}
	if (config->max_regions && config->max_bytes) {
		int ret = weft_monitor_subscribe(&cache->queue);

		if (ret)
			weft_warn(MR, "userfaultfd: %s; registrations will not be cached",
				  strerror(-ret));
		cache->monitored = !ret;
	}
	*opened = cache;
	return 0;
}

void weft_rcache_close(struct weft_rcache *cache)
{
	while (cache->table.count)
		retire(cache, RB_ROOT(&cache->table.by_address));
	if (cache->monitored)
		weft_monitor_unsubscribe(&cache->queue);
	weft_pool_fini(&cache->regions);
	free(cache->front);
	free(cache);
}
