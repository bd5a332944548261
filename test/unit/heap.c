/* The allocator's rules, one example at a time. */
#include "base/compiler.h"
#include "heap_util.h"

#include <rdma/fi_errno.h>
#include <sys/wait.h>
#include <unistd.h>

#define BASE (2 * WEFT_MIB)
#define GIB (UINT64_C(1) << 30)

static uint64_t alloc(struct weft_heap *heap, uint64_t size, uint64_t align)
{
	uint64_t address;

	expect(!weft_heap_alloc(heap, size, align, &address));
	return address;
}

static void assert_totals(const struct weft_heap *heap, uint64_t used, uint64_t free_bytes,
			  uint64_t largest_free)
{
	struct weft_heap_totals totals = weft_heap_totals(heap);

	ck_assert_uint_eq(totals.used, used);
	ck_assert_uint_eq(totals.free, free_bytes);
	ck_assert_uint_eq(totals.largest_free, largest_free);
}

START_TEST(refuses_an_empty_or_wrapping_range)
{
	struct weft_heap *heap = NULL;

	ck_assert_int_eq(weft_heap_open(BASE, 0, &heap), -FI_EINVAL);
	ck_assert_int_eq(weft_heap_open(BASE, 15, &heap), -FI_EINVAL);
	ck_assert_int_eq(weft_heap_open(BASE + 1, 30, &heap), -FI_EINVAL);
	ck_assert_int_eq(weft_heap_open(UINT64_MAX - 15, 17, &heap), -FI_EINVAL);
	ck_assert_ptr_null(heap);
}
END_TEST

START_TEST(spans_all_of_64_bits)
{
	const uint64_t all = UINT64_MAX - 15, half = UINT64_C(1) << 63;
	struct weft_heap *heap = open_heap(0, UINT64_MAX);
	uint64_t address;

	ck_assert_uint_eq(alloc(heap, all, 0), 0);
	ck_assert_int_eq(weft_heap_resize(heap, 0, 1), 0);
	ck_assert_int_eq(weft_heap_alloc(heap, half + 32, half, &address), -FI_ENOMEM);
	ck_assert_int_eq(weft_heap_alloc(heap, all, 0, &address), -FI_ENOMEM);
	ck_assert_uint_eq(alloc(heap, 5 * GIB + 1, 0), 16);
	ck_assert_uint_eq(alloc(heap, 1, 0), 5 * GIB + 32);
	ck_assert_uint_eq(alloc(heap, 1, half), half);
	assert_totals(heap, 5 * GIB + 64, all - 5 * GIB - 64, half - 32);
	weft_heap_close(heap);
}
END_TEST

START_TEST(misuse_changes_nothing)
{
	struct weft_heap *heap = open_heap(BASE, 4096);
	uint64_t released = alloc(heap, 64, 0), kept = alloc(heap, 64, 0), output = 7;
	const uint64_t strangers[] = {released,	 kept + 1,    kept + 16, kept + 64,
				      BASE - 16, BASE + 4096, 0,	 UINT64_MAX};

	ck_assert_int_eq(weft_heap_release(heap, released), 0);
	for (size_t i = 0; i < sizeof(strangers) / sizeof(*strangers); i++) {
		ck_assert_int_eq(weft_heap_release(heap, strangers[i]), -FI_EINVAL);
		ck_assert_int_eq(weft_heap_resize(heap, strangers[i], 16), -FI_EINVAL);
		ck_assert_int_eq(weft_heap_allocated_size(heap, strangers[i], &output), -FI_EINVAL);
	}
	ck_assert_int_eq(weft_heap_alloc(heap, 0, 0, &output), -FI_EINVAL);
	ck_assert_int_eq(weft_heap_alloc(heap, 16, 3, &output), -FI_EINVAL);
	ck_assert_int_eq(weft_heap_alloc(heap, 16, 48, &output), -FI_EINVAL);
	ck_assert_int_eq(weft_heap_alloc(heap, 16, UINT64_C(1) << 63, &output), -FI_ENOMEM);
	ck_assert_int_eq(weft_heap_alloc(heap, UINT64_MAX, 0, &output), -FI_ENOMEM);
	ck_assert_int_eq(weft_heap_resize(heap, kept, 0), -FI_EINVAL);
	ck_assert_int_eq(weft_heap_resize(heap, kept, UINT64_MAX), -FI_ENOMEM);
	ck_assert_uint_eq(output, 7);

	assert_totals(heap, 64, 4032, 3968);
	ck_assert_uint_eq(alloc(heap, 64, 0), released);
	ck_assert_uint_eq(alloc(heap, 3968, 0), kept + 64);
	ck_assert_int_eq(weft_heap_release(heap, kept), 0);
	assert_totals(heap, 4032, 64, 64);
	weft_heap_close(heap);
}
END_TEST

/* Frees blocks of these sizes in order, each between two taken ones. Nothing else is free. */
static void make_holes(struct weft_heap *heap, const uint64_t *sizes, uint64_t *holes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		holes[i] = alloc(heap, sizes[i], 0);
		alloc(heap, 16, 0);
	}
	alloc(heap, weft_heap_totals(heap).free, 0);
	for (size_t i = 0; i < count; i++)
		ck_assert_int_eq(weft_heap_release(heap, holes[i]), 0);
}

START_TEST(takes_the_closest_fit)
{
	struct weft_heap *heap = open_heap(BASE, WEFT_MIB);
	const uint64_t sizes[] = {9000, 128, 5000, 96, 70000};
	uint64_t holes[5];

	make_holes(heap, sizes, holes, 5);
	ck_assert_uint_eq(alloc(heap, 4000, 0), holes[2]);
	ck_assert_uint_eq(alloc(heap, 97, 0), holes[1]);
	ck_assert_uint_eq(alloc(heap, 80, 0), holes[3]);
	ck_assert_uint_eq(alloc(heap, 9000, 0), holes[0]);
	weft_heap_close(heap);
}
END_TEST

START_TEST(finds_the_only_fit_among_many_of_its_class)
{
	enum {
		HOLES = 50
	};
	struct weft_heap *heap = open_heap(BASE, 8 * WEFT_MIB);
	uint64_t sizes[HOLES], holes[HOLES];

	for (int i = 0; i < HOLES; i++)
		sizes[i] = 65536 + (i == HOLES / 2 ? 16 : 0);
	make_holes(heap, sizes, holes, HOLES);
	ck_assert_uint_eq(weft_heap_totals(heap).largest_free, 65552);
	ck_assert_uint_eq(alloc(heap, 65552, 0), holes[HOLES / 2]);
	/* The holes drift by 16 bytes each, so just the first is aligned. */
	ck_assert_uint_eq(alloc(heap, 65536, 4096), holes[0]);
	weft_heap_close(heap);
}
END_TEST

START_TEST(keeps_every_block_while_its_records_grow)
{
	const uint64_t count = 100000, size = 48;
	struct weft_heap *heap = open_heap(BASE, count * size);

	for (uint64_t i = 0; i < count; i++)
		expect(alloc(heap, size, 0) == BASE + i * size);
	assert_totals(heap, count * size, 0, 0);
	for (uint64_t i = 0; i < count; i++)
		expect(!weft_heap_release(heap, BASE + i * 7 % count * size));
	assert_totals(heap, 0, count * size, count * size);
	weft_heap_close(heap);
}
END_TEST

/* For some count of blocks, the released one's record is the last spare when the records grow. */
START_TEST(a_released_block_stays_released_while_records_grow)
{
	for (int count = 1; count < 300; count++) {
		struct weft_heap *heap = open_heap(BASE, WEFT_MIB);
		uint64_t lower = alloc(heap, 16, 0), upper = alloc(heap, 16, 0);

		for (int i = 0; i < count; i++)
			alloc(heap, 16, 0);
		expect(!weft_heap_release(heap, lower));
		alloc(heap, 64, 65536);
		expect(!weft_heap_release(heap, upper));
		expect(alloc(heap, 32, 0) == lower);
		expect(weft_heap_release(heap, upper) == -FI_EINVAL);
		weft_heap_close(heap);
	}
}
END_TEST

/* A digest of the offsets and errors that a fixed sequence of calls gives. */
static uint64_t digest_of_calls(uint64_t base)
{
	struct weft_heap *heap = open_heap(base, 4 * WEFT_MIB);
	uint64_t blocks[1000] = {0}, digest = 0;

	srand48(1);
	for (int call = 0; call < 50000; call++) {
		uint64_t *block = &blocks[random_below(1000)], size = random_magnitude(0, 17);
		int error;

		if (!*block) {
			error = weft_heap_alloc(heap, size, BASE >> random_below(40), block);
		} else if (random_below(2)) {
			error = weft_heap_resize(heap, *block, size);
		} else {
			error = weft_heap_release(heap, *block);
			*block = 0;
		}
		digest = digest * 1000003 + (*block ? *block - base : 1) - error;
	}
	weft_heap_close(heap);
	return digest;
}

START_TEST(equal_calls_give_equal_offsets_in_two_processes)
{
	int channel[2];
	uint64_t digest;

	ck_assert_int_eq(pipe(channel), 0);

	pid_t child = fork();
	ck_assert_int_ge(child, 0);
	if (!child) {
		digest = digest_of_calls(12345677 * BASE);
		_exit(write(channel[1], &digest, sizeof(digest)) != sizeof(digest));
	}
	close(channel[1]);
	ck_assert_int_eq(read(channel[0], &digest, sizeof(digest)), sizeof(digest));
	ck_assert_int_eq(waitpid(child, NULL, 0), child);
	ck_assert_uint_eq(digest_of_calls(GIB), digest);
	close(channel[0]);
}
END_TEST

void heap_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "heap");

	tcase_add_test(tests, refuses_an_empty_or_wrapping_range);
	tcase_add_test(tests, spans_all_of_64_bits);
	tcase_add_test(tests, misuse_changes_nothing);
	tcase_add_test(tests, takes_the_closest_fit);
	tcase_add_test(tests, finds_the_only_fit_among_many_of_its_class);
	tcase_add_test(tests, keeps_every_block_while_its_records_grow);
	tcase_add_test(tests, a_released_block_stays_released_while_records_grow);
	tcase_add_test(tests, equal_calls_give_equal_offsets_in_two_processes);
}
