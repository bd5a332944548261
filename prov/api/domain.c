/* The domain object: the settings and the lock that its endpoints and queues share. */
#include "api/hints.h"
#include "api/objects.h"
#include "api/unsupported.h"
#include "base/log.h"

#include <stdlib.h>
#include <string.h>

static struct weft_domain *domain_of(struct fid *fid)
{
	return container_of(fid, struct weft_domain, fid.fid);
}

static int domain_close(struct fid *fid)
{
	struct weft_domain *domain = domain_of(fid);
	int ret = weft_check_unused(&domain->users, "domain");

	if (ret)
		return ret;
	if (domain->eq)
		weft_eq_put(domain->eq);
	domain->fabric->users--;
	free(domain);
	return 0;
}

static int domain_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct weft_domain *domain = domain_of(fid);

	if (flags & ~FI_REG_MR)
		return weft_refuse(FI_EBADFLAGS, DOMAIN, "fi_domain_bind takes only FI_REG_MR");
	weft_lock(&domain->lock);
	int ret = domain->eq ? weft_refuse(FI_EINVAL, DOMAIN, "the domain already has an EQ")
			     : weft_eq_get(eq, &domain->eq);
	if (!ret)
		domain->mr_events = flags & FI_REG_MR;
	weft_unlock(&domain->lock);
	return ret;
}

static struct fi_ops domain_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = domain_close,
	.bind = domain_bind,
	.control = weft_no_control,
	.ops_open = weft_no_ops_open,
};

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = weft_av_open,
	.cq_open = weft_no_cq_open,
	.endpoint = weft_no_endpoint,
	.scalable_ep = weft_no_endpoint,
	.cntr_open = weft_no_cntr_open,
	.poll_open = weft_no_poll_open,
	.stx_ctx = weft_no_stx_context,
	.srx_ctx = weft_no_srx_context,
	.query_atomic = weft_no_query_atomic,
	.query_collective = weft_no_query_collective,
};

static void apply_attributes(struct weft_domain *domain, const struct fi_info *info)
{
	struct weft_attrs attrs;
	const struct fi_domain_attr *attr = &attrs.domain_attr;

	weft_attrs_init(&attrs, info);
	weft_lock_init(&domain->lock, attr->threading != FI_THREAD_DOMAIN ||
					      attr->data_progress == FI_PROGRESS_AUTO);
	domain->address_format = info->addr_format;
	domain->mr_mode = attr->mr_mode;
	if (attr->auth_key && attr->auth_key_size) {
		domain->settings.auth_key = (struct weft_auth_key){.size = attr->auth_key_size};
		memcpy(domain->settings.auth_key.bytes, attr->auth_key, attr->auth_key_size);
	}
}

int weft_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		     void *context)
{
	struct weft_settings settings;
	int ret = weft_info_check(info);

	if (!ret)
		ret = weft_settings_read(&settings);
	if (ret)
		return ret;

	struct weft_domain *domain = calloc(1, sizeof(*domain));
	if (!domain)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a domain");
	domain->fid = (struct fid_domain){.fid = {FI_CLASS_DOMAIN, context, &domain_fid_ops},
					  .ops = &domain_ops,
					  .mr = &weft_mr_ops};
	domain->settings = settings;
	apply_attributes(domain, info);
	domain->fabric = container_of(fabric, struct weft_fabric, fid);
	domain->fabric->users++;
	*fid = &domain->fid;
	return 0;
}
