/* Streams through a ring, by both ways of writing it, and the choice between a ring and a copy. */
#include "link/shm/ring.h"
#include "heap_util.h"
#include "unit.h"

#define LONGEST (300 * WEFT_KIB)
#define STREAMS 300

static uint8_t source[LONGEST + WEFT_CACHE_LINE], received[LONGEST];

/* A link that reads what it writes. */
static struct weft_shm_link loop_through(struct weft_shm_pool *pool)
{
	ck_assert_int_eq(weft_shm_pool_init(pool, false), 0);
	pool->lanes = 1;

	uint8_t *page = (uint8_t *)pool->header + weft_shm_pool_get(pool, WEFT_SHM_PAGE);
	struct weft_shm_lane *lane = (struct weft_shm_lane *)page;

	return (struct weft_shm_link){.in = weft_shm_reader_of(pool->header, lane),
				      .out = weft_shm_writer_of(pool, lane)};
}

static void pass_stream(struct weft_shm_link *link, const uint8_t *bytes, size_t size, bool bypass)
{
	size_t first = random_below(size), second = random_below(size - first);
	const struct iovec parts[] = {{(uint8_t *)bytes, first},
				      {(uint8_t *)bytes + first, second},
				      {(uint8_t *)bytes + first + second, size - first - second}};

	/* With a trial due, which writes in the ring while earlier chunks are still unread. */
	link->bypass = (struct weft_bypass){.chosen = bypass, .asked = true};
	ck_assert_uint_eq(weft_shm_write(link, parts, 3), size);
	ck_assert_uint_eq(weft_shm_read(link, &(struct iovec){received, LONGEST}, 1), size);
	ck_assert(!memcmp(received, bytes, size));
}

START_TEST(streams_arrive_whole_with_and_without_the_caches)
{
	struct weft_shm_pool pool;
	struct weft_shm_link link = loop_through(&pool);

	srand48(1);
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = random_below(256);
	for (int i = 0; i < STREAMS; i++)
		pass_stream(&link, source + random_below(WEFT_CACHE_LINE),
			    1 + random_below(LONGEST >> random_below(10)), random_below(3));
	ck_assert(!link.corrupt);
	weft_shm_pool_fini(&pool);
}
END_TEST

START_TEST(bypassing_writes_only_its_own_bytes)
{
	alignas(WEFT_CACHE_LINE) uint8_t target[6 * WEFT_CACHE_LINE], expected[sizeof(target)];

	for (size_t i = 0; i < sizeof(target); i++)
		source[i] = i | 1;
	for (size_t start = 1; start <= WEFT_CACHE_LINE; start++) {
		for (size_t size = 0; size <= 4 * WEFT_CACHE_LINE; size++) {
			memset(target, 0, sizeof(target));
			memset(expected, 0, sizeof(expected));
			memcpy(expected + start, source + 3, size);
			weft_bypass_gather(target + start, &(struct iovec){source, sizeof(target)},
					   1, 3, size);
			expect(!memcmp(target, expected, sizeof(target)));
		}
	}
}
END_TEST

/* How many of 1,000 messages take the ring, where a KiB takes these times by the two ways. */
static unsigned count_by_ring(struct weft_pace *pace, uint64_t ring_kib, uint64_t copy_kib)
{
	const size_t kib = 128, size = kib * WEFT_KIB;
	unsigned count = 0;

	for (int i = 0; i < 1000; i++) {
		bool ring = weft_pace_prefers_ring(pace, size);

		count += ring;
		if (!ring)
			weft_pace_note_copy(pace, size, pace->call + kib * copy_kib, true);
		else if (weft_pace_times_write(pace))
			weft_pace_note_write(pace, size, kib * ring_kib);
	}
	return count;
}

START_TEST(the_choice_follows_whichever_way_becomes_quicker)
{
	struct weft_pace pace = {.call = 1000};

	ck_assert_uint_lt(count_by_ring(&pace, 200, 80), 100);
	ck_assert_uint_gt(count_by_ring(&pace, 200, 800), 850);
	ck_assert_uint_lt(count_by_ring(&pace, 200, 80), 150);
	ck_assert_uint_gt(count_by_ring(&pace, 30, 80), 850);
}
END_TEST

START_TEST(one_interrupted_copy_changes_no_choice)
{
	struct weft_pace pace = {.call = 1000};

	count_by_ring(&pace, 100, 80);
	weft_pace_note_copy(&pace, 64 * WEFT_KIB, 1000000, true);
	ck_assert(!weft_pace_prefers_ring(&pace, 128 * WEFT_KIB));
}
END_TEST

void ring_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "ring");

	tcase_add_test(tests, streams_arrive_whole_with_and_without_the_caches);
	tcase_add_test(tests, bypassing_writes_only_its_own_bytes);
	tcase_add_test(tests, the_choice_follows_whichever_way_becomes_quicker);
	tcase_add_test(tests, one_interrupted_copy_changes_no_choice);
}
