/* The address vector object. A map is a table too: both hand out the directory's indexes. */
#include "api/av.h"

#include "api/unsupported.h"
#include "base/log.h"
#include "proto/directory.h"
#include "proto/roster.h"
#include "queue/eq.h"

#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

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
	struct weft_av *av = weft_av_of(&fid->fid);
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
	struct weft_av *av = weft_av_of(&fid->fid);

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
	uint32_t format = weft_av_of(&fid->fid)->domain->address_format;
	struct weft_address address;
	struct weft_address_text socket = {"invalid"};

	if (weft_address_import(&address, format, bytes, SIZE_MAX) > 0)
		socket = weft_socket_text(&address.socket);
	*size = snprintf(buffer, buffer ? *size : 0, "weft://%s", socket.text) + 1;
	return buffer;
}

static int av_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct weft_av *av = weft_av_of(fid);

	if (flags)
		return weft_refuse(FI_EBADFLAGS, AV, "fi_av_bind takes no flags");
	if (av->eq)
		return weft_refuse(FI_EINVAL, AV, "the AV already has an EQ");
	return weft_eq_get(eq, &av->eq);
}

static int av_close(struct fid *fid)
{
	struct weft_av *av = weft_av_of(fid);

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

static struct fi_ops av_fid_ops = WEFT_FID_OPS(av_close, av_bind, weft_no_control);

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = weft_av_insert,
	.insertsvc = weft_av_insertsvc,
	.insertsym = weft_av_insertsym,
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
