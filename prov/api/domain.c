/* The domain object: the settings and the lock that its endpoints and queues share. */
#include "api/hints.h"
#include "api/trigger.h"
#include "api/unsupported.h"
#include "base/barrier.h"
#include "base/log.h"

#include <stdlib.h>
#include <string.h>

static int domain_close(struct fid *fid)
{
	struct weft_domain *domain = weft_domain_of(fid);
	int ret = weft_check_unused(&domain->users, "domain");

	if (ret)
		return ret;
	if (domain->eq)
		weft_eq_put(domain->eq);
	weft_engine_fini(&domain->engine);
	weft_observer_put(domain->observer);
	domain->fabric->users--;
	free(domain);
	return 0;
}

static int domain_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	struct weft_domain *domain = weft_domain_of(fid);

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

static int domain_control(struct fid *fid, int command, void *argument)
{
	struct fi_mr_map_raw *map = argument;

	if (command == FI_QUEUE_WORK || command == FI_CANCEL_WORK || command == FI_FLUSH_WORK)
		return weft_work_control(weft_domain_of(fid), command, argument);
	/* A raw key is the key itself. */
	if (command == FI_UNMAP_KEY)
		return 0;
	if (command != FI_MAP_RAW_MR)
		return weft_no_control(fid, command, argument);
	if (!map || map->key_size != sizeof(*map->key))
		return weft_refuse(FI_EINVAL, MR, "a raw key is 8 bytes long");
	memcpy(map->key, map->raw_key, sizeof(*map->key));
	return 0;
}

static int domain_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops,
			   void *context)
{
	static const struct extension {
		const char *name;
		void *ops;
	} extensions[] = {
		{FI_WEFT_HEAP_OPS, &weft_heap_ops},
		{FI_WEFT_SCHED_OPS, &weft_sched_ops},
		{FI_WEFT_STATS_OPS, &weft_stats_ops},
	};
	const struct extension *found = NULL;

	for (size_t i = 0; name && i < count_of(extensions); i++)
		if (!strcmp(name, extensions[i].name))
			found = &extensions[i];
	if (!found)
		return weft_no_ops_open(fid, name, flags, ops, context);
	if (flags || !ops)
		return weft_refuse(FI_EINVAL, DOMAIN,
				   "an extension takes no flags, and a place for its calls");
	*ops = found->ops;
	return 0;
}

static struct fi_ops domain_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = domain_close,
	.bind = domain_bind,
	.control = domain_control,
	.ops_open = domain_ops_open,
};

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = weft_av_open,
	.cq_open = weft_cq_open,
	.endpoint = weft_ep_open,
	.scalable_ep = weft_sep_open,
	.cntr_open = weft_counter_open,
	.poll_open = weft_poll_set_open,
	.stx_ctx = weft_stx_open,
	.srx_ctx = weft_srx_open,
	.query_atomic = weft_query_atomic,
	.query_collective = weft_no_query_collective,
};

void weft_apply_domain_key(struct weft_settings *settings, const struct fi_info *info)
{
	if (info->domain_attr)
		weft_settings_set_key(settings, info->domain_attr->auth_key,
				      info->domain_attr->auth_key_size);
}

static int apply_attributes(struct weft_domain *domain, const struct fi_info *info)
{
	struct weft_attrs attrs;
	const struct fi_domain_attr *attr = &attrs.domain_attr;

	weft_attrs_init(&attrs, info);

	bool auto_progress = attr->data_progress == FI_PROGRESS_AUTO;
	weft_lock_init(&domain->lock, attr->threading != FI_THREAD_DOMAIN || auto_progress);
	domain->address_format = info->addr_format;
	domain->mr_mode = attr->mr_mode;
	weft_apply_domain_key(&domain->settings, info);
	return weft_engine_init(&domain->engine, &domain->lock, auto_progress);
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

	/* The lock's bias needs it, even in a domain that starts no thread. */
	weft_barriers_enrol();

	struct weft_domain *domain = calloc(1, sizeof(*domain));
	if (!domain)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a domain");
	domain->fid = (struct fid_domain){.fid = {FI_CLASS_DOMAIN, context, &domain_fid_ops},
					  .ops = &domain_ops,
					  .mr = &weft_mr_ops};
	domain->settings = settings;
	ret = apply_attributes(domain, info);
	if (ret) {
		free(domain);
		return ret;
	}
	domain->fabric = container_of(fabric, struct weft_fabric, fid);
	domain->fabric->users++;
	domain->observer = weft_observer_get(settings.stall_dump);
	*fid = &domain->fid;
	return 0;
}
