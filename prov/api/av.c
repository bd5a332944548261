/* The address vector object. A map is a table too: both hand out the directory's indexes. */
#include "api/objects.h"
#include "api/unsupported.h"
#include "base/log.h"
#include "proto/directory.h"
#include "proto/roster.h"
#include "queue/eq.h"

#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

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

static struct weft_av *av_of(struct fid *fid)
{
	return container_of(fid, struct weft_av, fid.fid);
}

static int insertion_begin(struct insertion *insertion, struct fid_av *fid, size_t count,
			   fi_addr_t *indexes, uint64_t flags, void *context)
{
	struct weft_av *av = av_of(&fid->fid);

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

static int av_insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *indexes,
		     uint64_t flags, void *context)
{
	struct weft_domain *domain = av_of(&fid->fid)->domain;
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

static int av_insertsym(struct fid_av *fid, const char *node, size_t node_count,
			const char *service, size_t service_count, fi_addr_t *indexes,
			uint64_t flags, void *context)
{
	const struct weft_host_query query = {
		.node = node,
		.service = service,
		.family = weft_format_family(av_of(&fid->fid)->domain->address_format),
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

static int av_insertsvc(struct fid_av *fid, const char *node, const char *service, fi_addr_t *index,
			uint64_t flags, void *context)
{
	return av_insertsym(fid, node, 1, service, 1, index, flags, context);
}

/* Endpoints hear first, while the index still has its address. */
static int remove_one(struct weft_av *av, fi_addr_t index)
{
	struct weft_av_binding *binding;

	if (weft_directory_at(av->directory, index))
		DL_FOREACH(av->bindings, binding)
			binding->removed(binding, index);
	return weft_directory_remove(av->directory, index);
}

static int av_remove(struct fid_av *fid, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	struct weft_av *av = av_of(&fid->fid);
	int ret = 0;

	if (av->read_only)
		return weft_refuse(FI_EACCES, AV, "the AV is read-only");
	if (flags)
		return weft_refuse(FI_EBADFLAGS, AV, "fi_av_remove takes no flags");
	if (count && !indexes)
		return weft_refuse(FI_EINVAL, AV, "the addresses to remove are missing");
	weft_lock(&av->domain->lock);
	for (size_t i = 0; i < count; i++)
		if (remove_one(av, indexes[i]))
			ret = -FI_EINVAL;
	weft_unlock(&av->domain->lock);
	return ret;
}

static int av_lookup(struct fid_av *fid, fi_addr_t index, void *buffer, size_t *size)
{
	struct weft_av *av = av_of(&fid->fid);

	if (!size)
		return weft_refuse(FI_EINVAL, AV, "the size of the buffer is missing");
	weft_lock(&av->domain->lock);
	const struct weft_address *address = weft_directory_at(av->directory, index);
	/* Unlike in fi_getname, a short buffer is no error here. */
	if (address)
		weft_address_export(address, av->domain->address_format, buffer, size);
	weft_unlock(&av->domain->lock);
	return address ? 0
		       : weft_refuse(FI_EINVAL, AV, "fi_addr %zu is not in the AV", (size_t)index);
}

/* The text ends up in logs, so it leaves the token out. */
static const char *av_straddr(struct fid_av *fid, const void *bytes, char *buffer, size_t *size)
{
	uint32_t format = av_of(&fid->fid)->domain->address_format;
	struct weft_address address;
	struct weft_address_text socket = {"invalid"};

	if (weft_address_import(&address, format, bytes, SIZE_MAX) > 0)
		socket = weft_socket_text(&address.socket);
	*size = snprintf(buffer, buffer ? *size : 0, "weft://%s", socket.text) + 1;
	return buffer;
}

static int av_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct weft_av *av = av_of(fid);

	if (flags)
		return weft_refuse(FI_EBADFLAGS, AV, "fi_av_bind takes no flags");
	if (av->eq)
		return weft_refuse(FI_EINVAL, AV, "the AV already has an EQ");
	return weft_eq_get(eq, &av->eq);
}

static int av_close(struct fid *fid)
{
	struct weft_av *av = av_of(fid);

	weft_lock(&av->domain->lock);
	bool bound = av->bindings;
	weft_unlock(&av->domain->lock);
	if (bound)
		return weft_refuse(FI_EBUSY, AV, "an endpoint still uses the AV");
	if (av->eq) {
		weft_eq_forget(weft_eq_queue(av->eq), fid);
		weft_eq_put(av->eq);
	}
	weft_directory_close(av->directory);
	if (av->roster)
		weft_roster_close(av->roster);
	av->domain->users--;
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = av_close,
	.bind = av_bind,
	.control = weft_no_control,
	.ops_open = weft_no_ops_open,
};

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = av_insert,
	.insertsvc = av_insertsvc,
	.insertsym = av_insertsym,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.av_set = weft_no_av_set,
};

static int check_attributes(const struct fi_av_attr *attr)
{
	if (!attr)
		return weft_refuse(FI_EINVAL, AV, "the AV's attributes are missing");
	if (attr->type > FI_AV_TABLE)
		return weft_refuse(FI_EINVAL, AV, "AV type %d is unknown", attr->type);
	if (attr->flags & ~(FI_EVENT | FI_SYMMETRIC | FI_READ))
		return weft_refuse(FI_EBADFLAGS, AV,
				   "an AV takes only FI_EVENT, FI_SYMMETRIC and FI_READ");
	if (attr->flags & FI_READ && !attr->name)
		return weft_refuse(FI_EINVAL, AV, "only a named AV can be read-only");
	if (attr->rx_ctx_bits < 0 || attr->rx_ctx_bits > 32)
		return weft_refuse(FI_EINVAL, AV, "rx_ctx_bits is %d, not 0 to 32",
				   attr->rx_ctx_bits);
	return 0;
}

int weft_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		 void *context)
{
	struct weft_roster *roster = NULL;
	int ret = check_attributes(attr);

	if (!ret && attr->name)
		ret = weft_roster_open(attr->name, !(attr->flags & FI_READ), &roster);
	if (ret)
		return ret;
	struct weft_av *av = calloc(1, sizeof(*av));
	if (av)
		av->directory = weft_directory_open(roster);
	if (!av || !av->directory) {
		free(av);
		if (roster)
			weft_roster_close(roster);
		return weft_refuse(FI_ENOMEM, AV, "no memory for an AV");
	}
	if (roster)
		attr->map_addr = weft_roster_map(roster);
	av->roster = roster;
	av->read_only = attr->flags & FI_READ;
	av->context_bits = attr->rx_ctx_bits;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid = (struct fid_av){.fid = {FI_CLASS_AV, context, &av_fid_ops}, .ops = &av_ops};
	av->asynchronous = attr->flags & FI_EVENT;
	av->domain = container_of(domain, struct weft_domain, fid);
	av->domain->users++;
	*fid = &av->fid;
	return 0;
}
