/*
 * What a peer sent on a link that is lost takes effect before anything on a later link from its
 * address. Otherwise a dead process's write could undo the completed write of its successor.
 */
#pragma once

#include "proto/conn.h"

/* The conn has opened. It ends the links of an earlier life, and waits for those that are lost. */
void weft_succession_begin(struct weft_conn *conn);
/* One of the peer's conns has closed. */
void weft_succession_review(struct weft_peer *peer);
