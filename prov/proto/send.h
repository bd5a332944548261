/* Sending a message. */
#pragma once

#include "proto/input.h"
#include "proto/output.h"

struct weft_send {
	const struct iovec *parts;
	size_t count, size;
	fi_addr_t to;
	uint64_t tag, data;
	uint64_t flags; /* FI_SEND with FI_MSG or FI_TAGGED, and the caller's. */
	void *context;
};

/* A shared ring outlives its writer, so there a message is transmitted once it is written. */
WEFT_INLINE bool weft_send_needs_ack(const struct weft_conn *conn, uint64_t flags)
{
	return flags & FI_DELIVERY_COMPLETE ||
	       (flags & FI_TRANSMIT_COMPLETE && !weft_link_is_local(&conn->link));
}

WEFT_INLINE unsigned weft_message_frame_flags(uint64_t flags, bool acked)
{
	return (flags & FI_TAGGED ? WEFT_TAGGED : 0) |
	       (flags & FI_REMOTE_CQ_DATA ? WEFT_HAS_DATA : 0) | (acked ? WEFT_WANTS_ACK : 0);
}

/* For a message within WEFT_SHORT_LIMIT. */
WEFT_INLINE enum weft_start weft_send_short(struct weft_conn *conn, const struct weft_send *send,
					    bool acked)
{
	struct weft_short_header header = {send->tag, send->data};
	struct weft_frame frame = {sizeof(header) + send->size, WEFT_SHORT,
				   weft_message_frame_flags(send->flags, acked)};
	size_t cost = weft_message_cost(send->size, 0);

	if (weft_unlikely(conn->credit < cost))
		return WEFT_NO_CREDIT;

	size_t slack = send->size > WEFT_UNPADDED_LIMIT ? WEFT_MOST_PADDING : 0;
	uint8_t *body = weft_link_reserve(&conn->link, frame.size + slack);
	if (weft_unlikely(!body))
		return WEFT_BLOCKED;
	conn->credit -= cost;
	conn->traffic.sent_messages++;
	conn->traffic.sent_bytes += send->size;

	size_t padding = -((uintptr_t)body + sizeof(header)) & slack;
	frame.size += padding;
	frame.flags |= padding << WEFT_PADDING_SHIFT;
	weft_link_pack(&conn->link, body + sizeof(header) + padding, send->parts, send->count,
		       send->size);
	memcpy(body, &header, sizeof(header));
	weft_link_commit(&conn->link, frame, false);
	return WEFT_STARTED;
}

ssize_t weft_send_miss(struct weft_sender *sender, const struct weft_send *send);

WEFT_INLINE ssize_t weft_send(struct weft_sender *sender, const struct weft_send *send)
{
	struct weft_conn *conn = weft_conn_if_clear(sender->station, send->to);

	if (weft_likely(conn && send->size <= WEFT_SHORT_LIMIT &&
			!(send->flags & (FI_FENCE | FI_MATCH_COMPLETE)) &&
			!weft_send_needs_ack(conn, send->flags) &&
			weft_send_short(conn, send, false) == WEFT_STARTED)) {
		weft_report_sent(&sender->outlet, send->flags, send->context);
		return 0;
	}

	/* A copy, so that the request stays in registers above. */
	struct weft_send missed = *send;
	return weft_send_miss(sender, &missed);
}

/* True if one of the sender's unmatched sends has this context. It then ends soon, either way. */
bool weft_send_cancel(struct weft_sender *sender, const void *context);
/* The same for one send, or an access that has not started. */
bool weft_send_can_withdraw(const struct weft_op *op);
void weft_send_withdraw(struct weft_op *op);

enum weft_start weft_send_start(struct weft_op *op);
void weft_send_end(struct weft_op *op, const struct weft_fault *fault);
enum weft_verdict weft_take_answer(struct weft_conn *conn, struct weft_body *body);
enum weft_verdict weft_take_help(struct weft_conn *conn, struct weft_body *body);
enum weft_verdict weft_take_cancelled(struct weft_conn *conn, struct weft_body *body);
