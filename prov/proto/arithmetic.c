/* Atomic operations on elements, generated from a table of types and their operations. */
#include "proto/arithmetic.h"

#include "base/compiler.h"

#include <pthread.h>
#include <string.h>

/* X(datatype, member of union element, C type, kind) */
#define TYPES(X) \
	X(FI_INT8, i8, int8_t, INTEGER) \
	X(FI_UINT8, u8, uint8_t, INTEGER) \
	X(FI_INT16, i16, int16_t, INTEGER) \
	X(FI_UINT16, u16, uint16_t, INTEGER) \
	X(FI_INT32, i32, int32_t, INTEGER) \
	X(FI_UINT32, u32, uint32_t, INTEGER) \
	X(FI_INT64, i64, int64_t, INTEGER) \
	X(FI_UINT64, u64, uint64_t, INTEGER) \
	X(FI_INT128, i128, __int128_t, INTEGER) \
	X(FI_UINT128, u128, __uint128_t, INTEGER) \
	X(FI_FLOAT, f, float, REAL) \
	X(FI_DOUBLE, d, double, REAL) \
	X(FI_LONG_DOUBLE, ld, long double, REAL) \
	X(FI_FLOAT_COMPLEX, fc, float _Complex, COMPLEX) \
	X(FI_DOUBLE_COMPLEX, dc, double _Complex, COMPLEX) \
	X(FI_LONG_DOUBLE_COMPLEX, ldc, long double _Complex, COMPLEX)

/*
 * The operations of each kind, on the target's value t, the operand o and the comparand c. One
 * either STOREs a new value or SWAPs in the operand on a condition. WRAP is the kind's *_WRAP.
 */
#define COMPLEX_OPS(STORE, SWAP, WRAP) \
	STORE(FI_SUM, WRAP(t) + WRAP(o)) \
	STORE(FI_PROD, WRAP(t) * WRAP(o)) \
	STORE(FI_LOR, t != 0 || o != 0) \
	STORE(FI_LAND, t != 0 && o != 0) \
	STORE(FI_LXOR, (t != 0) != (o != 0)) \
	SWAP(FI_ATOMIC_READ, false) \
	SWAP(FI_ATOMIC_WRITE, true) \
	SWAP(FI_CSWAP, c == t) \
	SWAP(FI_CSWAP_NE, c != t)

#define REAL_OPS(STORE, SWAP, WRAP) \
	COMPLEX_OPS(STORE, SWAP, WRAP) \
	SWAP(FI_MIN, o < t) \
	SWAP(FI_MAX, o > t) \
	SWAP(FI_CSWAP_LE, c <= t) \
	SWAP(FI_CSWAP_LT, c < t) \
	SWAP(FI_CSWAP_GE, c >= t) \
	SWAP(FI_CSWAP_GT, c > t)

#define INTEGER_OPS(STORE, SWAP, WRAP) \
	REAL_OPS(STORE, SWAP, WRAP) \
	STORE(FI_BOR, (t | o)) \
	STORE(FI_BAND, (t & o)) \
	STORE(FI_BXOR, (t ^ o)) \
	STORE(FI_MSWAP, (o & c) | (t & ~c))

/* Unsigned arithmetic wraps where signed would be undefined. The compiler narrows it again. */
#define INTEGER_WRAP(value) ((__uint128_t)(value))
#define REAL_WRAP(value) (value)
#define COMPLEX_WRAP(value) (value)

#define OP_BIT(op) (UINT32_C(1) << (op))
#define COMPARE_OPS (OP_BIT(FI_MSWAP + 1) - OP_BIT(FI_CSWAP))
#define FETCH_OPS (OP_BIT(FI_CSWAP) - 1)
#define PLAIN_OPS (FETCH_OPS & ~OP_BIT(FI_ATOMIC_READ))

#define OR_OP_BIT(op, expression) | OP_BIT(op)
#define OPS_OF(kind) (0 kind##_OPS(OR_OP_BIT, OR_OP_BIT, kind##_WRAP))

#define MEMBER(datatype, member, type, kind) type member;
union element {
	TYPES(MEMBER)
};

/* Turns `value` into what the operation leaves in the target. False if it leaves it alone. */
typedef bool combine_fn(enum fi_op op, union element *value, const union element *operand,
			const union element *compare);

#define STORE_CASE(op, expression) \
	case op: \
		*stored = (expression); \
		return true;
/* Copying bytes keeps a NaN's payload and a long double's padding as they were sent. */
#define SWAP_CASE(op, condition) \
	case op: \
		if (!(condition)) \
			return false; \
		memcpy(stored, operand, sizeof(*stored)); \
		return true;
#define COMBINE(datatype, member, type, kind) \
	WEFT_INLINE bool combine_##member(enum fi_op op, union element *value, \
					  const union element *operand, \
					  const union element *compare) \
	{ \
		__auto_type stored = &value->member; \
		type t = *stored, o = operand->member, c = compare->member; \
\
		switch (op) { \
			kind##_OPS(STORE_CASE, SWAP_CASE, kind##_WRAP); \
		default: \
			return false; \
		} \
	}
TYPES(COMBINE)

/* What follows is inlined once per type, so that `size`, `integer` and `combine` fold away. */
#define UPDATE_NATIVE(bits) \
	WEFT_INLINE uint##bits##_t update_##bits(bool integer, combine_fn *combine, enum fi_op op, \
						 uint8_t *target, const union element *operand, \
						 const union element *compare) \
	{ \
		uint##bits##_t *word = (uint##bits##_t *)target, old; \
		union element value; \
\
		if (integer && op == FI_SUM) \
			return __atomic_fetch_add(word, operand->u##bits, __ATOMIC_SEQ_CST); \
		if (op == FI_ATOMIC_WRITE) \
			return __atomic_exchange_n(word, operand->u##bits, __ATOMIC_SEQ_CST); \
		old = __atomic_load_n(word, __ATOMIC_SEQ_CST); \
		do \
			value.u##bits = old; \
		while (combine(op, &value, operand, compare) && \
		       !__atomic_compare_exchange_n(word, &old, value.u##bits, true, \
						    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)); \
		return old; \
	}
UPDATE_NATIVE(8)
UPDATE_NATIVE(16)
UPDATE_NATIVE(32)
UPDATE_NATIVE(64)

/* They span the smallest page, so two mappings of one element share a lock. */
#define STRIPES (4096 / WEFT_CACHE_LINE)

static struct {
	_Alignas(WEFT_CACHE_LINE) pthread_mutex_t mutex;
} stripes[STRIPES] = {[0 ... STRIPES - 1] = {PTHREAD_MUTEX_INITIALIZER}};

WEFT_INLINE void update_locked(size_t size, combine_fn *combine, enum fi_op op, uint8_t *target,
			       const union element *operand, const union element *compare,
			       union element *old)
{
	pthread_mutex_t *mutex = &stripes[(uintptr_t)target / WEFT_CACHE_LINE % STRIPES].mutex;
	union element value;

	pthread_mutex_lock(mutex);
	memcpy(old, target, size);
	memcpy(&value, target, size);
	if (combine(op, &value, operand, compare))
		memcpy(target, &value, size);
	pthread_mutex_unlock(mutex);
}

WEFT_INLINE bool is_native(size_t size, const uint8_t *target)
{
	return size && size <= sizeof(uint64_t) && !((uintptr_t)target & (size - 1));
}

WEFT_INLINE void load_if(bool needed, union element *element, const uint8_t *array, size_t offset,
			 size_t size)
{
	if (needed)
		memcpy(element, array + offset, size);
	else
		memset(element, 0, size);
}

WEFT_INLINE void apply_body(size_t size, bool integer, combine_fn *combine, enum fi_op op,
			    uint8_t *targets, const uint8_t *operands, const uint8_t *compares,
			    uint8_t *results, size_t count)
{
	for (size_t offset = 0; offset < count * size; offset += size) {
		uint8_t *target = targets + offset;
		union element operand, compare, old;

		load_if(op != FI_ATOMIC_READ, &operand, operands, offset, size);
		load_if(OP_BIT(op) & COMPARE_OPS, &compare, compares, offset, size);
		if (!is_native(size, target))
			update_locked(size, combine, op, target, &operand, &compare, &old);
		else if (size == sizeof(uint8_t))
			old.u8 = update_8(integer, combine, op, target, &operand, &compare);
		else if (size == sizeof(uint16_t))
			old.u16 = update_16(integer, combine, op, target, &operand, &compare);
		else if (size == sizeof(uint32_t))
			old.u32 = update_32(integer, combine, op, target, &operand, &compare);
		else
			old.u64 = update_64(integer, combine, op, target, &operand, &compare);
		if (results)
			memcpy(results + offset, &old, size);
	}
}

#define APPLY(datatype, member, type, kind) \
	static void apply_##member(enum fi_op op, uint8_t *target, const uint8_t *operand, \
				   const uint8_t *compare, uint8_t *result, size_t count) \
	{ \
		apply_body(sizeof(type), OPS_OF(kind) & OP_BIT(FI_BOR), combine_##member, op, \
			   target, operand, compare, result, count); \
	}
TYPES(APPLY)

#define ROW(datatype, member, type, kind) [datatype] = {sizeof(type), OPS_OF(kind), apply_##member},
static const struct {
	uint32_t size, ops;
	void (*apply)(enum fi_op op, uint8_t *target, const uint8_t *operand,
		      const uint8_t *compare, uint8_t *result, size_t count);
} types[] = {TYPES(ROW)};

size_t weft_atomic_size(enum fi_datatype datatype)
{
	return (size_t)datatype < sizeof(types) / sizeof(*types) ? types[datatype].size : 0;
}

bool weft_atomic_valid(enum weft_atomic_form form, enum fi_datatype datatype, enum fi_op op)
{
	static const uint32_t form_ops[] = {[WEFT_ATOMIC_PLAIN] = PLAIN_OPS,
					    [WEFT_ATOMIC_FETCH] = FETCH_OPS,
					    [WEFT_ATOMIC_COMPARE] = COMPARE_OPS};

	return (unsigned)form <= WEFT_ATOMIC_COMPARE && (unsigned)op <= FI_MSWAP &&
	       weft_atomic_size(datatype) && (types[datatype].ops & form_ops[form] & OP_BIT(op));
}

bool weft_atomic_is_native(enum fi_datatype datatype, const uint8_t *target)
{
	return is_native(weft_atomic_size(datatype), target);
}

void weft_atomic_apply(enum fi_datatype datatype, enum fi_op op, uint8_t *target,
		       const uint8_t *operand, const uint8_t *compare, uint8_t *result,
		       size_t count)
{
	types[datatype].apply(op, target, operand, compare, result, count);
}

size_t weft_atomic_valid_size(enum weft_atomic_form form, enum fi_datatype datatype, enum fi_op op)
{
	return weft_atomic_valid(form, datatype, op) ? types[datatype].size : 0;
}

bool weft_atomic_apply_native(enum fi_datatype datatype, enum fi_op op, uint8_t *target,
			      const uint8_t *operand, const uint8_t *compare, uint8_t *result,
			      size_t size)
{
	if (!weft_atomic_is_native(datatype, target))
		return false;
	weft_atomic_apply(datatype, op, target, operand, compare, result,
			  size >> __builtin_ctz(types[datatype].size));
	return true;
}
