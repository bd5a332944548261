/*
 * Flow control for messages. A sender spends credit on the memory that a message would take if no
 * receive were posted; the receiver grants more as its memory allows.
 */
#pragma once

#include "proto/conn.h"

/* What a peer may always have waiting, and may send before the link opens. */
#define WEFT_CREDIT_RESERVE (16 * WEFT_KIB)

uint32_t weft_credit_allowance(const struct weft_port *port, size_t number);
void weft_credit_open(struct weft_conn *conn);
void weft_credit_close(struct weft_conn *conn);
void weft_credit_renew(struct weft_conn *conn);

/* For a message that has arrived, whose cost is within conn->promised. */
WEFT_INLINE void weft_credit_charge(struct weft_conn *conn, size_t cost)
{
	conn->promised -= cost;
	if (weft_unlikely(conn->promised < conn->renew_at))
		weft_credit_renew(conn);
}

/* An unexpected message takes memory, and gives it back. */
void weft_credit_hold(struct weft_conn *conn, size_t cost);
void weft_credit_release(struct weft_conn *conn, size_t cost);
