/* The ranks' alarms bound these waits. */
#include "stranger.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct place {
	union {
		struct sockaddr any;
		struct sockaddr_in6 network;
		struct sockaddr_un local;
	};
	socklen_t size;
	int socket;
};

static struct place open_place(const struct address *address, enum weft_link_kind kind)
{
	struct place place = {.network = address->socket, .size = sizeof(struct sockaddr_in)};
	struct address_text text = address_text(address);

	if (kind == WEFT_LINK_SHM) {
		place.local = (struct sockaddr_un){.sun_family = AF_UNIX};
		place.size = offsetof(struct sockaddr_un, sun_path) + 1 +
			     sprintf(place.local.sun_path + 1, "weft/%s:%s", text.host, text.port);
	}
	place.socket = socket(place.any.sa_family,
			      kind == WEFT_LINK_SHM ? SOCK_SEQPACKET : SOCK_STREAM, 0);
	expect(place.socket >= 0);
	return place;
}

int stranger_connect(const struct address *address, enum weft_link_kind kind)
{
	struct place place = open_place(address, kind);

	expect_ok(connect(place.socket, &place.any, place.size));
	return place.socket;
}

int stranger_listen(const struct address *address, enum weft_link_kind kind)
{
	struct place place = open_place(address, kind);

	expect_ok(setsockopt(place.socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)));
	expect_ok(bind(place.socket, &place.any, place.size));
	expect_ok(listen(place.socket, SOMAXCONN));
	return place.socket;
}

int stranger_accept(int listener)
{
	int socket = accept(listener, NULL, NULL);

	expect(socket >= 0);
	return socket;
}

void stranger_send(int socket, const void *bytes, size_t size)
{
	expect(send(socket, bytes, size, MSG_NOSIGNAL) >= 0 || errno == EPIPE ||
	       errno == ECONNRESET);
}

void stranger_receive(int socket, void *bytes, size_t size)
{
	expect_equal(recv(socket, bytes, size, MSG_WAITALL), size);
}

size_t stranger_await_hang_up(int socket)
{
	uint8_t bytes[4096];
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof(bytes)}, .msg_iovlen = 1};
	size_t total = 0;

	for (ssize_t size; (size = recvmsg(socket, &message, 0)) > 0; total += size)
		expect_that(!(message.msg_flags & MSG_CTRUNC), "a stranger was given a descriptor");
	close(socket);
	return total;
}
