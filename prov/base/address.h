/* An endpoint's address: the socket address of its listener, then its token. */
#pragma once

#include <assert.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WEFT_TOKEN_SIZE 16
#define WEFT_ADDRESS_TEXT_SIZE 72

/* Bytes that carry no meaning are zero, so equal addresses compare and hash equal. */
union weft_socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct weft_address {
	union weft_socket_address socket;
	uint8_t token[WEFT_TOKEN_SIZE]; /* Zero in a public address. */
};
static_assert(sizeof(struct weft_address) == 44, "users store and exchange addresses");

/* Who an endpoint is, without its secret: what it says of itself when it dials. */
struct weft_identity {
	union weft_socket_address socket;
	uint8_t token_hash[WEFT_TOKEN_SIZE];
};
static_assert(sizeof(struct weft_identity) == 44, "greetings carry identities");

struct weft_address_text {
	char text[WEFT_ADDRESS_TEXT_SIZE];
};

/* "192.0.2.1:80" or "[::1]:80". */
struct weft_address_text weft_socket_text(const union weft_socket_address *socket);
socklen_t weft_socket_size(const union weft_socket_address *socket);
uint16_t weft_socket_port(const union weft_socket_address *socket);
void weft_socket_set_port(union weft_socket_address *socket, uint16_t port);
bool weft_socket_is_wildcard(const union weft_socket_address *socket);

bool weft_address_is_public(const struct weft_address *address);
struct weft_identity weft_address_identity(const struct weft_address *address);

/*
 * Reads a user's address in a libfabric format (FI_FORMAT_UNSPEC or FI_SOCKADDR*), from at most
 * `size` bytes of any alignment. Returns the bytes it took, or -FI_EINVAL.
 */
int weft_address_import(struct weft_address *address, uint32_t format, const uint8_t *bytes,
			size_t size);

/* Writes as much as fits in *size, sets *size to the whole length; -FI_ETOOSMALL if cut. */
int weft_address_export(const struct weft_address *address, uint32_t format, uint8_t *bytes,
			size_t *size);

/* The length of an address in `format`; for FI_SOCKADDR, the shortest. 0 for a foreign format. */
size_t weft_address_size(uint32_t format);
/* The only family that `format` can hold, or AF_UNSPEC. */
int weft_format_family(uint32_t format);

/* Copies an IPv4 or IPv6 address from the C library, clearing the bytes without meaning. */
union weft_socket_address weft_socket_from(const struct sockaddr *raw);

/* A host and a port as text, each of which may be NULL: the loopback address, and port 0. */
struct weft_host_query {
	const char *node, *service;
	int family;	      /* Required, or AF_UNSPEC. */
	int preferred_family; /* For a host that has both. */
	bool numeric;	      /* No name lookup. */
};

/* Logs the reason and returns -FI_ENODATA if there is no such host or port. */
int weft_socket_resolve(union weft_socket_address *socket, const struct weft_host_query *query);
