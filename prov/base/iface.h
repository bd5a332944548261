/* Chooses the network interface that endpoints listen on. */
#pragma once

#include "base/address.h"

#include <net/if.h>

struct weft_iface {
	char name[IF_NAMESIZE];
	union weft_socket_address socket; /* With port 0. */
};

/*
 * `preference` is FI_WEFT_IFACE, perhaps empty; `family` may be AF_UNSPEC. Logs the reason and
 * returns -FI_ENODATA if nothing fits.
 */
int weft_iface_choose(struct weft_iface *iface, const char *preference, int family);

bool weft_iface_preference_is_valid(const char *preference);

/* The local address, with port 0, that the routing table pairs with `peer`. Sends nothing. */
int weft_iface_toward(union weft_socket_address *local, const union weft_socket_address *peer);
