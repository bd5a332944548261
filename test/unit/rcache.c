/* The registration cache's table, limits and counters. */
#include "base/log.h"
#include "rcache/monitor.h"
#include "rcache_device.h"
#include "unit.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	ARENA_PAGES = 48,
	MODEL_REGIONS = 6,
	MODEL_PAGES = 20,
	MODEL_HELD = 4,
	MODEL_STEPS = 4000,
};

static struct device device = {.counts_only = true};

/* The model counts in pages, and never recycles a region. */
static struct model {
	struct model_region {
		struct weft_range pages;
		unsigned access, references, used_at;
		bool cached;
	} regions[MODEL_STEPS];
	unsigned clock;
	struct weft_range gone[MODEL_STEPS];
	size_t gone_count;
	struct weft_rcache_counters counters;
} model;

/* The next cached region after `region`, or the first after NULL, that overlaps `pages`. */
static struct model_region *next_in(struct weft_range pages, struct model_region *region)
{
	for (region = region ? region + 1 : model.regions;
	     region < model.regions + model.counters.regs; region++) {
		if (region->cached && weft_ranges_overlap(region->pages, pages))
			return region;
	}
	return NULL;
}

static void model_retire(struct model_region *region, uint64_t *counter)
{
	++*counter;
	region->cached = false;
	model.counters.deregs += !region->references;
}

static void model_drain(void)
{
	for (; model.gone_count; model.gone_count--, model.counters.unmaps++) {
		struct model_region *region;

		while ((region = next_in(model.gone[model.gone_count - 1], NULL)))
			model_retire(region, &model.counters.unmap_invalidates);
	}
}

static bool model_evict(void)
{
	struct model_region *oldest = NULL, *region = NULL;
	size_t count = 0, pages = 0;

	while ((region = next_in((struct weft_range){0, ARENA_PAGES}, region))) {
		count++;
		pages += weft_range_size(region->pages);
		if (!oldest || region->used_at < oldest->used_at)
			oldest = region;
	}
	if (count <= MODEL_REGIONS && pages <= MODEL_PAGES)
		return false;
	model_retire(oldest, &model.counters.evictions);
	return true;
}

static struct model_region *model_miss(struct weft_range pages, unsigned access)
{
	struct model_region exact = {.pages = pages, .access = access, .cached = true}, all = exact;

	model.counters.misses++;
	for (struct model_region *region; (region = next_in(pages, NULL));) {
		all.pages = weft_range_union(all.pages, region->pages);
		all.access |= region->access;
		model_retire(region, &model.counters.merges);
	}
	model.regions[model.counters.regs] =
		weft_range_size(all.pages) <= MODEL_PAGES ? all : exact;
	return &model.regions[model.counters.regs++];
}

static struct model_region *model_get(struct weft_range pages, unsigned access)
{
	uint64_t *hits = model.gone_count ? &model.counters.hits_slow : &model.counters.hits_fast;

	model.counters.gets++;
	model_drain();

	struct model_region *found = next_in(pages, NULL);

	if (found && weft_range_holds(found->pages, pages) && !(access & ~found->access))
		++*hits;
	else
		found = model_miss(pages, access);
	found->references++;
	found->used_at = ++model.clock;
	while (model_evict())
		;
	return found;
}

static void model_put(struct model_region *region)
{
	model.counters.puts++;
	model.counters.deregs += !--region->references && !region->cached;
}

static struct reference {
	struct weft_pinned *real;
	struct model_region *modelled;
} held[MODEL_HELD];

static void put_both(struct reference *reference)
{
	weft_rcache_put(device.cache, reference->real);
	model_put(reference->modelled);
	reference->real = NULL;
}

static void get_both(struct reference *reference, const uint8_t *arena, struct weft_range pages)
{
	unsigned access = random() % 4;

	ck_assert_int_eq(weft_rcache_get(device.cache, arena + pages.start * PAGE + 1,
					 weft_range_size(pages) * PAGE - 2, 0, access,
					 &reference->real),
			 0);
	reference->modelled = model_get(pages, access);
	pages = reference->modelled->pages;
	ck_assert_uint_eq(reference->real->start, (uintptr_t)arena + pages.start * PAGE);
	ck_assert_uint_eq(reference->real->end, (uintptr_t)arena + pages.end * PAGE);
}

static void unmap_both(uint8_t *arena, struct weft_range pages)
{
	struct weft_range all = {(uintptr_t)arena, (uintptr_t)arena + ARENA_PAGES * PAGE};

	/* With all of it watched, each unmap is exactly one event. */
	ck_assert(weft_monitor_watch(all, &(struct weft_range){0}));
	replace_pages(arena + pages.start * PAGE, weft_range_size(pages));
	model.gone[model.gone_count++] = pages;
}

START_TEST(counts_exactly_what_a_model_does)
{
	uint8_t *arena = map_pages(ARENA_PAGES);

	srandom(_i);
	device_open(&device, MODEL_REGIONS, MODEL_PAGES * PAGE);
	for (int step = 0; step < MODEL_STEPS; step++) {
		size_t count = 1 + random() % 5, first = random() % (ARENA_PAGES - count + 1);
		struct weft_range pages = {first, first + count};
		struct reference *reference = &held[random() % MODEL_HELD];

		if (random() % 16 == 0)
			unmap_both(arena, pages);
		else if (reference->real)
			put_both(reference);
		else
			get_both(reference, arena, pages);

		struct weft_rcache_counters counters = weft_rcache_counters(device.cache);

		ck_assert_mem_eq(&counters, &model.counters, sizeof(counters));
		ck_assert(device.regs == counters.regs && device.deregs == counters.deregs);
	}
	ck_assert(model.counters.hits_fast && model.counters.hits_slow && model.counters.merges &&
		  model.counters.unmap_invalidates && model.counters.evictions);
	for (int i = 0; i < MODEL_HELD; i++) {
		if (held[i].real)
			put_both(&held[i]);
	}
	device_close(&device);
}
END_TEST

START_TEST(evicts_to_stay_under_the_locked_memory_limit)
{
	uint8_t *memory = map_pages(16);
	struct weft_pinned *region;

	device.pin_limit = 4 * PAGE;
	device_open(&device, MANY_REGIONS, MANY_BYTES);
	for (size_t page = 0; page < 8; page++)
		device_use(&device, memory + page * PAGE, 1, 0);
	ck_assert_uint_eq(weft_rcache_counters(device.cache).evictions, 4);
	device_use(&device, memory + 4 * PAGE, 1, 0);
	ck_assert_uint_eq(device.regs, 8);

	ck_assert_int_eq(weft_rcache_get(device.cache, memory, 5 * PAGE, 0, 0, &region),
			 -FI_ENOMEM);
	device_use(&device, memory, 4 * PAGE, 0);
	device_close(&device);
}
END_TEST

START_TEST(registers_the_request_alone_when_the_union_is_refused)
{
	uint8_t *memory = map_pages(3);

	device_open(&device, MANY_REGIONS, MANY_BYTES);
	device_use(&device, memory, 2 * PAGE, 1);
	device.no_access = 1;
	device_use(&device, memory + PAGE, 2 * PAGE, 0);
	ck_assert_uint_eq(device.pinned, 2 * PAGE);
	device_close(&device);
}
END_TEST

START_TEST(keeps_no_region_larger_than_its_limit)
{
	uint8_t *memory = map_pages(8);

	device_open(&device, MANY_REGIONS, 4 * PAGE);
	device_use(&device, memory, 1, 0);
	device_use(&device, memory, 8 * PAGE, 0);
	ck_assert_uint_eq(device.pinned, PAGE);
	device_close(&device);
}
END_TEST

START_TEST(registers_ahead_only_what_it_can_keep)
{
	enum {
		PAGES = 32
	};
	uint8_t *memory = map_pages(PAGES);
	uint8_t *shared =
		mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const struct {
		uint8_t *memory;
		size_t cache_pages, pin_limit, expected;
	} cases[] = {{memory, 4 * PAGES, 0, PAGES},
		     {memory, PAGES, 0, PAGES / 4},
		     {memory, 4 * PAGES, 2, 1},
		     {shared, 4 * PAGES, 0, 1}};
	struct weft_pinned *region;

	for (size_t i = 0; i < count_of(cases); i++) {
		device = (struct device){.counts_only = true,
					 .pin_limit = cases[i].pin_limit * PAGE};
		device_open(&device, MANY_REGIONS, cases[i].cache_pages * PAGE);
		ck_assert(!weft_rcache_get(device.cache, cases[i].memory, 1, PAGES * PAGE, 0,
					   &region));
		ck_assert_uint_eq(device.pinned, cases[i].expected * PAGE);
		weft_rcache_put(device.cache, region);
		device_close(&device);
	}
}
END_TEST

START_TEST(refuses_an_empty_or_wrapping_range)
{
	struct weft_pinned *region;

	device_open(&device, MANY_REGIONS, MANY_BYTES);
	ck_assert_int_eq(weft_rcache_get(device.cache, &region, 0, 0, 0, &region), -FI_EINVAL);
	ck_assert_int_eq(weft_rcache_get(device.cache, &region, SIZE_MAX, 0, 0, &region),
			 -FI_EINVAL);
	ck_assert_int_eq(weft_rcache_get(device.cache, (void *)UINTPTR_MAX, 1, 0, 0, &region),
			 -FI_EINVAL);
	ck_assert_uint_eq(device.regs, 0);
	device_close(&device);
}
END_TEST

START_TEST(unpins_freed_memory_when_idle)
{
	uint8_t *memory = map_pages(1);

	device_open(&device, MANY_REGIONS, MANY_BYTES);
	device_use(&device, memory, 1, 0);
	munmap(memory, PAGE);
	ck_assert_uint_eq(device.pinned, PAGE);
	weft_rcache_drain(device.cache);
	ck_assert_uint_eq(device.pinned, 0);
	device_close(&device);
}
END_TEST

START_TEST(flushes_everything_when_the_queue_overflows)
{
	uint8_t *memory = map_pages(2);

	device_open(&device, MANY_REGIONS, MANY_BYTES);
	device_use(&device, memory, 1, 0);
	for (int i = 0; i <= WEFT_UNMAP_BACKLOG_LIMIT; i++)
		madvise(memory + PAGE, PAGE, MADV_DONTNEED);
	device_use(&device, memory, 1, 0);
	ck_assert_uint_eq(device.regs, 2);
	device_use(&device, memory, 1, 0);
	ck_assert_uint_eq(device.regs, 2);
	device_close(&device);
}
END_TEST

void rcache_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "rcache");

	tcase_add_loop_test(tests, counts_exactly_what_a_model_does, 1, 4);
	tcase_add_test(tests, evicts_to_stay_under_the_locked_memory_limit);
	tcase_add_test(tests, registers_the_request_alone_when_the_union_is_refused);
	tcase_add_test(tests, keeps_no_region_larger_than_its_limit);
	tcase_add_test(tests, registers_ahead_only_what_it_can_keep);
	tcase_add_test(tests, refuses_an_empty_or_wrapping_range);
	tcase_add_test(tests, unpins_freed_memory_when_idle);
	tcase_add_test(tests, flushes_everything_when_the_queue_overflows);
}
