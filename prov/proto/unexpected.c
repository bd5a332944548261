/* Keeping a message, and handing it to the receive that comes for it. */
#include "proto/unexpected.h"

#include "proto/credit.h"
#include "proto/receive.h"

static size_t cost_of(const struct weft_envelope *envelope)
{
	return weft_message_cost(envelope->eager, envelope->part_count);
}

static size_t size_of(const struct weft_envelope *envelope)
{
	return sizeof(struct weft_message) + cost_of(envelope) - WEFT_MESSAGE_COST;
}

struct weft_message *weft_unexpected_add(const struct weft_envelope *envelope)
{
	struct weft_conn *conn = envelope->conn;
	const struct weft_cq *cq = envelope->receiver->outlet.cq;
	struct weft_message *message = (struct weft_message *)weft_spares_get(
		&conn->station->engine->spares, size_of(envelope));

	if (!message)
		return NULL;
	message->from = conn->peer;
	message->envelope = *envelope;
	message->claimed = false;
	message->arrived = 0;
	if (envelope->held)
		DL_APPEND2(conn->held_messages, message, held_prev, held_next);
	weft_match_add_message(weft_match_queue(envelope->receiver->matcher, envelope->flags),
			       message);
	weft_credit_hold(conn, cost_of(envelope));
	/* A caller with entries to read may soon post receives for the later messages. */
	conn->station->outrun = cq && weft_cq_has_entries(cq);
	return message;
}

void weft_unexpected_drop(struct weft_message *message)
{
	struct weft_conn *conn = message->envelope.conn;

	weft_matcher_remove_message(message->envelope.receiver->matcher, message);
	if (message->envelope.held)
		DL_DELETE2(conn->held_messages, message, held_prev, held_next);
	if (conn->inflow.message == message)
		conn->inflow.message = NULL;
	weft_credit_release(conn, cost_of(&message->envelope));
	weft_spares_put(&conn->station->engine->spares, (uint8_t *)message,
			size_of(&message->envelope));
	weft_conn_free_if_unused(conn);
}

static void deliver_unfinished(struct weft_message *message, struct weft_op *op)
{
	struct weft_conn *conn = message->envelope.conn;

	if (weft_receive_begin(op, &message->envelope, message->bytes))
		return;
	op->done = weft_min(message->arrived, op->end);
	weft_buffer_fill(&op->buffer, message->bytes, op->done);
	if (conn->closed) {
		struct weft_fault fault = weft_conn_fault(conn);

		weft_op_end(op, op->flags & FI_DISCARD ? NULL : &fault);
	} else if (conn->inflow.message == message) {
		weft_op_stage(op, WEFT_READING);
	} else if (op->done < op->end) {
		weft_op_stage(op, WEFT_AWAITING);
	} else {
		weft_op_end(op, NULL);
	}
}

void weft_unexpected_deliver(struct weft_message *message, struct weft_op *op)
{
	if (message->envelope.held || message->arrived < message->envelope.size)
		deliver_unfinished(message, op);
	else
		weft_receive_whole(op, &message->envelope, message->bytes);
	weft_unexpected_drop(message);
}

void weft_unexpected_drop_unfinished(struct weft_conn *conn)
{
	struct weft_message *message, *next;

	if (conn->inflow.message && !conn->inflow.message->claimed)
		weft_unexpected_drop(conn->inflow.message);
	DL_FOREACH_SAFE2(conn->held_messages, message, next, held_next) {
		if (!message->claimed)
			weft_unexpected_drop(message);
	}
}
