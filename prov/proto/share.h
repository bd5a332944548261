/*
 * The split copy. One side leads and can finish alone; it invites the other, which helps if it is
 * polling.
 */
#pragma once

#include "link/shm/visit.h"
#include "proto/input.h"

/*
 * Copies op->end bytes between its buffer and op->copy.theirs, which lies in the window with this
 * serial and the key op->tag unless `window` is 0. Then calls its protocol's `copied`.
 */
void weft_share_lead(struct weft_op *op, enum weft_direction direction, uint64_t window);
/* Takes up an invitation whose iovecs remain in `body`. Afterwards a send awaits its answer. */
enum weft_verdict weft_share_help(struct weft_op *op, const struct weft_help *help,
				  struct weft_body *body, enum weft_direction direction);
bool weft_share_progress(struct weft_conn *conn);

static inline bool weft_share_has_work(const struct weft_conn *conn)
{
	return conn->ops[WEFT_COPYING] || conn->ops[WEFT_RELAYING];
}
