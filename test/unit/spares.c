/* Buffers kept for reuse. */
#include "base/spares.h"
#include "heap_util.h"
#include "unit.h"

#include <malloc.h>

#define SLOTS 200

START_TEST(a_buffer_is_reused_for_a_like_size_only)
{
	struct weft_spares spares = {0};
	uint8_t *first = weft_spares_get(&spares, 20000);

	weft_spares_put(&spares, first, 20000);

	uint8_t *larger = weft_spares_get(&spares, 22000);
	ck_assert_ptr_ne(larger, first);
	ck_assert_ptr_eq(weft_spares_get(&spares, 20100), first);
	ck_assert_uint_eq(spares.bytes, 0);
	weft_spares_put(&spares, first, 20100);
	weft_spares_put(&spares, larger, 22000);
	weft_spares_clear(&spares);
	ck_assert_uint_eq(spares.bytes, 0);
}
END_TEST

START_TEST(buffers_are_large_enough_and_few_are_kept)
{
	struct weft_spares spares = {0};
	uint8_t *buffers[SLOTS];
	size_t sizes[SLOTS];

	srand48(1);
	for (int round = 0; round < 50; round++) {
		for (size_t i = 0; i < SLOTS; i++) {
			sizes[i] = i % 4 ? random_magnitude(round % 2 ? 8 : 17, 20)
					 : ((size_t)1 << random_below(21)) + random_below(2);
			buffers[i] = weft_spares_get(&spares, sizes[i]);
			expect(malloc_usable_size(buffers[i]) >= sizes[i]);
		}
		for (size_t i = 0; i < SLOTS; i++)
			weft_spares_put(&spares, buffers[i], sizes[i]);
		ck_assert_uint_gt(spares.bytes, 0);
		ck_assert_uint_le(spares.bytes, WEFT_SPARES_LIMIT);
	}
	weft_spares_clear(&spares);
}
END_TEST

void spares_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "spares");

	tcase_add_test(tests, a_buffer_is_reused_for_a_like_size_only);
	tcase_add_test(tests, buffers_are_large_enough_and_few_are_kept);
}
