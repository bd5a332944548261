/* The target's side of RMA and atomics. */
#pragma once

#include "proto/input.h"

enum weft_verdict weft_take_write(struct weft_conn *conn, struct weft_body *body);
enum weft_verdict weft_take_read(struct weft_conn *conn, struct weft_body *body);
enum weft_verdict weft_take_atomic(struct weft_conn *conn, struct weft_body *body);
enum weft_verdict weft_take_notice(struct weft_conn *conn, struct weft_body *body);
enum weft_verdict weft_take_help_access(struct weft_conn *conn, struct weft_body *body);
void weft_serve_end(struct weft_op *op, const struct weft_fault *fault);
