/* Memory regions for local buffers, which Weft accepts but does not need. */
#include "api/objects.h"
#include "api/unsupported.h"
#include "base/log.h"
#include "queue/eq.h"

#include <stdlib.h>

#define ACCESS_RIGHTS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

struct weft_mr {
	struct fid_mr fid;
	struct weft_domain *domain;
};

static int mr_close(struct fid *fid)
{
	struct weft_mr *mr = container_of(fid, struct weft_mr, fid.fid);

	if (mr->domain->mr_events)
		weft_eq_forget(weft_eq_queue(mr->domain->eq), fid);
	mr->domain->users--;
	free(mr);
	return 0;
}

static struct fi_ops mr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = mr_close,
	.bind = weft_no_bind,
	.control = weft_no_control,
	.ops_open = weft_no_ops_open,
};

static int check_request(const struct fi_mr_attr *attr, uint64_t flags)
{
	if (!attr || (attr->iov_count && !attr->mr_iov))
		return weft_refuse(FI_EINVAL, MR, "the memory to register is missing");
	if (flags)
		return weft_refuse(FI_EBADFLAGS, MR, "registration takes no flags");
	if (attr->iov_count > WEFT_IOV_LIMIT)
		return weft_refuse(FI_EINVAL, MR, "%zu pieces exceed mr_iov_limit",
				   attr->iov_count);
	if (attr->access & ~ACCESS_RIGHTS)
		return weft_refuse(FI_EINVAL, MR, "unknown access rights");
	return 0;
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **result)
{
	struct weft_domain *domain = container_of(fid, struct weft_domain, fid.fid);
	int ret = check_request(attr, flags);

	if (ret)
		return ret;
	struct weft_mr *mr = malloc(sizeof(*mr));
	if (!mr)
		return weft_refuse(FI_ENOMEM, MR, "no memory for a region");
	*mr = (struct weft_mr){.fid = {.fid = {FI_CLASS_MR, attr->context, &mr_fid_ops},
				       .mem_desc = mr,
				       .key = domain->mr_mode == FI_MR_BASIC ? (uintptr_t)mr
									     : attr->requested_key},
			       .domain = domain};
	if (domain->mr_events)
		ret = weft_eq_post(weft_eq_queue(domain->eq), FI_MR_COMPLETE,
				   &(struct fi_eq_entry){&mr->fid.fid, attr->context, 0});
	if (ret) {
		free(mr);
		return ret;
	}
	domain->users++;
	*result = &mr->fid;
	return 0;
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
