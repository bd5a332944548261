/* Where an endpoint or a passive endpoint listens. */
#pragma once

#include "link/listener.h"

#include <rdma/fabric.h>

/* From the info's source address and format. Puts its ep_attr->auth_key into the settings. */
int weft_place_of(struct weft_listen_request *place, struct weft_settings *settings,
		  const struct fi_info *info);
/* fi_setname, for a listener that has not started. On failure it keeps its address. */
int weft_place_change(struct weft_listener *listener, uint32_t format, const uint8_t *address,
		      size_t size);
