/* The shared-memory link. */
#pragma once

#include "link/link.h"

extern const struct weft_link_ops weft_shm_ops;

static inline struct weft_link *weft_shm_link_of(struct weft_shm_link *shm)
{
	return (struct weft_link *)((uint8_t *)shm - offsetof(struct weft_link, shm));
}
