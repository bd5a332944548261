/* Choosing the interface, the port and the token. */
#include "link/bind.h"

#include "base/iface.h"
#include "base/log.h"
#include "base/system.h"

#include <sodium.h>
#include <string.h>
#include <unistd.h>

/* For ports that the kernel chooses, whose local name may yet be taken. */
#define EPHEMERAL_TRIES 64

int weft_tcp_socket(const union weft_socket_address *address)
{
	return weft_new_fd(
		socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

union weft_socket_address weft_socket_name(int fd)
{
	union weft_socket_address name;
	socklen_t size = sizeof(name);

	memset(&name, 0, sizeof(name));
	getsockname(fd, &name.any, &size);
	return name;
}

static int bind_network(struct weft_watch *watch, union weft_socket_address *address, bool listens)
{
	int fd = weft_tcp_socket(address), reuse = 1;
	int ret = fd < 0 ? fd : weft_watch_open(watch, fd, 0, NULL);

	if (ret)
		return ret;
	/* A restart must not wait out its predecessor's connections. */
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse));
	if (bind(fd, &address->any, weft_socket_size(address)))
		return -errno;
	/* Without listening, only this keeps others off the port. */
	reuse = listens;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse));

	union weft_socket_address bound = weft_socket_name(fd);
	if (!bound.any.sa_family)
		return -errno;
	weft_socket_set_port(address, weft_socket_port(&bound));
	return 0;
}

static int bind_local(struct weft_watch *watch, const union weft_socket_address *address)
{
	struct weft_local_name name = weft_greeting_place(address);
	int fd = weft_local_listen(&name);

	if (fd < 0)
		return fd;
	/* A listener's peer is itself. With the overflow uid it could trust no caller. */
	pid_t peer = weft_local_peer(fd);
	if (peer < 0) {
		close(fd);
		return peer == -EACCES ? 0 : peer;
	}
	return weft_watch_open(watch, fd, 0, NULL);
}

static int bind_port(const struct weft_listen_request *request, union weft_socket_address *address,
		     uint16_t port, struct weft_watch *sockets)
{
	weft_socket_set_port(address, port);

	bool listens = request->hello_kind && weft_listens_on_network(request->settings);
	int ret = bind_network(&sockets[WEFT_LINK_TCP], address, listens);

	/* The local name first, so that whoever gets through by TCP could have found it. */
	if (!ret && request->hello_kind && request->settings->links[WEFT_LINK_SHM])
		ret = bind_local(&sockets[WEFT_LINK_SHM], address);
	if (!ret && listens && listen(sockets[WEFT_LINK_TCP].fd, WEFT_BACKLOG_LIMIT))
		ret = -errno;
	if (ret) {
		weft_watch_close(&sockets[WEFT_LINK_SHM]);
		weft_watch_close(&sockets[WEFT_LINK_TCP]);
	}
	return ret;
}

static int bind_any_port(const struct weft_listen_request *request,
			 union weft_socket_address *address, struct weft_watch *sockets)
{
	struct weft_port_range range = request->settings->port_range;
	bool ranged = range.low && request->hello_kind;
	uint32_t count = ranged ? range.high - range.low + 1 : EPHEMERAL_TRIES;
	uint32_t start = randombytes_uniform(count);

	for (uint32_t i = 0; i < count; i++) {
		uint16_t port = ranged ? range.low + (start + i) % count : 0;
		int ret = bind_port(request, address, port, sockets);

		if (ret == -EACCES && ranged)
			weft_print("FI_WEFT_PORT_RANGE: this user may not listen on port %u", port);
		if (ret != -EADDRINUSE)
			return ret;
	}
	if (ranged)
		weft_print("FI_WEFT_PORT_RANGE: every port from %u to %u is taken; the last try "
			   "was %s",
			   range.low, range.high, weft_socket_text(address).text);
	return -FI_EADDRINUSE;
}

int weft_bind(const struct weft_listen_request *request, struct weft_address *address,
	      struct weft_watch *sockets)
{
	union weft_socket_address bound = request->source.socket;
	bool has_source = bound.any.sa_family != AF_UNSPEC;
	uint16_t port = has_source ? weft_socket_port(&bound) : 0;
	struct weft_iface iface = {.socket = bound};
	int ret = 0;

	/* Peers need a real address even for a listener on all of them. */
	if (!has_source || weft_socket_is_wildcard(&bound))
		ret = weft_iface_choose(&iface, request->settings->iface,
					has_source ? bound.any.sa_family : request->family);
	if (ret)
		return ret;
	if (!has_source)
		bound = iface.socket;
	if (!port)
		ret = bind_any_port(request, &bound, sockets);
	else if (request->hello_kind)
		ret = bind_port(request, &bound, port, sockets);
	if (ret)
		return weft_refuse(-ret, EP_CTRL, "cannot listen on %s: %s",
				   weft_socket_text(&bound).text, strerror(-ret));

	*address = request->source;
	address->socket = iface.socket;
	weft_socket_set_port(&address->socket, weft_socket_port(&bound));
	if (!port && !request->is_public && weft_address_is_public(address))
		randombytes_buf(address->token, sizeof(address->token));
	return 0;
}
