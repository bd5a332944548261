/* Times a hit in the registration cache: a get and its put, of a random one of many regions. */
#include <sys/mman.h>

#include "commands.h"
#include "config.h"
#include "fail.h"
#include "measure.h"
#include "rcache.h"
#include "rcache/rcache.h"
#include "timing.h"

enum {
	CACHED_STEPS = 1 << 18,
	UNCACHED_STEPS = 1 << 9,
	STRIDE = 2 * REGION_SIZE,
};

static struct weft_rcache *cache;
static size_t cache_regions;

static int pretend_to_register(struct weft_rcache_backend *backend, struct weft_range pages,
			       unsigned access, void **handle)
{
	(void)pages;
	(void)access;
	*handle = backend;
	return 0;
}

static void pretend_to_deregister(struct weft_rcache_backend *backend, void *handle)
{
	(void)backend;
	(void)handle;
}

static void open_cache(size_t regions, bool skip_probe)
{
	static struct weft_rcache_backend backend = {pretend_to_register, pretend_to_deregister};

	cache_regions = regions;
	if (weft_rcache_open(&(struct weft_rcache_config){&backend, regions, SIZE_MAX, skip_probe},
			     &cache))
		fail("rcache: no memory for the cache");
}

static void open_without_probe(size_t regions)
{
	open_cache(regions, true);
}

static void open_with_probe(size_t regions)
{
	open_cache(regions, false);
}

static void use_cache(uint8_t *const *regions, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct weft_pinned *pinned;

		if (weft_rcache_get(cache, regions[i], REGION_SIZE, 0, 0, &pinned))
			fail("rcache: no memory for another region");
		weft_rcache_put(cache, pinned);
	}
}

static void close_cache(void)
{
	if (weft_rcache_counters(cache).misses > cache_regions)
		fail("rcache: nothing is cached; is userfaultfd denied?");
	weft_rcache_close(cache);
}

static const struct registrar *const candidates[] = {
	&(struct registrar){"lookup", true, NULL, open_without_probe, use_cache, close_cache},
	&(struct registrar){"with-probe", true, NULL, open_with_probe, use_cache, close_cache},
#ifdef WEFT_UCS_LIBRARY
	&ucx_registrar,
#endif
#ifdef WEFT_HAVE_VERBS
	&verbs_registrar,
#endif
};

static const struct registrar *registrars[ARRAY_LENGTH(candidates)];

/* Nanoseconds a use. */
static double time_uses(const struct registrar *registrar, uint8_t *arena, size_t count,
			uint8_t **steps)
{
	size_t step_count = registrar->caches ? CACHED_STEPS : UNCACHED_STEPS;

	registrar->open(count);
	for (size_t i = 0; registrar->caches && i < count; i++)
		registrar->use(&(uint8_t *){arena + i * STRIDE}, 1);
	registrar->use(steps, step_count);

	double start = clock_seconds();

	registrar->use(steps, step_count);

	double elapsed = clock_seconds() - start;

	registrar->close();
	return elapsed * 1e9 / (double)step_count;
}

static void measure(struct results *results, size_t point, uint8_t **steps)
{
	size_t count = results->points[point].slots, columns = results->options->provider_count;
	uint8_t *arena = mmap(NULL, count * STRIDE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (arena == MAP_FAILED)
		fail_errno("rcache: cannot map %zu regions; lower --depths", count);
	for (size_t round = 0; round < results->options->rounds; round++) {
		for (size_t i = 0; i < CACHED_STEPS; i++)
			steps[i] = arena + lrand48() % count * STRIDE;
		for (size_t turn = 0; turn < columns; turn++) {
			size_t i = (round + turn) % columns;

			cell_add(results_cell(results, point, i),
				 time_uses(registrars[i], arena, count, steps));
		}
	}
	munmap(arena, count * STRIDE);
}

static void run_rounds(struct results *results)
{
	uint8_t **steps = allocate(CACHED_STEPS, sizeof(*steps));

	for (size_t point = 0; point < results->point_count; point++)
		measure(results, point, steps);
	free(steps);
}

int rcache_main(int argc, char **argv)
{
	const char *labels[ARRAY_LENGTH(candidates) + 1] = {0};
	const struct contest contest = {
		.name = "rcache",
		.summary = "getting and putting a registration of 64 KiB, by number of regions",
		.usage =
			"Usage: weft_bench rcache [--depths LIST] [--rounds N] [--csv]\n"
			"Time a hit in Weft's registration cache. A depth counts cached regions.\n",
		.labels = labels,
		.fill = run_rounds,
	};

	for (size_t i = 0, count = 0; i < ARRAY_LENGTH(candidates); i++) {
		if (candidates[i]->is_present && !candidates[i]->is_present())
			continue;
		registrars[count] = candidates[i];
		labels[count++] = candidates[i]->label;
	}
	return measure_contest(&contest, argc, argv);
}
