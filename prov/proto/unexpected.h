/* Messages that arrived before their receive. */
#pragma once

#include "proto/conn.h"

/* Keeps a message, with room for its eager bytes or its sender's iovecs. NULL without memory. */
struct weft_message *weft_unexpected_add(const struct weft_envelope *envelope);
/* Each of these frees it. */
void weft_unexpected_deliver(struct weft_message *message, struct weft_op *op);
void weft_unexpected_drop(struct weft_message *message);
/* Drops those that a closing conn can no longer finish. Claimed ones stay, to fail their receive.
 */
void weft_unexpected_drop_unfinished(struct weft_conn *conn);
