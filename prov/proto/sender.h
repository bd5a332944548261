/* What sends and accesses share when they need an operation. */
#pragma once

#include "proto/conn.h"

/* An operation on the conn to `to`, which is dialed if need be. */
int weft_sender_begin(struct weft_sender *sender, enum weft_role role, fi_addr_t to, size_t size,
		      struct weft_op **op);
/* Takes back one that could not be accepted, and makes progress so that a retry can be. */
void weft_sender_undo(struct weft_sender *sender, struct weft_op *op);
