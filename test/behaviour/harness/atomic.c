/* Turns an atomic's description into its libfabric call. */
#include "atomic.h"

#include "remote.h"
#include "sync.h"

#define WORDS_KEY 0xa70

/* An array in two pieces, or in one if it is too short to cut there. */
struct cut {
	struct fi_ioc pieces[2];
	size_t count;
};

static struct cut cut_at(const struct atomic *a, const void *array, size_t first)
{
	uint8_t *bytes = (uint8_t *)array;

	if (!array || first >= a->count)
		return (struct cut){{{bytes, a->count}}, 1};
	return (struct cut){{{bytes, first}, {bytes + first * a->element_size, a->count - first}},
			    2};
}

static ssize_t call_plain(struct fid_ep *ep, const struct atomic *a, struct op *op)
{
	uint64_t at = a->window.addr + a->offset;
	uint64_t key = a->window.key;

	if (a->compare)
		return fi_compare_atomic(ep, a->operand, a->count, NULL, a->compare, NULL,
					 a->result, NULL, TARGET, at, key, a->datatype, a->op, op);
	if (a->result)
		return fi_fetch_atomic(ep, a->operand, a->count, NULL, a->result, NULL, TARGET, at,
				       key, a->datatype, a->op, op);
	if (a->call == CALL_INJECT)
		return fi_inject_atomic(ep, a->operand, a->count, TARGET, at, key, a->datatype,
					a->op);
	return fi_atomic(ep, a->operand, a->count, NULL, TARGET, at, key, a->datatype, a->op, op);
}

static ssize_t call_vector(struct fid_ep *ep, const struct atomic *a, struct op *op)
{
	struct cut operand = cut_at(a, a->operand, 1);
	struct cut compare = cut_at(a, a->compare, 2);
	struct cut result = cut_at(a, a->result, 3);
	uint64_t at = a->window.addr + a->offset;
	uint64_t key = a->window.key;

	if (a->compare)
		return fi_compare_atomicv(ep, operand.pieces, NULL, operand.count, compare.pieces,
					  NULL, compare.count, result.pieces, NULL, result.count,
					  TARGET, at, key, a->datatype, a->op, op);
	if (a->result)
		return fi_fetch_atomicv(ep, operand.pieces, NULL, operand.count, result.pieces,
					NULL, result.count, TARGET, at, key, a->datatype, a->op,
					op);
	return fi_atomicv(ep, operand.pieces, NULL, operand.count, TARGET, at, key, a->datatype,
			  a->op, op);
}

static ssize_t call_msg(struct fid_ep *ep, const struct atomic *a, struct op *op)
{
	struct cut operand = cut_at(a, a->operand, 3);
	struct cut compare = cut_at(a, a->compare, 1);
	struct cut result = cut_at(a, a->result, 2);
	uint64_t at = a->window.addr + a->offset;
	uint64_t flags = a->flags | (a->data ? FI_REMOTE_CQ_DATA : 0);
	size_t first = (a->count + 1) / 2;
	struct fi_rma_ioc remote[] = {
		{at, first, a->window.key},
		{at + first * a->element_size, a->count - first, a->window.key}};
	struct fi_msg_atomic message = {.msg_iov = operand.pieces,
					.iov_count = operand.count,
					.addr = TARGET,
					.rma_iov = remote,
					.rma_iov_count = first < a->count ? 2 : 1,
					.datatype = a->datatype,
					.op = a->op,
					.context = op,
					.data = a->data};

	if (a->compare)
		return fi_compare_atomicmsg(ep, &message, compare.pieces, NULL, compare.count,
					    result.pieces, NULL, result.count, flags);
	if (a->result)
		return fi_fetch_atomicmsg(ep, &message, result.pieces, NULL, result.count, flags);
	return fi_atomicmsg(ep, &message, flags);
}

static struct op *attempt(struct rank *self, const struct atomic *a, ssize_t *status)
{
	struct message label = {.line = a->line, .tag = a->datatype, .id = a->op, .call = a->call};
	struct op *op = op_create(self, a->result ? FI_READ : FI_WRITE, TARGET, label);
	ssize_t (*call)(struct fid_ep *, const struct atomic *, struct op *) =
		a->call == CALL_MSG	 ? call_msg
		: a->call == CALL_VECTOR ? call_vector
					 : call_plain;

	op->kind = FI_ATOMIC;
	until_accepted(self, *status, call(self->ep, a, op));
	return op;
}

struct op *post_atomic(struct rank *self, struct atomic atomic)
{
	ssize_t status;
	struct op *op = attempt(self, &atomic, &status);

	expect_op(op, status == 0, "was refused: %s", fi_strerror((int)-status));
	return atomic.call == CALL_INJECT ? abandon(op) : op;
}

ssize_t try_atomic(struct rank *self, struct atomic atomic)
{
	ssize_t status;

	abandon(attempt(self, &atomic, &status));
	return status;
}

uint64_t fetch_word(struct rank *self, struct fi_rma_iov window, enum fi_op op, uint64_t operand)
{
	uint64_t old = 0;

	finish(post_atomic(self, WORD_ATOMIC(.op = op, .operand = &operand, .result = &old,
					     .window = window)));
	return old;
}

struct words share_words(struct rank *self, size_t count)
{
	struct words words = {0};
	size_t size = count * sizeof(*words.values);

	if (self->id == TARGET) {
		words.values = allocate_in(self->heaps ? self->domain : NULL, size, &words.heap);
		expect_ok(fi_mr_reg(self->domain, words.values, size, REMOTE_ACCESS, 0, WORDS_KEY,
				    0, &words.mr, NULL));
	}
	words.window = share_window(self, words.mr, (uint8_t *)words.values, size);
	return words;
}

void drop_words(struct rank *self, struct words *words)
{
	drop_region(self, &(struct region){.mr = words->mr});
	free_in(words->heap, words->values);
}

void await_word(struct rank *self, const _Atomic uint64_t *word, uint64_t value)
{
	for (double deadline = now() + self->patience; *word != value && now() < deadline;)
		relax();
	expect_equal(*word, value);
}
