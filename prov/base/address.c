/* Addresses to and from users' formats and text. */
#include "base/address.h"

#include "base/log.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_v6(const union weft_socket_address *socket)
{
	return socket->any.sa_family == AF_INET6;
}

struct weft_address_text weft_socket_text(const union weft_socket_address *socket)
{
	struct weft_address_text result;
	char host[INET6_ADDRSTRLEN];

	if (is_v6(socket))
		inet_ntop(AF_INET6, &socket->v6.sin6_addr, host, sizeof(host));
	else
		inet_ntop(AF_INET, &socket->v4.sin_addr, host, sizeof(host));
	snprintf(result.text, sizeof(result.text), is_v6(socket) ? "[%s]:%u" : "%s:%u", host,
		 weft_socket_port(socket));
	return result;
}

socklen_t weft_socket_size(const union weft_socket_address *socket)
{
	return is_v6(socket) ? sizeof(socket->v6) : sizeof(socket->v4);
}

uint16_t weft_socket_port(const union weft_socket_address *socket)
{
	return ntohs(is_v6(socket) ? socket->v6.sin6_port : socket->v4.sin_port);
}

void weft_socket_set_port(union weft_socket_address *socket, uint16_t port)
{
	if (is_v6(socket))
		socket->v6.sin6_port = htons(port);
	else
		socket->v4.sin_port = htons(port);
}

bool weft_socket_is_wildcard(const union weft_socket_address *socket)
{
	return is_v6(socket) ? IN6_IS_ADDR_UNSPECIFIED(&socket->v6.sin6_addr)
			     : socket->v4.sin_addr.s_addr == INADDR_ANY;
}

union weft_socket_address weft_socket_from(const struct sockaddr *raw)
{
	union weft_socket_address socket = {.v6 = {0}};

	if (raw->sa_family != AF_INET6) {
		memcpy(&socket, raw, offsetof(struct sockaddr_in, sin_zero));
		return socket;
	}
	memcpy(&socket, raw, sizeof(socket.v6));
	socket.v6.sin6_flowinfo = 0;
	if (!IN6_IS_ADDR_LINKLOCAL(&socket.v6.sin6_addr))
		socket.v6.sin6_scope_id = 0;
	return socket;
}

/* getaddrinfo would take a larger number modulo 65536. */
static bool is_port_in_range(const char *service)
{
	char *end;
	unsigned long port = strtoul(service, &end, 10);

	return *end || port <= UINT16_MAX;
}

int weft_socket_resolve(union weft_socket_address *socket, const struct weft_host_query *query)
{
	const struct addrinfo hints = {.ai_family = query->family,
				       .ai_socktype = SOCK_STREAM,
				       .ai_flags = query->numeric ? AI_NUMERICHOST : 0};
	const char *service = query->service ? query->service : "0";
	struct addrinfo *found;

	if (!is_port_in_range(service))
		return weft_refuse(FI_ENODATA, CORE, "service \"%s\" is not a port", service);
	int error = getaddrinfo(query->node, service, &hints, &found);
	if (error)
		return weft_refuse(FI_ENODATA, CORE,
				   "cannot resolve node \"%s\", service \"%s\": %s",
				   query->node ? query->node : "", service, gai_strerror(error));

	const struct addrinfo *chosen = found;
	while (chosen->ai_family != query->preferred_family && chosen->ai_next)
		chosen = chosen->ai_next;
	if (chosen->ai_family != query->preferred_family)
		chosen = found;
	*socket = weft_socket_from(chosen->ai_addr);
	freeaddrinfo(found);
	return 0;
}

bool weft_address_is_public(const struct weft_address *address)
{
	return sodium_is_zero(address->token, sizeof(address->token));
}

struct weft_identity weft_address_identity(const struct weft_address *address)
{
	static const uint8_t purpose[] = "weft identity";
	struct weft_identity identity = {.socket = address->socket};

	if (!weft_address_is_public(address))
		crypto_generichash(identity.token_hash, sizeof(identity.token_hash), purpose,
				   sizeof(purpose), address->token, sizeof(address->token));
	return identity;
}

size_t weft_address_size(uint32_t format)
{
	switch (format) {
	case FI_FORMAT_UNSPEC:
		return sizeof(struct weft_address);
	case FI_SOCKADDR:
	case FI_SOCKADDR_IN:
		return sizeof(struct sockaddr_in);
	case FI_SOCKADDR_IN6:
		return sizeof(struct sockaddr_in6);
	default:
		return 0;
	}
}

int weft_format_family(uint32_t format)
{
	if (format == FI_SOCKADDR_IN)
		return AF_INET;
	return format == FI_SOCKADDR_IN6 ? AF_INET6 : AF_UNSPEC;
}

static size_t length_in(uint32_t format, const struct weft_address *address)
{
	return format == FI_FORMAT_UNSPEC ? sizeof(*address) : weft_socket_size(&address->socket);
}

int weft_address_import(struct weft_address *address, uint32_t format, const uint8_t *bytes,
			size_t size)
{
	struct weft_address raw = {.socket.v6 = {0}};
	sa_family_t *family = &raw.socket.any.sa_family;

	if (!weft_address_size(format))
		return weft_refuse(FI_EINVAL, AV, "address format %u is not supported", format);
	if (!bytes || size < sizeof(*family))
		return weft_refuse(FI_EINVAL, AV, "the address is missing");
	memcpy(family, bytes, sizeof(*family));

	int required = weft_format_family(format);
	if (required ? *family != required : *family != AF_INET && *family != AF_INET6)
		return weft_refuse(FI_EINVAL, AV, "address family %u does not fit format %u",
				   *family, format);
	size_t length = length_in(format, &raw);
	if (size < length)
		return weft_refuse(FI_EINVAL, AV, "the address has %zu of its %zu bytes", size,
				   length);
	memcpy(&raw, bytes, length);
	raw.socket = weft_socket_from(&raw.socket.any);
	*address = raw;
	return (int)length;
}

int weft_address_export(const struct weft_address *address, uint32_t format, uint8_t *bytes,
			size_t *size)
{
	size_t length = length_in(format, address);
	size_t room = bytes ? *size : 0;

	if (room)
		memcpy(bytes, address, room < length ? room : length);
	*size = length;
	return room < length ? -FI_ETOOSMALL : 0;
}
