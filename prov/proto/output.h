/* What goes out on a conn: the protocol's own frames first, then the backlog, then bulk data. */
#pragma once

#include "proto/conn.h"

/* What became of an attempt to start an operation. */
enum weft_start {
	WEFT_STARTED,
	WEFT_BLOCKED,
	WEFT_NO_CREDIT
};

/* Room for a frame that needs no credit and is never refused; NULL only if the conn is over. */
uint8_t *weft_note_begin(struct weft_conn *conn, size_t size);
void weft_note_end(struct weft_conn *conn, struct weft_frame frame);

#define weft_tell(conn, kind, flags, body) \
	weft_output_tell(conn, (struct weft_frame){sizeof(*(body)), kind, flags}, \
			 (const uint8_t *)(body))
void weft_output_tell(struct weft_conn *conn, struct weft_frame frame, const uint8_t *body);

/* Sends the acknowledgements owed. */
void weft_output_acks(struct weft_conn *conn);

/* For the next frame that wants it. Successes are gathered until the input ends. */
WEFT_INLINE void weft_output_acknowledge(struct weft_conn *conn, uint32_t denial)
{
	conn->acks_owed += !denial;
	if (weft_likely(!denial))
		return;
	weft_output_acks(conn);
	weft_tell(conn, WEFT_NAK, 0, &denial);
}

/* Whether nothing that must go first is waiting. */
WEFT_INLINE bool weft_output_is_free(const struct weft_conn *conn)
{
	return !conn->ops[WEFT_WRITING] && !conn->notes && !conn->barrier &&
	       !conn->ops[WEFT_BACKLOG];
}

/* Counts a send or an access as under way, until it ends. */
WEFT_INLINE void weft_output_issue(struct weft_op *op)
{
	op->issued = true;
	op->conn->issued++;
}

/* For an operation that ends, whether it was issued or still waiting. */
WEFT_INLINE void weft_output_retire(struct weft_op *op)
{
	if (op->issued)
		op->conn->issued--;
	else
		op->conn->waiting--;
	op->issued = false;
}

/* FI_FENCE: everything earlier has to end first. */
WEFT_INLINE bool weft_output_is_fenced(const struct weft_conn *conn, uint64_t flags)
{
	return flags & FI_FENCE && conn->issued;
}

void weft_output_enqueue(struct weft_op *op);
/* After the operation's frame: writes the next `size` bytes of its buffer, and moves it on. */
void weft_output_stream(struct weft_op *op, size_t size, bool acked);
/* Call after a change to what the conn has to do. */
void weft_output_review(struct weft_conn *conn);
bool weft_output_progress(struct weft_conn *conn);
/* A peer that fetches a stream knows of its end first, and may reply or close before we do. */
void weft_output_collect_loan(struct weft_conn *conn);
void weft_output_close(struct weft_conn *conn);
