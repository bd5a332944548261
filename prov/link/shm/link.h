/* The shared-memory link. */
#pragma once

#include "link/link.h"

extern const struct weft_link_ops weft_shm_ops;

struct weft_shm_port;

/* Stops waiting for the peers of closed links to let go of their lanes. */
void weft_shm_close_remnants(struct weft_shm_port *port);

static inline struct weft_link *weft_shm_link_of(struct weft_shm_link *shm)
{
	return (struct weft_link *)((uint8_t *)shm - offsetof(struct weft_link, shm));
}
