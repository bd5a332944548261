/* The arithmetic of atomics, against results worked out by hand. */
#include "proto/arithmetic.h"
#include "unit.h"

#include <complex.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TYPE_COUNT (FI_UINT128 + 1)
#define WIDEST sizeof(long double complex)
#define LENGTH(array) (sizeof(array) / sizeof(*(array)))

enum kind {
	SIGNED = 1,
	UNSIGNED = 2,
	REAL = 4,
	COMPLEX = 8,
	INTEGER = SIGNED | UNSIGNED,
	ORDERED = INTEGER | REAL,
	FLOATING = REAL | COMPLEX,
	ANY = ORDERED | COMPLEX,
};

/* Holds every value of the examples. A negative one wraps on its way to an unsigned type. */
typedef double complex number;

#define ACCESSORS(name, type, via) \
	static void store_##name(uint8_t *bytes, number value) \
	{ \
		type element = (type)(via)value; \
\
		memcpy(bytes, &element, sizeof(element)); \
	} \
	static bool holds_##name(const uint8_t *bytes, number value) \
	{ \
		type element; \
\
		memcpy(&element, bytes, sizeof(element)); \
		return element == (type)(via)value; \
	}
#define ROW(name, type, kind) \
	{ \
		sizeof(type), kind, store_##name, holds_##name \
	}

ACCESSORS(8, uint8_t, int64_t)
ACCESSORS(16, uint16_t, int64_t)
ACCESSORS(32, uint32_t, int64_t)
ACCESSORS(64, uint64_t, int64_t)
ACCESSORS(128, __uint128_t, int64_t)
ACCESSORS(f, float, double)
ACCESSORS(d, double, double)
ACCESSORS(ld, long double, double)
ACCESSORS(fc, float complex, number)
ACCESSORS(dc, double complex, number)
ACCESSORS(ldc, long double complex, number)

static const struct type {
	size_t size;
	enum kind kind;
	void (*store)(uint8_t *bytes, number value);
	bool (*holds)(const uint8_t *bytes, number value);
} types[TYPE_COUNT] = {
	[FI_INT8] = ROW(8, int8_t, SIGNED),
	[FI_UINT8] = ROW(8, uint8_t, UNSIGNED),
	[FI_INT16] = ROW(16, int16_t, SIGNED),
	[FI_UINT16] = ROW(16, uint16_t, UNSIGNED),
	[FI_INT32] = ROW(32, int32_t, SIGNED),
	[FI_UINT32] = ROW(32, uint32_t, UNSIGNED),
	[FI_INT64] = ROW(64, int64_t, SIGNED),
	[FI_UINT64] = ROW(64, uint64_t, UNSIGNED),
	[FI_INT128] = ROW(128, __int128_t, SIGNED),
	[FI_UINT128] = ROW(128, __uint128_t, UNSIGNED),
	[FI_FLOAT] = ROW(f, float, REAL),
	[FI_DOUBLE] = ROW(d, double, REAL),
	[FI_LONG_DOUBLE] = ROW(ld, long double, REAL),
	[FI_FLOAT_COMPLEX] = ROW(fc, float complex, COMPLEX),
	[FI_DOUBLE_COMPLEX] = ROW(dc, double complex, COMPLEX),
	[FI_LONG_DOUBLE_COMPLEX] = ROW(ldc, long double complex, COMPLEX),
};

/* A pair of type and operation is valid exactly if it has an example. */
static const struct example {
	enum fi_op op;
	enum kind kinds;
	number target, operand, compare, expected;
} examples[] = {
	{FI_MIN, ORDERED, 5, 3, 0, 3},
	{FI_MIN, ORDERED, 3, 5, 0, 3},
	{FI_MIN, SIGNED | REAL, 3, -1, 0, -1},
	{FI_MIN, UNSIGNED, 3, -1, 0, 3},
	{FI_MIN, REAL, 3, NAN, 0, 3},
	{FI_MAX, ORDERED, 5, 3, 0, 5},
	{FI_MAX, ORDERED, 3, 5, 0, 5},
	{FI_MAX, SIGNED | REAL, 3, -1, 0, 3},
	{FI_MAX, UNSIGNED, 3, -1, 0, -1},
	{FI_SUM, ANY, 5, 3, 0, 8},
	{FI_SUM, ANY, -1, 3, 0, 2},
	{FI_SUM, FLOATING, 0.5, 0.25, 0, 0.75},
	{FI_SUM, COMPLEX, 1 + 2 * I, 3 - 5 * I, 0, 4 - 3 * I},
	{FI_PROD, ANY, 5, -3, 0, -15},
	{FI_PROD, ANY, -1, -1, 0, 1},
	{FI_PROD, FLOATING, 0.5, 3, 0, 1.5},
	{FI_PROD, COMPLEX, 1 + 2 * I, 3 + 4 * I, 0, -5 + 10 * I},
	{FI_LOR, ANY, 0, 0, 0, 0},
	{FI_LOR, ANY, 4, 0, 0, 1},
	{FI_LOR, ANY, 0, 2, 0, 1},
	{FI_LOR, ANY, 4, 2, 0, 1},
	{FI_LOR, COMPLEX, 0, I, 0, 1},
	{FI_LAND, ANY, 0, 0, 0, 0},
	{FI_LAND, ANY, 4, 0, 0, 0},
	{FI_LAND, ANY, 0, 2, 0, 0},
	{FI_LAND, ANY, 4, 2, 0, 1},
	{FI_LAND, FLOATING, 0.5, 0.25, 0, 1},
	{FI_LXOR, ANY, 0, 0, 0, 0},
	{FI_LXOR, ANY, 4, 0, 0, 1},
	{FI_LXOR, ANY, 0, 2, 0, 1},
	{FI_LXOR, ANY, 4, 2, 0, 0},
	{FI_BOR, INTEGER, 12, 10, 0, 14},
	{FI_BOR, INTEGER, 1, -4, 0, -3},
	{FI_BAND, INTEGER, 12, 10, 0, 8},
	{FI_BAND, INTEGER, -1, 10, 0, 10},
	{FI_BXOR, INTEGER, 12, 10, 0, 6},
	{FI_BXOR, INTEGER, 12, -1, 0, -13},
	{FI_ATOMIC_READ, ANY, -5 + I, 3, 0, -5 + I},
	{FI_ATOMIC_WRITE, ANY, 5, -3 + I, 0, -3 + I},
	{FI_CSWAP, ANY, 5, 9, 4, 5},
	{FI_CSWAP, ANY, 5, 9, 5, 9},
	{FI_CSWAP, ANY, 5, 9, 6, 5},
	{FI_CSWAP, FLOATING, 0.0, 9, -0.0, 9},
	{FI_CSWAP, COMPLEX, 5 + I, 9, 5 - I, 5 + I},
	{FI_CSWAP_NE, ANY, 5, 9, 4, 9},
	{FI_CSWAP_NE, ANY, 5, 9, 5, 5},
	{FI_CSWAP_NE, ANY, 5, 9, 6, 9},
	{FI_CSWAP_NE, COMPLEX, 5 + I, 9, 5 - I, 9},
	{FI_CSWAP_LE, ORDERED, 5, 9, 4, 9},
	{FI_CSWAP_LE, ORDERED, 5, 9, 5, 9},
	{FI_CSWAP_LE, ORDERED, 5, 9, 6, 5},
	{FI_CSWAP_LE, REAL, 5, 9, NAN, 5},
	{FI_CSWAP_LT, ORDERED, 5, 9, 4, 9},
	{FI_CSWAP_LT, ORDERED, 5, 9, 5, 5},
	{FI_CSWAP_LT, ORDERED, 5, 9, 6, 5},
	{FI_CSWAP_LT, SIGNED | REAL, 5, 9, -1, 9},
	{FI_CSWAP_LT, UNSIGNED, 5, 9, -1, 5},
	{FI_CSWAP_GE, ORDERED, 5, 9, 4, 5},
	{FI_CSWAP_GE, ORDERED, 5, 9, 5, 9},
	{FI_CSWAP_GE, ORDERED, 5, 9, 6, 9},
	{FI_CSWAP_GT, ORDERED, 5, 9, 4, 5},
	{FI_CSWAP_GT, ORDERED, 5, 9, 5, 5},
	{FI_CSWAP_GT, ORDERED, 5, 9, 6, 9},
	{FI_MSWAP, INTEGER, 0x3c, 0x5a, 0x0f, 0x3a},
	{FI_MSWAP, INTEGER, 0x3c, -1, -16, -4},
};

enum result_place {
	IN_OPERAND,
	IN_COMPARE,
	APART,
	NOWHERE,
};

/* Runs an example on three elements that start `skew` bytes off alignment. */
static bool example_holds(enum fi_datatype datatype, const struct example *example, size_t skew,
			  enum result_place place)
{
	const struct type *type = &types[datatype];
	const size_t count = 3, bytes = count * type->size;
	_Alignas(WIDEST) uint8_t memory[4][4 * WIDEST];
	uint8_t *target = memory[0] + skew, *operand = memory[1] + 1, *compare = memory[2] + 3;
	uint8_t *result = (uint8_t *[]){operand, compare, memory[3] + 5, NULL}[place];

	memset(memory, 0xee, sizeof(memory));
	for (size_t at = 0; at < bytes; at += type->size) {
		type->store(target + at, example->target);
		type->store(operand + at, example->operand);
		type->store(compare + at, example->compare);
	}
	weft_atomic_apply(datatype, example->op, target,
			  example->op == FI_ATOMIC_READ ? NULL : operand,
			  example->op < FI_CSWAP ? NULL : compare, result, count);
	for (size_t at = 0; at < bytes; at += type->size)
		if (!type->holds(target + at, example->expected) ||
		    (result && !type->holds(result + at, example->target)))
			return false;
	return target[bytes] == 0xee && (!result || result[bytes] == 0xee);
}

START_TEST(gives_the_results_of_the_examples)
{
	for (size_t i = 0; i < LENGTH(examples); i++)
		for (size_t skew = 0; skew < 2 && examples[i].kinds & types[_i].kind; skew++)
			for (enum result_place place = IN_OPERAND; place <= NOWHERE; place++)
				ck_assert_msg(example_holds(_i, &examples[i], skew, place),
					      "example %zu, skew %zu, result %d", i, skew, place);
}
END_TEST

static bool has_example(int datatype, int op)
{
	for (size_t i = 0; i < LENGTH(examples) && datatype >= 0 && datatype < TYPE_COUNT; i++)
		if ((int)examples[i].op == op && examples[i].kinds & types[datatype].kind)
			return true;
	return false;
}

static void check_validity(int datatype, int op)
{
	bool known = has_example(datatype, op), compares = op >= FI_CSWAP;

	ck_assert_int_eq(weft_atomic_valid(WEFT_ATOMIC_PLAIN, datatype, op),
			 known && !compares && op != FI_ATOMIC_READ);
	ck_assert_int_eq(weft_atomic_valid(WEFT_ATOMIC_FETCH, datatype, op), known && !compares);
	ck_assert_int_eq(weft_atomic_valid(WEFT_ATOMIC_COMPARE, datatype, op), known && compares);
	ck_assert(!weft_atomic_valid(WEFT_ATOMIC_COMPARE + 1, datatype, op));
	ck_assert(!weft_atomic_valid(-1, datatype, op));
}

START_TEST(accepts_just_the_pairs_with_examples)
{
	for (int datatype = -1; datatype <= TYPE_COUNT; datatype++) {
		for (int op = -1; op < 40; op++)
			check_validity(datatype, op);
		check_validity(datatype, INT_MAX);
	}
	check_validity(INT_MIN, FI_SUM);
	check_validity(FI_VOID, FI_NOOP);
}
END_TEST

START_TEST(knows_sizes_and_what_the_cpu_can_change)
{
	_Alignas(WIDEST) uint8_t memory[WIDEST] = {0};

	for (int datatype = 0; datatype < TYPE_COUNT; datatype++) {
		size_t size = types[datatype].size;

		ck_assert_uint_eq(weft_atomic_size(datatype), size);
		for (size_t skew = 0; skew <= 8; skew++)
			ck_assert_int_eq(weft_atomic_is_native(datatype, memory + skew),
					 size <= 8 && skew % size == 0);
	}
	ck_assert_uint_eq(weft_atomic_size(TYPE_COUNT), 0);
	ck_assert_uint_eq(weft_atomic_size(-1), 0);
	ck_assert(!weft_atomic_is_native(TYPE_COUNT, memory));
}
END_TEST

#define APPLY_ONE(datatype, op, target, operand) \
	weft_atomic_apply(datatype, op, (uint8_t *)(target), (const uint8_t *)(operand), NULL, \
			  NULL, 1)

START_TEST(signed_overflow_wraps)
{
	const __int128_t largest = (__int128_t)(~(__uint128_t)0 >> 1);
	int32_t narrow = INT32_MAX;
	int64_t word = INT64_MIN;
	__int128_t wide = largest;

	APPLY_ONE(FI_INT32, FI_PROD, &narrow, &(int32_t){2});
	ck_assert_int_eq(narrow, -2);
	APPLY_ONE(FI_INT64, FI_SUM, &word, &(int64_t){-1});
	ck_assert_int_eq(word, INT64_MAX);
	APPLY_ONE(FI_INT128, FI_SUM, &wide, &(__int128_t){1});
	ck_assert(wide == -largest - 1);
	APPLY_ONE(FI_INT128, FI_PROD, &wide, &(__int128_t){2});
	ck_assert(wide == 0);
}
END_TEST

START_TEST(each_element_has_its_own_operands)
{
	int16_t target[] = {1, 2, 3}, operand[] = {7, 8, 9}, compare[] = {1, 0, 3}, result[3];

	weft_atomic_apply(FI_INT16, FI_CSWAP, (uint8_t *)target, (uint8_t *)operand,
			  (uint8_t *)compare, (uint8_t *)result, 3);
	ck_assert_mem_eq(target, ((int16_t[]){7, 2, 9}), sizeof(target));
	ck_assert_mem_eq(result, ((int16_t[]){1, 2, 3}), sizeof(result));
}
END_TEST

START_TEST(reads_memory_that_is_read_only)
{
	uint8_t *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(page, MAP_FAILED);
	for (int datatype = 0; datatype < TYPE_COUNT; datatype++) {
		uint8_t result[WIDEST] = {1};

		weft_atomic_apply(datatype, FI_ATOMIC_READ, page, NULL, NULL, result, 1);
		ck_assert(types[datatype].holds(result, 0));
	}
	munmap(page, 4096);
}
END_TEST

#define ADDERS 3
#define ADDITIONS 50000

struct contest {
	enum fi_datatype datatype;
	uint8_t *target;
	pthread_barrier_t start;
};

static void add_ones(enum fi_datatype datatype, uint8_t *target, int additions)
{
	uint8_t one[WIDEST];

	types[datatype].store(one, 1);
	for (int i = 0; i < additions; i++)
		APPLY_ONE(datatype, FI_SUM, target, one);
}

static void *contend(void *argument)
{
	struct contest *contest = argument;

	pthread_barrier_wait(&contest->start);
	add_ones(contest->datatype, contest->target, ADDITIONS);
	return NULL;
}

START_TEST(threads_lose_no_addition)
{
	_Alignas(64) uint8_t memory[128] = {0};
	/* Odd rounds straddle a cache line. */
	struct contest contest = {.datatype = _i / 2, .target = memory + _i % 2 * 63};
	pthread_t threads[ADDERS];

	pthread_barrier_init(&contest.start, NULL, ADDERS);
	for (int i = 0; i < ADDERS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, contend, &contest), 0);
	for (int i = 0; i < ADDERS; i++)
		pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&contest.start);
	ck_assert(types[contest.datatype].holds(contest.target, ADDERS * ADDITIONS));
}
END_TEST

START_TEST(is_exact_beside_the_c11_atomics_of_another_process)
{
	const int additions = 10 * ADDITIONS;
	struct {
		_Atomic uint64_t integer;
		_Atomic double real;
	} *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(shared, MAP_FAILED);

	pid_t child = fork();
	ck_assert_int_ge(child, 0);
	if (!child) {
		add_ones(FI_UINT64, (uint8_t *)&shared->integer, additions);
		add_ones(FI_DOUBLE, (uint8_t *)&shared->real, additions);
		_exit(0);
	}
	for (int i = 0; i < additions; i++)
		shared->integer++;
	for (int i = 0; i < additions; i++)
		for (double old = 0; !atomic_compare_exchange_weak(&shared->real, &old, old + 1);)
			;
	ck_assert_int_eq(waitpid(child, NULL, 0), child);
	ck_assert_uint_eq(shared->integer, 2 * additions);
	ck_assert_double_eq(shared->real, 2 * additions);
	munmap(shared, 4096);
}
END_TEST

void arithmetic_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "arithmetic");

	tcase_add_loop_test(tests, gives_the_results_of_the_examples, 0, TYPE_COUNT);
	tcase_add_test(tests, accepts_just_the_pairs_with_examples);
	tcase_add_test(tests, knows_sizes_and_what_the_cpu_can_change);
	tcase_add_test(tests, signed_overflow_wraps);
	tcase_add_test(tests, each_element_has_its_own_operands);
	tcase_add_test(tests, reads_memory_that_is_read_only);
	tcase_add_loop_test(tests, threads_lose_no_addition, 0, 2 * TYPE_COUNT);
	tcase_add_test(tests, is_exact_beside_the_c11_atomics_of_another_process);
}
