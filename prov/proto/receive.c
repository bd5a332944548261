/* A receive from its match to its end. */
#include "proto/receive.h"

#include "proto/output.h"
#include "proto/share.h"

/*
 * A multi-receive buffer lends a part of itself to each message. It is retired when too little is
 * left, and the last entry after that carries FI_MULTI_RECV.
 */
struct weft_op *weft_receive_part(struct weft_receiver *receiver, struct weft_op *buffer,
				  size_t size)
{
	struct weft_op *part = weft_op_get(receiver->ops, WEFT_RECEIVING);
	struct iovec *rest = &buffer->buffer.only;

	if (!part)
		return NULL;
	part->size = weft_min(size, rest->iov_len);
	part->flags = buffer->flags;
	part->context = buffer->context;
	part->parent = buffer;
	weft_buffer_point(&part->buffer, (struct iovec){rest->iov_base, part->size});
	*rest = (struct iovec){(uint8_t *)rest->iov_base + part->size, rest->iov_len - part->size};

	buffer->children++;
	buffer->retired = rest->iov_len < weft_max(receiver->matcher->least_multi_receive, 1);
	if (buffer->retired)
		weft_receive_delist(weft_match_queue(receiver->matcher, buffer->flags), buffer);
	return part;
}

static void report_unmatched(struct weft_outlet *outlet, const struct weft_op *op,
			     const struct weft_fault *fault)
{
	weft_report_fault(outlet,
			  &(struct fi_cq_tagged_entry){.op_context = op->context,
						       .flags = op->flags &
								(WEFT_ENTRY_FLAGS | FI_MULTI_RECV),
						       .tag = op->tag},
			  fault);
}

void weft_receive_abandon(struct weft_receiver *receiver, struct weft_op *op,
			  const struct weft_fault *fault)
{
	if (op->children) {
		op->retired = op->cancelling = true;
		return;
	}
	report_unmatched(&receiver->outlet, op, fault);
	weft_op_put(receiver->ops, op);
}

static void report(struct weft_op *op, uint64_t release, const struct weft_fault *fault)
{
	struct weft_receiver *receiver = weft_receiver_of(op->outlet);
	struct weft_peer *peer = op->conn->peer;
	struct fi_cq_tagged_entry entry = {
		.op_context = op->context,
		.flags = (op->flags & (WEFT_ENTRY_FLAGS | FI_REMOTE_CQ_DATA)) | release,
		.len = op->flags & FI_DISCARD ? op->message_size : op->end,
		.buf = op->parent ? op->buffer.only.iov_base : NULL,
		.data = op->data,
		.tag = op->tag};

	if (fault) {
		entry.len = 0;
		weft_report_fault(op->outlet, &entry, fault);
	} else if (entry.len < op->message_size) {
		weft_report_fault(op->outlet, &entry,
				  &(struct weft_fault){FI_ETRUNC,
						       "its message is longer than the buffer",
						       peer, op->message_size - entry.len});
	} else {
		weft_report(op->outlet,
			    op->flags | (release ? FI_COMPLETION : op->outlet->completion), &entry,
			    weft_peer_source(receiver, peer));
	}
}

void weft_receive_end(struct weft_op *op, const struct weft_fault *fault)
{
	static const struct weft_fault cancelled = {FI_ECANCELED, "the buffer was withdrawn", NULL,
						    0};
	struct weft_op *buffer = op->parent;
	bool last = buffer && !--buffer->children && buffer->retired;

	report(op, last && !buffer->cancelling ? FI_MULTI_RECV : 0, fault);
	op->parent = NULL;
	if (!last)
		return;
	if (buffer->cancelling)
		report_unmatched(op->outlet, buffer, &cancelled);
	buffer->retired = buffer->cancelling = false;
	weft_op_put(op->conn->station->ops, buffer);
}

static void join(struct weft_op *op, const struct weft_envelope *envelope)
{
	op->conn = envelope->conn;
	op->outlet = &envelope->receiver->outlet;
	op->flags = (op->flags & ~FI_REMOTE_CQ_DATA) | envelope->flags;
	op->tag = envelope->tag;
	op->data = envelope->data;
	op->their_id = envelope->send_id;
	op->message_size = envelope->size;
	op->done = 0;
	op->end = weft_min(op->size, envelope->size);
}

void weft_receive_whole_miss(struct weft_op *op, const struct weft_envelope *envelope,
			     const uint8_t *payload)
{
	join(op, envelope);
	weft_buffer_fill(&op->buffer, payload, op->end);
	weft_op_end(op, NULL);
}

static void answer(struct weft_op *op, size_t end)
{
	weft_tell(op->conn, WEFT_ANSWER, 0,
		  (&(struct weft_answer){op->their_id, op->pooled.id, end}));
}

bool weft_receive_begin(struct weft_op *op, const struct weft_envelope *envelope,
			const uint8_t *parts)
{
	struct weft_conn *conn = envelope->conn;
	struct weft_buffer *theirs = &op->copy.theirs;

	join(op, envelope);
	if (!envelope->held)
		return false;
	if (envelope->part_count && op->end && weft_conn_is_alive(conn) &&
	    weft_buffer_copy(theirs, parts, envelope->part_count) &&
	    weft_link_can_reach(&conn->link, theirs->parts, theirs->count)) {
		weft_share_lead(op, WEFT_PULL, 0);
		return true;
	}
	answer(op, op->end);
	return false;
}

void weft_receive_copied(struct weft_op *op, bool copied)
{
	answer(op, copied ? 0 : op->end);
	if (copied)
		weft_op_end(op, NULL);
	else
		weft_op_stage(op, WEFT_AWAITING);
}
