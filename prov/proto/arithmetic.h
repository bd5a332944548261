/* The arithmetic of fi_atomic(3): which types and operations go together, and what they do. */
#pragma once

#include <rdma/fi_domain.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum weft_atomic_form {
	WEFT_ATOMIC_PLAIN,
	WEFT_ATOMIC_FETCH,
	WEFT_ATOMIC_COMPARE,
};

/* These take any values, so they can check what a peer sent. The size is 0 if unknown. */
size_t weft_atomic_size(enum fi_datatype datatype);
bool weft_atomic_valid(enum weft_atomic_form form, enum fi_datatype datatype, enum fi_op op);
/* The size if the operation is valid, and otherwise 0. */
size_t weft_atomic_valid_size(enum weft_atomic_form form, enum fi_datatype datatype, enum fi_op op);
/*
 * Whether CPU atomics change the elements at `target`, which makes them exact against C11 atomics
 * and other processes. The rest are exact only among callers of weft_atomic_apply in one process.
 */
bool weft_atomic_is_native(enum fi_datatype datatype, const uint8_t *target);

/*
 * Applies a valid operation to each of `count` elements, and gives their old values in `result`
 * unless that is NULL. Nothing needs alignment, and `result` may equal `operand` or `compare`.
 * Those two may be NULL where the operation has no use for them. FI_ATOMIC_READ writes no target.
 */
void weft_atomic_apply(enum fi_datatype datatype, enum fi_op op, uint8_t *target,
		       const uint8_t *operand, const uint8_t *compare, uint8_t *result,
		       size_t count);
/* The same for `size` bytes of elements, if they are native. */
bool weft_atomic_apply_native(enum fi_datatype datatype, enum fi_op op, uint8_t *target,
			      const uint8_t *operand, const uint8_t *compare, uint8_t *result,
			      size_t size);
