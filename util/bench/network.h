/* The TCP connections between weft_bench and its server. A failure ends the program. */
#pragma once

#include <netinet/in.h>

#define DEFAULT_PORT "47611"

/* A numeric IP address. */
struct node {
	char text[INET6_ADDRSTRLEN];
};

/* `place` is HOST, HOST:PORT, an IPv6 address, or [IPV6]:PORT. */
int network_connect(const char *place);
int network_listen(const char *place);

/* Negative if nobody connects in time, or the connection is already lost. */
int network_accept(int listener, int milliseconds);

/* This end's address, which the fabric is to use too. Loopback for a Unix socket. */
struct node network_local_node(int socket);
unsigned network_local_port(int socket);
