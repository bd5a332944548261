/* The dialer's side of a greeting. Everything here runs under the service lock. */
#pragma once

#include "link/greeting.h"
#include "link/link.h"

/* A connected Unix socket if the peer is local and this user's; -ECONNREFUSED if it is not. */
int weft_dial_locally(const union weft_socket_address *target);

/* Greets over `fd` from weft_dial_locally, or over TCP if it is -1. Failures come as news. */
int weft_dial_start(struct weft_link *link, const struct weft_address *target,
		    const struct weft_greeting *hello, int fd);
/* Returns the time until which it needs no other. */
uint64_t weft_dial_tick(struct weft_link *link);
/* More local hellos would only queue for the user's limit on descriptors in flight. */
bool weft_dial_must_wait(const struct weft_port *port, const union weft_socket_address *target);
void weft_dial_stop(struct weft_link *link);
