/* Atomics: every type, operation and call, against a model. */
#include "harness/harness.h"

#include <complex.h>

#define ELEMENTS 12

/* The model's values are so small that every type holds them, and their products, exactly. */
typedef long double complex number;

enum family {
	UNSIGNED,
	SIGNED,
	REAL,
	COMPLEX
};

#define TYPES(X) \
	X(FI_INT8, int8_t, SIGNED) \
	X(FI_UINT8, uint8_t, UNSIGNED) \
	X(FI_INT16, int16_t, SIGNED) \
	X(FI_UINT16, uint16_t, UNSIGNED) \
	X(FI_INT32, int32_t, SIGNED) \
	X(FI_UINT32, uint32_t, UNSIGNED) \
	X(FI_INT64, int64_t, SIGNED) \
	X(FI_UINT64, uint64_t, UNSIGNED) \
	X(FI_INT128, __int128_t, SIGNED) \
	X(FI_UINT128, __uint128_t, UNSIGNED) \
	X(FI_FLOAT, float, REAL) \
	X(FI_DOUBLE, double, REAL) \
	X(FI_LONG_DOUBLE, long double, REAL) \
	X(FI_FLOAT_COMPLEX, float complex, COMPLEX) \
	X(FI_DOUBLE_COMPLEX, double complex, COMPLEX) \
	X(FI_LONG_DOUBLE_COMPLEX, long double complex, COMPLEX)

union array {
#define MEMBER(datatype, type, family) type of_##datatype[ELEMENTS];
	TYPES(MEMBER)
};

#define ACCESSORS(datatype, type, family) \
	static number load_##datatype(const union array *array, size_t i) \
	{ \
		return array->of_##datatype[i]; \
	} \
	static void store_##datatype(union array *array, size_t i, number value) \
	{ \
		array->of_##datatype[i] = (type)value; \
	}
TYPES(ACCESSORS)

static const struct type {
	enum fi_datatype datatype;
	enum family family;
	size_t size;
	number (*load)(const union array *array, size_t i);
	void (*store)(union array *array, size_t i, number value);
} types[] = {
#define ROW(datatype, type, family) \
	{datatype, family, sizeof(type), load_##datatype, store_##datatype},
	TYPES(ROW)};

enum form {
	PLAIN,
	FETCH,
	COMPARE
};

static bool is_valid(enum family family, enum fi_op op, enum form form)
{
	bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP;
	bool ordering = op == FI_MIN || op == FI_MAX || (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT);

	if ((op >= FI_CSWAP) != (form == COMPARE) || (op == FI_ATOMIC_READ && form == PLAIN))
		return false;
	return !(bitwise && family >= REAL) && !(ordering && family == COMPLEX);
}

static number model(enum fi_op op, number old, number operand, number compare)
{
	int64_t a = (int64_t)creall(old);
	int64_t b = (int64_t)creall(operand);
	int64_t c = (int64_t)creall(compare);
	const number results[] = {[FI_MIN] = b < a ? b : a,
				  [FI_MAX] = b > a ? b : a,
				  [FI_SUM] = old + operand,
				  [FI_PROD] = old * operand,
				  [FI_LOR] = old != 0 || operand != 0,
				  [FI_LAND] = old != 0 && operand != 0,
				  [FI_BOR] = a | b,
				  [FI_BAND] = a & b,
				  [FI_LXOR] = (old != 0) != (operand != 0),
				  [FI_BXOR] = a ^ b,
				  [FI_ATOMIC_READ] = old,
				  [FI_ATOMIC_WRITE] = operand,
				  [FI_CSWAP] = compare == old ? operand : old,
				  [FI_CSWAP_NE] = compare != old ? operand : old,
				  [FI_CSWAP_LE] = c <= a ? b : a,
				  [FI_CSWAP_LT] = c < a ? b : a,
				  [FI_CSWAP_GE] = c >= a ? b : a,
				  [FI_CSWAP_GT] = c > a ? b : a,
				  [FI_MSWAP] = (b & c) | (a & ~c)};

	return results[op];
}

static void draw(const struct type *type, union array *array, uint64_t *state)
{
	for (size_t i = 0; i < ELEMENTS; i++) {
		number value = (int)random_below(state, 6) - (type->family == UNSIGNED ? 0 : 2);

		if (type->family == COMPLEX)
			value += I * (int)random_below(state, 2);
		type->store(array, i, value);
	}
}

/* Sets the target's elements, applies the atomic, and reads them back. */
static void check_against_model(struct rank *self, const struct type *type, struct atomic atomic,
				enum form form, uint64_t *state)
{
	union array before = {0}, operand = {0}, compare = {0}, result = {0}, after = {0};
	struct atomic whole =
		ATOMIC(.datatype = FI_UINT8, .element_size = 1, .count = sizeof(before),
		       .window = atomic.window, .op = FI_ATOMIC_WRITE, .operand = &before);

	draw(type, &before, state);
	draw(type, &operand, state);
	draw(type, &compare, state);
	atomic.operand = atomic.op == FI_ATOMIC_READ ? NULL : &operand;
	atomic.result = form == PLAIN ? NULL : &result;
	atomic.compare = form == COMPARE ? &compare : NULL;
	post_atomic(self, whole);
	post_atomic(self, atomic);
	whole.op = FI_ATOMIC_READ;
	whole.result = &after;
	post_atomic(self, whole);
	finish_all(self);
	free_ops(self);
	for (size_t i = 0; i < ELEMENTS; i++) {
		number old = type->load(&before, i);
		bool hit = i < atomic.count;
		number wanted = hit ? model(atomic.op, old, type->load(&operand, i),
					    type->load(&compare, i))
				    : old;

		expect_that(type->load(&after, i) == wanted &&
				    type->load(&result, i) == (hit && form != PLAIN ? old : 0),
			    "element %zu is wrong: type %d, op %d, form %d, call %d", i,
			    type->datatype, atomic.op, form, atomic.call);
	}
}

static int ask_validity(struct rank *self, const struct atomic *atomic, enum form form,
			size_t *most)
{
	if (form == PLAIN)
		return fi_atomicvalid(self->ep, atomic->datatype, atomic->op, most);
	return (form == FETCH ? fi_fetch_atomicvalid : fi_compare_atomicvalid)(
		self->ep, atomic->datatype, atomic->op, most);
}

static void check_form(struct rank *self, const struct type *type, struct atomic atomic,
		       enum form form, uint64_t *state)
{
	static const uint64_t query_flags[] = {0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC};
	bool valid = is_valid(type->family, atomic.op, form);
	struct fi_atomic_attr attr;
	size_t most = 0;

	expect_that((ask_validity(self, &atomic, form, &most) == 0) == valid,
		    "validity is wrong: type %d, op %d, form %d", type->datatype, atomic.op, form);
	expect_equal(fi_query_atomic(self->domain, type->datatype, atomic.op, &attr,
				     query_flags[form]) == 0,
		     valid);
	if (!valid)
		return;
	expect(most >= ELEMENTS && attr.count == most && attr.size == type->size);

	/* Types take the calls in turn, so that each operation meets each call. */
	atomic.call = (type - types + atomic.op) % (form == PLAIN ? 4 : 3);
	atomic.count = ELEMENTS - 1;
	check_against_model(self, type, atomic, form, state);
	atomic.count = 1;
	check_against_model(self, type, atomic, form, state);
}

static void want_ordered_atomics(struct rank *self)
{
	want_rma(self);
	self->hints->tx_attr->msg_order |= FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
					   FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
	self->hints->rx_attr->msg_order = self->hints->tx_attr->msg_order;
}

/* This also depends on the atomic orderings: no step waits for the one before. */
JOB_TEST(every_type_operation_and_form, .ranks = 2, .prepare = want_ordered_atomics,
	 .also_on_heaps = true)
{
	struct words words = share_words(self, sizeof(union array) / sizeof(uint64_t));
	uint64_t state = 3;

	for (size_t i = 0; self->id == INITIATOR && i < ARRAY_SIZE(types); i++)
		for (enum fi_op op = FI_MIN; op <= FI_MSWAP; op++)
			for (enum form form = PLAIN; form <= COMPARE; form++)
				check_form(self, &types[i],
					   ATOMIC(.datatype = types[i].datatype, .op = op,
						  .element_size = types[i].size,
						  .window = words.window),
					   form, &state);
	drop_words(self, &words);
}
