/* Turns a message's description into the libfabric call that sends or receives it. */
#include "op.h"
#include "remote.h"
#include "sync.h"

#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define OUTGOING (FI_SEND | FI_WRITE)

uint64_t message_seed(const struct message *message)
{
	return (message->tag * 100003 + message->id) % UINT32_MAX * 7919 + message->offset;
}

struct op *op_create(struct rank *self, uint64_t direction, fi_addr_t peer, struct message message)
{
	struct op *op = allocate(1, sizeof(*op));
	uint64_t seed = message_seed(&message);

	op->rank = self;
	op->direction = direction;
	op->kind = direction & (FI_READ | FI_WRITE) ? FI_RMA
		   : message.untagged		    ? FI_MSG
						    : FI_TAGGED;
	op->peer = peer;
	op->message = message;
	if (message.call == CALL_PLAIN && message.flags)
		op->message.call = CALL_MSG;
	if (!message.ep)
		op->message.ep = self->ep;
	payload_init_in(message.in_heap ? self->domain : NULL, &op->payload, message.size,
			MAX(message.pieces, 1), seed + message.size + direction);
	if (direction & OUTGOING)
		payload_fill(&op->payload, seed);
	op->next = atomic_exchange(&self->ops, op);
	return op;
}

void free_ops(struct rank *self)
{
	for (struct op *op = atomic_exchange(&self->ops, NULL), *next; op; op = next) {
		next = op->next;
		payload_fini(&op->payload);
		free(op);
	}
}

static ssize_t call_msg(struct op *op, const struct iovec *iov, size_t count)
{
	const struct message *m = &op->message;
	bool sending = op->direction == FI_SEND;
	uint64_t data = sending ? m->data : 0;
	uint64_t flags = m->flags | (data ? FI_REMOTE_CQ_DATA : 0);
	struct fi_msg untagged = {iov, NULL, count, op->peer, op, data};
	struct fi_msg_tagged tagged = {iov, NULL, count, op->peer, m->tag, m->ignore, op, data};

	if (m->untagged)
		return (sending ? fi_sendmsg : fi_recvmsg)(m->ep, &untagged, flags);
	return (sending ? fi_tsendmsg : fi_trecvmsg)(m->ep, &tagged, flags);
}

static ssize_t call_inject(const struct message *m, const uint8_t *bytes, fi_addr_t to)
{
	if (m->data)
		return m->untagged ? fi_injectdata(m->ep, bytes, m->size, m->data, to)
				   : fi_tinjectdata(m->ep, bytes, m->size, m->data, to, m->tag);
	return m->untagged ? fi_inject(m->ep, bytes, m->size, to)
			   : fi_tinject(m->ep, bytes, m->size, to, m->tag);
}

static ssize_t call_send(struct op *op, const struct iovec *iov, size_t count)
{
	const struct message *m = &op->message;
	const uint8_t *bytes = iov->iov_base;
	fi_addr_t to = op->peer;

	if (m->call == CALL_INJECT)
		return call_inject(m, bytes, to);
	if (m->call == CALL_VECTOR)
		return m->untagged ? fi_sendv(m->ep, iov, NULL, count, to, op)
				   : fi_tsendv(m->ep, iov, NULL, count, to, m->tag, op);
	if (m->data)
		return m->untagged
			       ? fi_senddata(m->ep, bytes, m->size, NULL, m->data, to, op)
			       : fi_tsenddata(m->ep, bytes, m->size, NULL, m->data, to, m->tag, op);
	return m->untagged ? fi_send(m->ep, bytes, m->size, NULL, to, op)
			   : fi_tsend(m->ep, bytes, m->size, NULL, to, m->tag, op);
}

static ssize_t call_receive(struct op *op, const struct iovec *iov, size_t count)
{
	const struct message *m = &op->message;
	uint8_t *bytes = iov->iov_base;
	fi_addr_t from = op->peer;

	if (m->call == CALL_VECTOR)
		return m->untagged
			       ? fi_recvv(m->ep, iov, NULL, count, from, op)
			       : fi_trecvv(m->ep, iov, NULL, count, from, m->tag, m->ignore, op);
	return m->untagged ? fi_recv(m->ep, bytes, m->size, NULL, from, op)
			   : fi_trecv(m->ep, bytes, m->size, NULL, from, m->tag, m->ignore, op);
}

ssize_t op_try_post(struct op *op)
{
	const struct message *message = &op->message;
	size_t count = op->payload.piece_count;
	struct iovec iov[count];
	ssize_t status;

	/* A copy that is wiped after the call: the provider may not keep the caller's array. */
	memcpy(iov, op->payload.pieces, sizeof(iov));
	if (op->kind == FI_RMA)
		status = call_rma(op, iov, count);
	else if (message->call == CALL_MSG)
		status = call_msg(op, iov, count);
	else if (op->direction == FI_SEND)
		status = call_send(op, iov, count);
	else
		status = call_receive(op, iov, count);
	explicit_bzero(iov, sizeof(iov));
	if (status || !(op->direction & OUTGOING))
		return status;
	if (message->call == CALL_INJECT || (message->flags & FI_INJECT))
		payload_blank(&op->payload);
	if (message->call == CALL_INJECT)
		abandon(op);
	return 0;
}

struct op *op_post(struct op *op)
{
	ssize_t status;

	until_accepted(op->rank, status, op_try_post(op));
	expect_op(op, status == 0, "was refused: %s", fi_strerror((int)-status));
	return op;
}

struct op *post_send(struct rank *self, fi_addr_t to, struct message message)
{
	return op_post(op_create(self, FI_SEND, to, message));
}

struct op *post_receive(struct rank *self, fi_addr_t from, struct message message)
{
	return op_post(op_create(self, FI_RECV, from, message));
}

struct op *post_peek(struct rank *self, fi_addr_t from, uint64_t tag, uint64_t ignore,
		     uint64_t flags)
{
	return post_receive(self, from,
			    MESSAGE(.tag = tag, .ignore = ignore, .flags = FI_PEEK | flags));
}

struct op *post_claim(struct op *peek, size_t size, uint64_t flags)
{
	peek->message.size = size;
	peek->message.flags = FI_CLAIM | flags;
	peek->ended = false;
	peek->settled = false;
	payload_init(&peek->payload, size, 2, size);
	return op_post(peek);
}

void expect_refusal(struct rank *self, uint64_t direction, fi_addr_t peer, struct message message,
		    int error)
{
	struct op *op = abandon(op_create(self, direction, peer, message));
	ssize_t status;

	until_accepted(self, status, op_try_post(op));
	expect_op(op, status == -error, "gave %zd, not %d", status, -error);
}
