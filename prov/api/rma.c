/* The RMA calls. */
#include "api/access.h"

/* No call needs a descriptor. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

ssize_t weft_post_vector_access(struct fid_ep *fid, struct weft_access *access,
				const struct fi_rma_iov *ranges, size_t range_count)
{
	struct fi_rma_iov cut[WEFT_RANGE_LIMIT];
	struct weft_access whole = *access;
	size_t left = access->size;

	if (range_count > WEFT_RANGE_LIMIT)
		return weft_refuse(FI_EINVAL, EP_DATA, "%zu ranges exceed rma_iov_limit",
				   range_count);
	for (size_t i = 0; i < range_count; i++) {
		cut[i] = ranges[i];
		cut[i].len = weft_min(cut[i].len, left);
		left -= cut[i].len;
	}
	if (left)
		return weft_refuse(FI_EINVAL, EP_DATA,
				   "the remote ranges are %zu bytes shorter than the buffer", left);
	whole.ranges = cut;
	whole.range_count = range_count;
	return weft_post_access(fid, whole);
}

static ssize_t post_msg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint8_t form,
			uint64_t flags)
{
	struct weft_access access = {.form = form,
				     .to = msg->addr,
				     .data = flags & FI_REMOTE_CQ_DATA ? msg->data : 0,
				     .flags = weft_tx_flags(weft_ep_of(&fid->fid), flags),
				     .context = msg->context};

	if (msg->iov_count > WEFT_IOV_LIMIT)
		return weft_refuse_post(true, msg->iov_count, 0);
	access.size = weft_iov_size(msg->msg_iov, msg->iov_count);
	*(form ? &access.results : &access.operands) =
		(struct weft_parts){msg->msg_iov, msg->iov_count};
	return weft_post_vector_access(fid, &access, msg->rma_iov, msg->rma_iov_count);
}

static ssize_t post_vector(struct fid_ep *fid, const struct iovec *iov, size_t count, uint8_t form,
			   fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	const struct fi_rma_iov range = {address, SIZE_MAX, key};
	const struct fi_msg_rma msg = {iov, NULL, count, peer, &range, 1, context, 0};

	return post_msg(fid, &msg, form, weft_ep_of(&fid->fid)->tx_flags);
}

static ssize_t rma_read(struct fid_ep *ep, void *buffer, size_t size, void *desc, fi_addr_t peer,
			uint64_t address, uint64_t key, void *context)
{
	return weft_post_access(ep, (struct weft_access){.size = size,
							 WEFT_ONE_RANGE(address, size, key),
							 .results = WEFT_ONE_PART(buffer, size),
							 .form = WEFT_FETCHES,
							 .to = peer,
							 .flags = weft_usual_tx_flags(ep),
							 .context = context});
}

static ssize_t rma_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return post_vector(ep, iov, count, WEFT_FETCHES, peer, address, key, context);
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(ep, msg, WEFT_FETCHES, flags);
}

WEFT_INLINE ssize_t post_write(struct fid_ep *ep, const uint8_t *buffer, size_t size, uint64_t data,
			       fi_addr_t peer, uint64_t address, uint64_t key, void *context,
			       uint64_t flags)
{
	return weft_post_access(ep, (struct weft_access){.size = size,
							 WEFT_ONE_RANGE(address, size, key),
							 .operands = WEFT_ONE_PART(buffer, size),
							 .to = peer,
							 .data = data,
							 .flags = flags,
							 .context = context});
}

static ssize_t rma_write(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return post_write(ep, buffer, size, 0, peer, address, key, context,
			  weft_usual_tx_flags(ep));
}

static ssize_t rma_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return post_vector(ep, iov, count, 0, peer, address, key, context);
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(ep, msg, 0, flags);
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer,
			  uint64_t address, uint64_t key)
{
	return post_write(ep, buffer, size, 0, peer, address, key, NULL, FI_INJECT);
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
			     uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
			     void *context)
{
	return post_write(ep, buffer, size, data, peer, address, key, context,
			  FI_REMOTE_CQ_DATA | weft_usual_tx_flags(ep));
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
			      fi_addr_t peer, uint64_t address, uint64_t key)
{
	return post_write(ep, buffer, size, data, peer, address, key, NULL,
			  FI_REMOTE_CQ_DATA | FI_INJECT);
}

struct fi_ops_rma weft_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};

/* NOLINTEND(misc-unused-parameters) */
