/* The fabric object. */
#include "api/connection.h"
#include "api/queues.h"
#include "api/unsupported.h"
#include "base/log.h"

#include <stdlib.h>
#include <strings.h>

int weft_check_unused(const atomic_uint *users, const char *what)
{
	unsigned count = *users;

	return count ? weft_refuse(FI_EBUSY, CORE, "%u objects still use the %s", count, what) : 0;
}

static int fabric_close(struct fid *fid)
{
	struct weft_fabric *fabric = container_of(fid, struct weft_fabric, fid.fid);
	int ret = weft_check_unused(&fabric->users, "fabric");

	if (ret)
		return ret;
	weft_connection_requests_close(fabric);
	if (fabric->holds_service)
		weft_service_put();
	free(fabric);
	return 0;
}

static int fabric_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int ret = 0;

	(void)fabric;
	for (int i = 0; i < count && !ret; i++)
		ret = weft_trywait(fids[i]);
	return ret;
}

static struct fi_ops fabric_fid_ops = WEFT_CLOSE_ONLY_OPS(fabric_close);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = weft_domain_open,
	.passive_ep = weft_pep_open,
	.eq_open = weft_eq_open,
	.wait_open = weft_wait_set_open,
	.trywait = fabric_trywait,
};

int weft_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	if (attr->name && strcasecmp(attr->name, weft_provider.name) != 0)
		return weft_refuse(FI_ENODATA, FABRIC, "there is no fabric \"%s\"", attr->name);

	struct weft_fabric *fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return weft_refuse(FI_ENOMEM, FABRIC, "no memory for a fabric");
	fabric->fid = (struct fid_fabric){.fid = {FI_CLASS_FABRIC, context, &fabric_fid_ops},
					  .ops = &fabric_ops,
					  .api_version = attr->api_version};
	*fid = &fabric->fid;
	return 0;
}
