/* What sends and accesses share when they need an operation. */
#pragma once

#include "proto/conn.h"

/* An operation on `conn`, from weft_conn_if_clear. For NULL it finds or dials the conn to `to`. */
int weft_sender_begin(struct weft_sender *sender, struct weft_conn *conn, enum weft_role role,
		      fi_addr_t to, size_t size, struct weft_op **op);
/* Takes back one that could not be accepted, and makes progress so that a retry can be. */
void weft_sender_undo(struct weft_sender *sender, struct weft_op *op);
/* `fault` is NULL on success. */
void weft_sender_report(const struct weft_op *op, const struct weft_fault *fault);
