/* Inserting addresses into an address vector, as bytes or by host and port. */
#include "api/av.h"
#include "base/log.h"
#include "proto/directory.h"
#include "queue/eq.h"

#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One call that inserts, and where its outcomes go. */
struct insertion {
	struct weft_av *av;
	fi_addr_t *indexes;
	int *errors;
	struct weft_eq *eq;
	void *context;
	size_t tried;
	int inserted;
};

static int insertion_begin(struct insertion *insertion, struct fid_av *fid, size_t count,
			   fi_addr_t *indexes, uint64_t flags, void *context)
{
	struct weft_av *av = weft_av_of(&fid->fid);

	*insertion = (struct insertion){.av = av, .indexes = indexes, .context = context};
	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return weft_refuse(FI_EBADFLAGS, AV,
				   "insertion takes only FI_MORE and FI_SYNC_ERR");
	if (av->read_only)
		return weft_refuse(FI_EACCES, AV, "the AV is read-only");
	if (count > INT_MAX)
		return weft_refuse(FI_EINVAL, AV, "too many addresses for one call");
	if (flags & FI_SYNC_ERR && (av->asynchronous || !context))
		return weft_refuse(FI_EINVAL, AV, "FI_SYNC_ERR needs an array, and no FI_EVENT");
	if (av->asynchronous && !av->eq)
		return weft_refuse(FI_ENOEQ, AV, "an AV opened with FI_EVENT needs an EQ");
	insertion->errors = flags & FI_SYNC_ERR ? context : NULL;
	insertion->eq = av->asynchronous ? weft_eq_queue(av->eq) : NULL;
	return 0;
}

/* Under the domain's lock. `address` is NULL if the caller's could not be read. */
static void insert_next(struct insertion *insertion, const struct weft_address *address)
{
	size_t position = insertion->tried++;
	fi_addr_t index = FI_ADDR_NOTAVAIL;
	int ret = -FI_EINVAL;

	if (address && weft_socket_port(&address->socket))
		ret = weft_directory_insert(insertion->av->directory, address, &index);
	else
		weft_info(AV, "address %zu of the call %s", position,
			  address ? "has no port" : "is not valid");

	insertion->inserted += !ret;
	if (insertion->indexes)
		insertion->indexes[position] = index;
	if (insertion->errors)
		insertion->errors[position] = -ret;
	if (ret && insertion->eq)
		weft_eq_post_error(insertion->eq,
				   &(struct fi_eq_err_entry){.fid = &insertion->av->fid.fid,
							     .context = insertion->context,
							     .data = position,
							     .err = -ret,
							     .prov_errno = -ret});
}

static int insertion_end(const struct insertion *insertion)
{
	const struct fi_eq_entry entry = {&insertion->av->fid.fid, insertion->context,
					  insertion->inserted};

	return insertion->eq ? weft_eq_post(insertion->eq, FI_AV_COMPLETE, &entry)
			     : insertion->inserted;
}

int weft_av_insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *indexes,
		   uint64_t flags, void *context)
{
	struct weft_domain *domain = weft_av_of(&fid->fid)->domain;
	const uint8_t *next = addresses;
	size_t stride = weft_address_size(domain->address_format);
	struct insertion insertion;
	int ret = insertion_begin(&insertion, fid, count, indexes, flags, context);

	if (ret)
		return ret;
	if (count && !addresses)
		return weft_refuse(FI_EINVAL, AV, "the addresses are missing");
	weft_lock(&domain->lock);
	for (size_t i = 0; i < count; i++, next += stride) {
		struct weft_address address;
		int size = weft_address_import(&address, domain->address_format, next, SIZE_MAX);

		insert_next(&insertion, size < 0 ? NULL : &address);
		/* A bad FI_SOCKADDR is taken to be as long as the one before it. */
		if (size > 0)
			stride = size;
	}
	weft_unlock(&domain->lock);
	return insertion_end(&insertion);
}

static void advance_address(union weft_socket_address *socket, size_t steps)
{
	bool v6 = socket->any.sa_family == AF_INET6;
	uint8_t *bytes = v6 ? socket->v6.sin6_addr.s6_addr : (uint8_t *)&socket->v4.sin_addr;

	for (size_t i = v6 ? sizeof(struct in6_addr) : sizeof(struct in_addr); i--;) {
		steps += bytes[i];
		bytes[i] = steps & UINT8_MAX;
		steps >>= CHAR_BIT;
	}
}

/* The host `steps` after query.node: a later IP address, or a name with a higher suffix. */
static int resolve_later_host(union weft_socket_address *socket, struct weft_host_query query,
			      size_t steps)
{
	const char *node = query.node;
	char name[NI_MAXHOST];

	if (!steps || strchr(node, ':') || !node[strspn(node, "0123456789.")]) {
		int ret = weft_socket_resolve(socket, &query);

		if (!ret)
			advance_address(socket, steps);
		return ret;
	}

	int stem = (int)strlen(node), digits = 0;
	for (; stem && isdigit((unsigned char)node[stem - 1]); stem--)
		digits++;
	if (!digits)
		return weft_refuse(FI_EINVAL, AV, "node \"%s\" has no number to count from", node);
	snprintf(name, sizeof(name), "%.*s%0*llu", stem, node, digits,
		 strtoull(node + stem, NULL, 10) + steps);
	query.node = name;
	return weft_socket_resolve(socket, &query);
}

static void insert_ports(struct insertion *insertion, struct weft_address *first, size_t count)
{
	size_t port = first ? weft_socket_port(&first->socket) : 0;

	weft_lock(&insertion->av->domain->lock);
	for (size_t i = 0; i < count; i++, port++) {
		if (first)
			weft_socket_set_port(&first->socket, port);
		insert_next(insertion, port <= UINT16_MAX ? first : NULL);
	}
	weft_unlock(&insertion->av->domain->lock);
}

int weft_av_insertsym(struct fid_av *fid, const char *node, size_t node_count, const char *service,
		      size_t service_count, fi_addr_t *indexes, uint64_t flags, void *context)
{
	const struct weft_host_query query = {
		.node = node,
		.service = service,
		.family = weft_format_family(weft_av_of(&fid->fid)->domain->address_format),
		.preferred_family = AF_INET};
	struct insertion insertion;
	size_t count;

	if (!node || !service)
		return weft_refuse(FI_EINVAL, AV, "the node or the service is missing");
	if (__builtin_mul_overflow(node_count, service_count, &count))
		count = SIZE_MAX;
	int ret = insertion_begin(&insertion, fid, count, indexes, flags, context);
	if (ret)
		return ret;
	for (size_t i = 0; insertion.tried < count; i++) {
		struct weft_address address = {0};

		ret = resolve_later_host(&address.socket, query, i);
		insert_ports(&insertion, ret ? NULL : &address, service_count);
	}
	return insertion_end(&insertion);
}

int weft_av_insertsvc(struct fid_av *fid, const char *node, const char *service, fi_addr_t *index,
		      uint64_t flags, void *context)
{
	return weft_av_insertsym(fid, node, 1, service, 1, index, flags, context);
}
