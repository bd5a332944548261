/* Which device, port, GID and partition an endpoint uses. */
#pragma once

#include "base/address.h"
#include "base/settings.h"

#include <infiniband/verbs.h>

struct weft_verbs_choice {
	uint8_t port_number, gid_index;
	uint16_t pkey_index;
	union ibv_gid gid;
	struct ibv_port_attr port;
	int error; /* Of the call that failed, if that is the obstacle. */
};

/*
 * Opens the best device for an endpoint that listens on `home`. Otherwise returns NULL and says
 * why in `obstacle`, which is NULL too if the machine has no active port and none was asked for.
 */
struct ibv_context *weft_verbs_choose(const struct weft_verbs_settings *settings,
				      const union weft_socket_address *home,
				      struct weft_verbs_choice *choice, const char **obstacle);
