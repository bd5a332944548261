/*
 * A split copy whose sender passes its pieces through the ring. Each piece is one frame, so the
 * receiver never waits for one that is claimed. While pieces flow, neither side copies directly.
 */
#pragma once

#include "proto/input.h"

#define WEFT_RELAYED_PIECE WEFT_SHM_LARGEST_PAYLOAD

/* Every leader calls these as it starts and finishes, for the timing. */
void weft_relay_note_start(const struct weft_op *op, bool in_exchange);
void weft_relay_note_finish(const struct weft_op *op, bool in_exchange);

/* The receiver's side. Whether a copy that has not begun should be relayed. */
bool weft_relay_suits(const struct weft_op *op);
/* Returns the flags for its invitation. */
unsigned weft_relay_ask(struct weft_op *op);
bool weft_relay_is_fed(const struct weft_conn *conn);
enum weft_verdict weft_take_piece(struct weft_conn *conn, struct weft_body *body);

/* The sender's side. */
void weft_relay_accept(struct weft_op *op, unsigned flags);
bool weft_relay_has_room(struct weft_conn *conn);
bool weft_relay_is_draining(const struct weft_conn *conn);
/* Needs room. */
void weft_relay_send(struct weft_op *op, size_t index);
