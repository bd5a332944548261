/* The initiator's side of RMA and atomics. Each ends only when it has taken effect. */
#pragma once

#include "proto/direct.h"
#include "proto/input.h"
#include "proto/output.h"

/* `conn` is what weft_conn_if_clear gave. */
ssize_t weft_access_miss(struct weft_sender *sender, struct weft_conn *conn,
			 const struct weft_access *access);

WEFT_INLINE ssize_t weft_access(struct weft_sender *sender, const struct weft_access *access)
{
	struct weft_conn *conn = weft_conn_if_clear(sender->station, access->to);

	if (conn && !conn->accesses && !weft_output_is_fenced(conn, access->flags) &&
	    weft_direct_again(conn, access)) {
		weft_report_sent(&sender->outlet, access->flags, access->context);
		return 0;
	}

	struct weft_access missed = *access;
	return weft_access_miss(sender, conn, &missed);
}

enum weft_start weft_access_start(struct weft_op *op);
void weft_access_copied(struct weft_op *op, bool copied);
/* Ends the oldest of the frames that an operation stands for. */
void weft_access_acknowledged(struct weft_op *op, const struct weft_fault *fault);
void weft_access_end(struct weft_op *op, const struct weft_fault *fault);
enum weft_verdict weft_take_nak(struct weft_conn *conn, struct weft_body *body);
enum weft_verdict weft_take_reply(struct weft_conn *conn, struct weft_body *body);
