/* Atomic operations on the TARGET's memory, in every form of call. */
#pragma once

#include "op.h"

#include <rdma/fi_atomic.h>

/* It fetches if it has a result, and compares if it also has compare values. */
struct atomic {
	int line;
	enum fi_datatype datatype;
	enum fi_op op;
	size_t element_size;
	size_t count;
	const void *operand; /* arrays of the datatype */
	const void *compare;
	void *result;

	struct fi_rma_iov window;
	size_t offset;
	enum call call; /* the vector and message calls cut each array in a different place */
	uint64_t flags;
	uint64_t data;
};

#define ATOMIC(...) ((struct atomic){.line = __LINE__, __VA_ARGS__})
#define WORD_ATOMIC(...) \
	ATOMIC(.datatype = FI_UINT64, .element_size = sizeof(uint64_t), .count = 1, __VA_ARGS__)

struct op *post_atomic(struct rank *self, struct atomic atomic);
/* The status of a post that is not expected to be accepted. */
ssize_t try_atomic(struct rank *self, struct atomic atomic);
/* Finished. Returns the word's old value. */
uint64_t fetch_word(struct rank *self, struct fi_rma_iov window, enum fi_op op, uint64_t operand);

/* All ranks together: zeroed, aligned words of the TARGET's, where alone the pointers are set. */
struct words {
	_Atomic uint64_t *values;
	struct fi_weft_heap *heap; /* or NULL */
	struct fid_mr *mr;
	struct fi_rma_iov window;
};

struct words share_words(struct rank *self, size_t count);
void drop_words(struct rank *self, struct words *words);
/* Spins, with no libfabric call, until the word has the value. */
void await_word(struct rank *self, const _Atomic uint64_t *word, uint64_t value);
