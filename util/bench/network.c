/* Resolves, connects and listens. */
#include "network.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fail.h"
#include "parse.h"

enum {
	PATIENCE_SECONDS = 10,
	BACKLOG = 8,
};

static struct addrinfo *resolve(const char *place)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	char port[NI_MAXSERV] = DEFAULT_PORT;
	char text[NI_MAXHOST];
	char *host = text;
	struct addrinfo *found;

	snprintf(text, sizeof(text), "%s", place);

	char *colon = strrchr(text, ':');

	if (colon && (colon == strchr(text, ':') || colon[-1] == ']')) {
		*colon = '\0';
		snprintf(port, sizeof(port), "%zu", parse_number("port", colon + 1, 0, UINT16_MAX));
	}
	if (*host == '[' && host[strlen(host) - 1] == ']') {
		host[strlen(host) - 1] = '\0';
		host++;
	}

	int status = getaddrinfo(host, port, &hints, &found);

	if (status)
		fail("cannot resolve '%s': %s", host, gai_strerror(status));
	return found;
}

/* Accepted sockets inherit these. */
static bool configure(int fd)
{
	struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
	int on = 1;

	return !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) &&
	       !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	       !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) &&
	       !setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
}

static bool attach(int fd, const struct addrinfo *address, bool listens)
{
	if (listens)
		return !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, BACKLOG);
	return !connect(fd, address->ai_addr, address->ai_addrlen);
}

static int open_socket(const char *place, bool listens)
{
	struct addrinfo *found = resolve(place);

	for (const struct addrinfo *address = found; address; address = address->ai_next) {
		int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd < 0)
			continue;
		if (configure(fd) && attach(fd, address, listens)) {
			freeaddrinfo(found);
			return fd;
		}
		close(fd);
	}
	fail_errno("cannot %s %s", listens ? "listen on" : "reach 'weft_bench serve' at", place);
}

int network_connect(const char *place)
{
	return open_socket(place, false);
}

int network_listen(const char *place)
{
	return open_socket(place, true);
}

int network_accept(int listener, int milliseconds)
{
	struct pollfd waiting = {.fd = listener, .events = POLLIN};

	return poll(&waiting, 1, milliseconds) == 1 ? accept4(listener, NULL, NULL, SOCK_CLOEXEC)
						    : -1;
}

/* Leaves `node` and `port` alone for a Unix socket. */
static void describe(int socket, struct node *node, char port[NI_MAXSERV])
{
	struct sockaddr_storage address = {0};
	socklen_t length = sizeof(address);

	if (getsockname(socket, (struct sockaddr *)&address, &length))
		fail_errno("getsockname");
	if (address.ss_family != AF_UNIX &&
	    getnameinfo((struct sockaddr *)&address, length, node->text, sizeof(node->text), port,
			NI_MAXSERV, NI_NUMERICHOST | NI_NUMERICSERV))
		fail("cannot tell this end's address");
}

struct node network_local_node(int socket)
{
	struct node node = {"127.0.0.1"};
	char port[NI_MAXSERV];

	describe(socket, &node, port);
	return node;
}

unsigned network_local_port(int socket)
{
	char port[NI_MAXSERV] = "0";
	struct node node;

	describe(socket, &node, port);
	return strtoul(port, NULL, 10);
}
