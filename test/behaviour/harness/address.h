/* Endpoint addresses: a socket address, then a token. */
#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <rdma/fi_endpoint.h>

struct address {
	union {
		struct sockaddr_in6 socket;
		uint8_t bytes[64];
	};
	size_t size;
};

struct address_text {
	char host[INET6_ADDRSTRLEN];
	char port[NI_MAXSERV];
};

struct address address_of(struct fid_ep *ep);
struct address_text address_text(const struct address *address);
void expect_names_address(const char *text, const struct address *address);
