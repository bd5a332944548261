/* fi_getinfo: works out the addresses, and answers with each offer that meets the hints. */
#include "api/hints.h"
#include "api/objects.h"
#include "base/iface.h"
#include "base/log.h"

/* The core's private flag for a utility provider that seeks one to layer itself over. */
#define LAYERING_QUERY (UINT64_C(1) << 59)

struct query {
	const char *node, *service;
	uint64_t flags;
	const struct fi_info *hints;
	const char *preference;
};

/* An address of family AF_UNSPEC is absent. */
struct route {
	struct weft_address source, destination;
};

static int family_of(const struct weft_address *address)
{
	return address->socket.any.sa_family;
}

static bool names_host(const struct query *query)
{
	return query->node || query->service;
}

static int import_hint(struct weft_address *address, const char *name, uint32_t format,
		       const uint8_t *bytes, size_t size)
{
	if (bytes && weft_address_import(address, format, bytes, size) < 0)
		return weft_refuse(FI_ENODATA, CORE, "info.%s is not a Weft address", name);
	return 0;
}

/* The node and service replace the hint for the same end. */
static int import_hints(struct route *route, const struct query *query)
{
	const struct fi_info *hints = query->hints;
	bool names_source = names_host(query) && query->flags & FI_SOURCE;
	bool names_destination = names_host(query) && !names_source;
	int ret = import_hint(&route->source, "src_addr", hints->addr_format,
			      names_source ? NULL : hints->src_addr, hints->src_addrlen);

	return ret ? ret
		   : import_hint(&route->destination, "dest_addr", hints->addr_format,
				 names_destination ? NULL : hints->dest_addr, hints->dest_addrlen);
}

/* A service without a node listens on every interface, unless the user has chosen one. */
static void fill_in_host(union weft_socket_address *source, const struct weft_iface *iface,
			 const char *preference)
{
	uint16_t port = weft_socket_port(source);

	*source = iface->socket;
	if (port && !*preference)
		*source = (union weft_socket_address){.v6.sin6_family = source->any.sa_family};
	weft_socket_set_port(source, port);
}

static int resolve_host(struct route *route, const struct query *query,
			const struct weft_iface *iface, int family)
{
	bool is_source = query->flags & FI_SOURCE;
	union weft_socket_address *socket =
		is_source ? &route->source.socket : &route->destination.socket;
	const struct weft_host_query host = {.node = query->node,
					     .service = query->service,
					     .family = family,
					     .preferred_family = iface->socket.any.sa_family,
					     .numeric = query->flags & FI_NUMERICHOST};
	int ret = weft_socket_resolve(socket, &host);

	if (!ret && is_source && !query->node)
		fill_in_host(socket, iface, query->preference);
	return ret;
}

static int choose_source(struct route *route, const char *preference, struct weft_iface *iface)
{
	int family = family_of(&route->destination);

	if (family && !*preference)
		return weft_iface_toward(&route->source.socket, &route->destination.socket);
	int ret = family ? weft_iface_choose(iface, preference, family) : 0;
	route->source.socket = iface->socket;
	return ret;
}

static int find_route(struct route *route, const struct query *query)
{
	struct weft_iface iface;
	int ret = import_hints(route, query);

	if (ret)
		return ret;
	int family = family_of(&route->source)	      ?: family_of(&route->destination) ?: weft_format_family(query->hints->addr_format);
	ret = weft_iface_choose(&iface, query->preference, family);
	if (!ret && names_host(query))
		ret = resolve_host(route, query, &iface, family);
	if (!ret && !family_of(&route->source))
		ret = choose_source(route, query->preference, &iface);
	if (!ret)
		weft_info(CORE, "the source address is %s",
			  weft_socket_text(&route->source.socket).text);
	return ret;
}

/* The leading bytes of an address are the socket address, so every format can point at it. */
static void set_addresses(struct fi_info *info, struct route *route, uint32_t format)
{
	if (format == FI_SOCKADDR)
		format = family_of(&route->source) == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
	info->addr_format = format;
	info->src_addr = &route->source;
	info->src_addrlen = weft_address_size(format);
	if (family_of(&route->destination)) {
		info->dest_addr = &route->destination;
		info->dest_addrlen = info->src_addrlen;
	}
}

static const struct weft_offer *next_fit(const struct weft_offer *offer,
					 const struct weft_attrs *hints)
{
	while (offer->name && !weft_hints_fit(hints, offer))
		offer++;
	return offer->name ? offer : NULL;
}

int weft_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		 const struct fi_info *hints, struct fi_info **info)
{
	struct weft_settings settings;
	struct weft_attrs wanted, answer;
	struct route route = {.source.socket.v6 = {0}, .destination.socket.v6 = {0}};
	const struct query query = {node, service, flags, &wanted.info, settings.iface};
	struct fi_info *list = NULL, **end = &list;

	if (flags & LAYERING_QUERY)
		return weft_refuse(FI_ENODATA, CORE, "Weft needs no utility provider above it");
	weft_attrs_init(&wanted, hints);
	const struct weft_offer *offer = next_fit(weft_offers, &wanted);
	if (!offer)
		return -FI_ENODATA;
	int ret = weft_settings_read(&settings);
	if (!ret)
		ret = find_route(&route, &query);
	if (ret)
		return ret;

	for (; offer; offer = next_fit(offer + 1, &wanted)) {
		weft_hints_answer(&answer, &wanted, offer,
				  hints && FI_VERSION_LT(version, FI_VERSION(1, 5)));
		answer.rx_attr.total_buffered_recv = settings.unexpected_limit;
		set_addresses(&answer.info, &route, wanted.info.addr_format);
		/* The library allocates, since its structures may be longer than ours. */
		*end = fi_dupinfo(&answer.info);
		if (!*end) {
			fi_freeinfo(list);
			return weft_refuse(FI_ENOMEM, CORE, "no memory for an fi_info");
		}
		if (offer->type == FI_EP_MSG)
			(*end)->handle = wanted.info.handle;
		end = &(*end)->next;
	}
	*info = list;
	return 0;
}
