/* Checks how an operation ended: its entry and its buffer. */
#include "op.h"
#include "sync.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#define KIND_FLAGS \
	(FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)

#define expect_field(op, actual, wanted) \
	expect_op(op, (uint64_t)(actual) == (uint64_t)(wanted), "has %s %#jx, not %#jx", #actual, \
		  (uintmax_t)(actual), (uintmax_t)(wanted))

void fail_op_at(const char *file, int line, const struct op *op, const char *format, ...)
{
	static const char *const calls[] = {"plain", "vector", "msg", "inject"};
	const struct message *m = &op->message;
	char kind[64];
	char fault[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fault, sizeof(fault), format, arguments);
	va_end(arguments);
	fi_tostr_r(kind, sizeof(kind), &(uint64_t){op->kind | op->direction}, FI_TYPE_CAPS);
	fail_rank_at(
		file, line,
		"the operation of line %d (%s, %s call, size %zu, tag %#jx, id %ju, flags %#jx) %s",
		m->line, kind, calls[m->call], m->size, (uintmax_t)m->tag, (uintmax_t)m->id,
		(uintmax_t)m->flags, fault);
}

const struct completion *await_end(struct op *op)
{
	struct rank *self = op->rank;

	for (double deadline = now() + self->patience; !op->ended; self->collect(self))
		expect_op(op, now() < deadline, "did not end within %u s", self->patience);
	return &op->completion;
}

static void settle(struct op *op)
{
	payload_fini(&op->payload);
	op->settled = true;
}

static void expect_ending(struct op *op, int error)
{
	const struct fi_cq_err_entry *entry = &await_end(op)->entry;
	uint64_t kind = entry->flags & KIND_FLAGS;

	expect_op(op, entry->err == error, "ended with error %d, not %d (%s) %s", entry->err, error,
		  fi_strerror(error), op->completion.cause);
	expect_field(op, kind, op->direction | op->kind);
}

static void expect_labels(const struct op *op, const struct message *sent)
{
	const struct fi_cq_err_entry *entry = &op->completion.entry;

	if (!sent->untagged)
		expect_field(op, entry->tag, sent->tag);
	expect_field(op, entry->flags & FI_REMOTE_CQ_DATA, sent->data ? FI_REMOTE_CQ_DATA : 0);
	if (sent->data)
		expect_field(op, entry->data, sent->data);
	if (op->peer != ANY_SOURCE && !entry->err && !op->rank->eq)
		expect_field(op, op->completion.source, op->peer);
}

void expect_bytes(const struct op *op, struct message sent)
{
	const char *fault = payload_fault(&op->payload, message_seed(&sent), 0,
					  MIN(sent.size, op->message.size));

	expect_op(op, !fault, "went wrong: %s", fault);
}

void expect_message(struct op *op, struct message sent)
{
	const struct fi_cq_err_entry *entry = &op->completion.entry;
	size_t kept = MIN(sent.size, op->message.size);

	expect_ending(op, kept < sent.size ? FI_ETRUNC : 0);
	expect_labels(op, &sent);
	expect_field(op, entry->len, kept);
	expect_field(op, entry->olen, sent.size - kept);
	expect_bytes(op, sent);
	settle(op);
}

void expect_envelope(struct op *op, struct message sent)
{
	expect_ending(op, 0);
	expect_labels(op, &sent);
	expect_field(op, op->completion.entry.len, sent.size);
	settle(op);
}

void expect_error(struct op *op, int error)
{
	expect_ending(op, error);
	/* Freed, so that ASan catches a provider that still uses the buffer. */
	settle(op);
}

void expect_peer_error(struct op *op, const struct address *peer)
{
	const struct completion *completion = await_end(op);

	expect_op(op, completion->entry.err, "succeeded, but should have failed");
	expect_names_address(completion->cause, peer);
	expect_error(op, completion->entry.err);
}

void cancel(struct op *op)
{
	expect_ok(fi_cancel(&op->message.ep->fid, op));
	expect_error(op, FI_ECANCELED);
}

void finish(struct op *op)
{
	if (op->settled)
		return;
	if (op->direction == FI_RECV) {
		expect_message(op, op->message);
		return;
	}
	expect_ending(op, 0);
	if (op->kind == FI_RMA && op->direction == FI_READ)
		expect_bytes(op, op->message);
	/* A provider that read the buffer after this would deliver blanks. */
	payload_blank(&op->payload);
	settle(op);
}

void finish_all(struct rank *self)
{
	for (struct op *op = self->ops; op; op = op->next)
		finish(op);
}

void expect_pending(struct op *op)
{
	while (collect_from(op->rank->tx_cq) || collect_from(op->rank->rx_cq))
		continue;
	expect_op(op, !op->ended, "ended too soon: error %d %s", op->completion.entry.err,
		  op->completion.cause);
}

struct op *abandon(struct op *op)
{
	expect_op(op, !op->ended, "should have had no entry: error %d %s", op->completion.entry.err,
		  op->completion.cause);
	op->settled = true;
	return op;
}
