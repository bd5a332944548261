/* Memory regions. Only those with remote rights have any effect: local buffers need none. */
#include "api/queues.h"
#include "api/unsupported.h"
#include "base/log.h"
#include "link/verbs/verbs.h"
#include "proto/region.h"
#include "queue/eq.h"

#include <stdlib.h>
#include <string.h>

#define ACCESS_RIGHTS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

struct weft_mr {
	struct fid_mr fid;
	struct weft_domain *domain;
	struct weft_counter_object *counter;
	struct weft_region region;
	struct weft_auth_key auth_key[]; /* If it has its own. */
};

static struct weft_mr *mr_of(struct fid *fid)
{
	return container_of(fid, struct weft_mr, fid.fid);
}

static int mr_close(struct fid *fid)
{
	struct weft_mr *mr = mr_of(fid);
	struct weft_domain *domain = mr->domain;

	weft_lock(&domain->lock);
	int ret = mr->region.rights ? weft_region_remove(&domain->engine, &mr->region) : 0;
	if (!ret && mr->counter) {
		weft_engine_unfeed(&domain->engine, &mr->counter->counter.wait);
		mr->counter->users--;
	}
	weft_unlock(&domain->lock);
	if (ret)
		return ret;
	if (domain->mr_events)
		weft_eq_forget(weft_eq_queue(domain->eq), fid);
	domain->users--;
	free(mr);
	return 0;
}

static int bind_counter(struct weft_mr *mr, struct weft_counter_object *counter, uint64_t flags)
{
	if (flags != FI_REMOTE_WRITE)
		return weft_refuse(FI_EBADFLAGS, MR,
				   "a region's counter counts only FI_REMOTE_WRITE");
	if (mr->counter || counter->domain != mr->domain)
		return weft_refuse(FI_EINVAL, MR, "a region takes one counter, of its own domain");

	int ret = weft_engine_feed(&mr->domain->engine, &counter->counter.wait);
	if (ret)
		return ret;
	counter->users++;
	mr->counter = counter;
	mr->region.counter = &counter->counter;
	weft_regions_update(&mr->domain->engine, &mr->region);
	return 0;
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct weft_mr *mr = mr_of(fid);

	/* A region belongs to each endpoint of its domain already. */
	if (other && (other->fclass == FI_CLASS_EP || other->fclass == FI_CLASS_SEP))
		return 0;
	if (!other || other->fclass != FI_CLASS_CNTR)
		return weft_refuse(FI_EINVAL, MR,
				   "a region is bound only to a counter or an endpoint");
	weft_lock(&mr->domain->lock);
	int ret = bind_counter(mr, weft_counter_of(other), flags);
	weft_unlock(&mr->domain->lock);
	return ret;
}

static int get_raw_key(const struct weft_mr *mr, struct fi_mr_raw_attr *attr)
{
	bool fits = *attr->key_size >= sizeof(mr->fid.key);

	*attr->key_size = sizeof(mr->fid.key);
	if (!fits)
		return -FI_ETOOSMALL;
	*attr->base_addr = mr->region.start;
	memcpy(attr->raw_key, &mr->fid.key, sizeof(mr->fid.key));
	return 0;
}

/* A region is enabled from the start, and follows changes to the memory behind it. */
static int mr_control(struct fid *fid, int command, void *argument)
{
	if (command == FI_GET_RAW_MR && argument)
		return get_raw_key(mr_of(fid), argument);
	return command == FI_ENABLE || command == FI_REFRESH
		       ? 0
		       : weft_no_control(fid, command, argument);
}

static struct fi_ops mr_fid_ops = WEFT_FID_OPS(mr_close, mr_bind, mr_control);

static int check_request(const struct fi_mr_attr *attr, uint64_t flags)
{
	if (!attr || (attr->iov_count && !attr->mr_iov))
		return weft_refuse(FI_EINVAL, MR, "the memory to register is missing");
	if (flags & ~FI_RMA_EVENT)
		return weft_refuse(FI_EBADFLAGS, MR, "registration takes only FI_RMA_EVENT");
	if (attr->iov_count > WEFT_IOV_LIMIT)
		return weft_refuse(FI_EINVAL, MR, "%zu pieces exceed mr_iov_limit",
				   attr->iov_count);
	if (attr->access & ~ACCESS_RIGHTS)
		return weft_refuse(FI_EINVAL, MR, "unknown access rights");
	return 0;
}

static int add_region(struct weft_mr *mr, const struct fi_mr_attr *attr)
{
	struct weft_domain *domain = mr->domain;
	struct weft_region *region = &mr->region;
	bool basic = domain->mr_mode == FI_MR_BASIC;

	region->memory.count = attr->iov_count;
	for (size_t i = 0; i < attr->iov_count; i++)
		region->memory.parts[i] = attr->mr_iov[i];
	region->size = weft_iov_size(attr->mr_iov, attr->iov_count);
	region->rights = (attr->access & FI_REMOTE_READ ? WEFT_MAY_READ : 0) |
			 (attr->access & FI_REMOTE_WRITE ? WEFT_MAY_WRITE : 0);
	if (basic || domain->mr_mode & FI_MR_VIRT_ADDR)
		region->start = (uintptr_t)region->memory.parts[0].iov_base;

	weft_lock(&domain->lock);
	/* A key of ours is never reused, so a stale one finds nothing. */
	region->key = basic || domain->mr_mode & FI_MR_PROV_KEY ? ++domain->last_key
								: attr->requested_key;
	int ret = region->rights ? weft_region_add(&domain->engine, region) : 0;
	weft_unlock(&domain->lock);
	mr->fid.key = region->key;
	if (!ret)
		weft_verbs_prepare(attr->mr_iov, attr->iov_count);
	return ret;
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **result)
{
	struct weft_domain *domain = weft_domain_of(fid);
	int ret = check_request(attr, flags);

	if (ret)
		return ret;
	/* Before API 1.5 the attributes ended with the context. */
	size_t key_size = weft_fabric_is_since(domain->fabric, 1, 5) && attr->auth_key
				  ? attr->auth_key_size
				  : 0;
	if (key_size > WEFT_AUTH_KEY_LIMIT)
		return weft_refuse(FI_EINVAL, MR, "an auth_key has at most %d bytes",
				   WEFT_AUTH_KEY_LIMIT);

	struct weft_mr *mr = malloc(sizeof(*mr) + (key_size ? sizeof(*mr->auth_key) : 0));
	if (!mr)
		return weft_refuse(FI_ENOMEM, MR, "no memory for a region");
	*mr = (struct weft_mr){
		.fid = {.fid = {FI_CLASS_MR, attr->context, &mr_fid_ops}, .mem_desc = mr},
		.domain = domain};
	if (key_size) {
		mr->region.auth_key = mr->auth_key;
		mr->auth_key->size = key_size;
		memcpy(mr->auth_key->bytes, attr->auth_key, key_size);
	}
	ret = add_region(mr, attr);
	if (ret) {
		free(mr);
		return ret;
	}
	domain->users++;
	if (domain->mr_events)
		ret = weft_eq_post(weft_eq_queue(domain->eq), FI_MR_COMPLETE,
				   &(struct fi_eq_entry){&mr->fid.fid, attr->context, 0});
	if (ret)
		mr_close(&mr->fid.fid);
	else
		*result = &mr->fid;
	return ret;
}

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr, void *context)
{
	const struct fi_mr_attr attr = {.mr_iov = iov,
					.iov_count = count,
					.access = access,
					.offset = offset,
					.requested_key = key,
					.context = context};

	return mr_regattr(fid, &attr, flags, mr);
}

static int mr_reg(struct fid *fid, const void *buffer, size_t size, uint64_t access,
		  uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr, void *context)
{
	const struct iovec iov = {(void *)buffer, size};

	return mr_regv(fid, &iov, 1, access, offset, key, flags, mr, context);
}

struct fi_ops_mr weft_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = mr_reg,
	.regv = mr_regv,
	.regattr = mr_regattr,
};
