/* The address table, against a plain array. */
#include "proto/directory.h"

#include "control.h"

#include <malloc.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>

#define MODEL_SIZE 300
#define DISTINCT 200

/* Neighbours share a socket and differ in the token. */
static struct weft_address nth_address(uint32_t n)
{
	struct weft_address address = {.socket.v6 = {0}, .token = {n % 2}};

	address.socket.v4.sin_family = AF_INET;
	address.socket.v4.sin_addr.s_addr = htonl(n / 2);
	return address;
}

static fi_addr_t find_nth(struct weft_directory *directory, uint32_t n)
{
	struct weft_address address = nth_address(n);
	struct weft_identity identity = weft_address_identity(&address);

	return weft_directory_find(directory, &identity);
}

static fi_addr_t insert_nth(struct weft_directory *directory, uint32_t n)
{
	struct weft_address address = nth_address(n);
	fi_addr_t index;

	return weft_directory_insert(directory, &address, &index) ? FI_ADDR_NOTAVAIL : index;
}

static size_t first_holding(const uint32_t *model, uint32_t n)
{
	size_t index = 0;

	while (index < MODEL_SIZE && model[index] != n)
		index++;
	return index;
}

START_TEST(agrees_with_an_array)
{
	struct weft_directory *directory = weft_directory_open(NULL);
	uint32_t model[MODEL_SIZE] = {0};
	unsigned seed = 1;

	for (int step = 0; step < 10000; step++) {
		uint32_t n = 1 + rand_r(&seed) % DISTINCT;
		size_t index = rand_r(&seed) % MODEL_SIZE, lowest_free = first_holding(model, 0);
		fi_addr_t found = find_nth(directory, n);

		ck_assert(found == FI_ADDR_NOTAVAIL ? first_holding(model, n) == MODEL_SIZE
						    : model[found] == n);
		if (rand_r(&seed) % 5 < 2 && lowest_free < MODEL_SIZE) {
			ck_assert_uint_eq(insert_nth(directory, n), lowest_free);
			model[lowest_free] = n;
		} else {
			ck_assert_int_eq(weft_directory_remove(directory, index),
					 model[index] ? 0 : -FI_EINVAL);
			ck_assert_ptr_null(weft_directory_at(directory, index));
			model[index] = 0;
		}
	}
	ck_assert_ptr_null(weft_directory_at(directory, FI_ADDR_NOTAVAIL));
	weft_directory_close(directory);
}
END_TEST

static size_t allocated(void)
{
	struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
}

/* Just past a doubling, where the most is spare. */
START_TEST(a_million_addresses_take_under_128_bytes_each)
{
	const uint32_t count = (1 << 20) + 1;
	size_t before = allocated(), misplaced = 0;
	struct weft_directory *directory = weft_directory_open(NULL);

	for (uint32_t n = 0; n < count; n++)
		misplaced += insert_nth(directory, n) != n;
	for (uint32_t n = 0; n < count; n += 997)
		misplaced += find_nth(directory, n) != n;
	ck_assert_uint_eq(misplaced, 0);
	ck_assert_uint_lt(allocated() - before, (size_t)128 * count);

	struct weft_address last = nth_address(count - 1);
	ck_assert_mem_eq(weft_directory_at(directory, count - 1), &last, sizeof(last));
	weft_directory_close(directory);
}
END_TEST

void directory_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "directory");

	tcase_add_test(tests, agrees_with_an_array);
	tcase_add_test(tests, a_million_addresses_take_under_128_bytes_each);
}
