/* Takes an address: a TCP port, and the abstract Unix socket named after it. */
#pragma once

#include "link/listener.h"

/* Under the service lock. Opens sockets[WEFT_LINK_TCP] and, for local peers, [WEFT_LINK_SHM]. */
int weft_bind(const struct weft_listen_request *request, struct weft_address *address,
	      struct weft_watch *sockets);

/* A non-blocking TCP socket, or -errno. */
int weft_tcp_socket(const union weft_socket_address *address);

/* The address that a socket is bound to. */
union weft_socket_address weft_socket_name(int fd);

static inline bool weft_listens_on_network(const struct weft_settings *settings)
{
	return settings->links[WEFT_LINK_TCP] || settings->links[WEFT_LINK_VERBS];
}
