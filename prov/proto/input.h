/* Taking frames and their streams from a conn. */
#pragma once

#include "proto/conn.h"

enum weft_verdict {
	WEFT_TAKEN,
	WEFT_LATER, /* Memory is short; the frame stays. */
	WEFT_MALFORMED,
};

/* What remains of a frame's body. The peer may change it, so handlers copy before they check. */
struct weft_body {
	const uint8_t *bytes;
	size_t size;
	unsigned flags;
};

/* The next `size` bytes, or NULL. */
WEFT_INLINE const uint8_t *weft_body_skip(struct weft_body *body, size_t size)
{
	if (weft_unlikely(size > body->size))
		return NULL;
	body->size -= size;
	body->bytes += size;
	return body->bytes - size;
}

WEFT_INLINE bool weft_body_copy(struct weft_body *body, uint8_t *to, size_t size)
{
	const uint8_t *from = weft_body_skip(body, size);

	if (from)
		memcpy(to, from, size);
	/* The compiler may not read the peer's memory again in place of the copy. */
	atomic_signal_fence(memory_order_seq_cst);
	return from;
}

#define weft_body_take(body, object) weft_body_copy(body, (uint8_t *)(object), sizeof(*(object)))

/* The next `size` bytes of input are for `op` or `message`; with neither, they are dropped. */
void weft_inflow_begin(struct weft_conn *conn, struct weft_op *op, struct weft_message *message,
		       size_t size, bool wants_ack);
/* Takes what has come of them. Returns the number of bytes. */
size_t weft_inflow_progress(struct weft_conn *conn);

/* For each kind of frame but WEFT_SHORT, which the polling loop takes itself. */
enum weft_verdict weft_input_take(struct weft_conn *conn, unsigned kind, struct weft_body *body);
