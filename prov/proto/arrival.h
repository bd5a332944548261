/* A message's first frame arrives. */
#pragma once

#include "proto/credit.h"
#include "proto/input.h"
#include "proto/output.h"
#include "proto/receive.h"
#include "proto/unexpected.h"

WEFT_INLINE uint64_t weft_message_entry_flags(unsigned frame_flags)
{
	return FI_RECV | (frame_flags & WEFT_TAGGED ? FI_TAGGED : FI_MSG) |
	       (frame_flags & WEFT_HAS_DATA ? FI_REMOTE_CQ_DATA : 0);
}

/* Finds the message's receive, or else keeps it: sets `op` or `message`. */
WEFT_INLINE enum weft_verdict weft_arrive(const struct weft_envelope *envelope, struct weft_op **op,
					  struct weft_message **message)
{
	struct weft_conn *conn = envelope->conn;
	struct weft_match_queue *queue =
		weft_match_queue(envelope->receiver->matcher, envelope->flags);
	size_t cost = weft_message_cost(envelope->eager, envelope->part_count);

	if (weft_unlikely(cost > conn->promised))
		return WEFT_MALFORMED;
	*message = NULL;
	*op = weft_match_find_receive(queue, envelope->tag, conn->peer);
	if (weft_likely(*op)) {
		*op = weft_receive_take(envelope->receiver, queue, *op, envelope->size);
	} else {
		struct weft_envelope kept = *envelope;

		*message = weft_unexpected_add(&kept);
	}
	if (weft_unlikely(!*op && !*message))
		return WEFT_LATER;
	conn->traffic.received_messages++;
	conn->traffic.received_bytes += envelope->size;
	weft_credit_charge(conn, cost);
	return WEFT_TAKEN;
}

WEFT_INLINE enum weft_verdict weft_take_short(struct weft_conn *conn, struct weft_body body)
{
	struct weft_short_header header;
	struct weft_message *message;
	struct weft_op *op;

	if (weft_unlikely(
		    !weft_body_take(&body, &header) ||
		    !weft_body_skip(&body, body.flags >> WEFT_PADDING_SHIFT & WEFT_MOST_PADDING)))
		return WEFT_MALFORMED;

	const struct weft_envelope envelope = {.tag = body.flags & WEFT_TAGGED ? header.tag : 0,
					       .data = header.data,
					       .size = body.size,
					       .flags = weft_message_entry_flags(body.flags),
					       .conn = conn,
					       .receiver = conn->station->receivers,
					       .eager = body.size};
	enum weft_verdict verdict = weft_arrive(&envelope, &op, &message);

	if (weft_unlikely(verdict != WEFT_TAKEN))
		return verdict;
	if (weft_likely(op)) {
		weft_receive_whole(op, &envelope, body.bytes);
	} else {
		weft_copy(message->bytes, body.bytes, body.size);
		message->arrived = body.size;
	}
	if (body.flags & WEFT_WANTS_ACK)
		weft_output_acknowledge(conn, WEFT_GRANTED);
	return WEFT_TAKEN;
}

enum weft_verdict weft_take_long(struct weft_conn *conn, struct weft_body *body);
enum weft_verdict weft_take_cancel(struct weft_conn *conn, struct weft_body *body);
