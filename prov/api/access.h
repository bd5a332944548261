/* The body that the RMA and atomic calls share. */
#pragma once

#include "api/trigger.h"
#include "proto/access.h"

#define WEFT_ONE_PART(buffer, size) \
	{ \
		&(struct iovec){(uint8_t *)(buffer), size}, 1 \
	}
#define WEFT_ONE_RANGE(address, size, key) \
	.ranges = &(struct fi_rma_iov){address, size, key}, .range_count = 1

WEFT_INLINE ssize_t weft_post_access(struct fid_ep *fid, struct weft_access access)
{
	struct weft_ep *ep = weft_ep_of(&fid->fid);
	struct weft_domain *domain = ep->domain;

	access.flags |= (access.form & WEFT_IS_ATOMIC ? FI_ATOMIC : FI_RMA) |
			(access.form & WEFT_FETCHES ? FI_READ : FI_WRITE);
	/* A read sends nothing that could be injected or announced. */
	if (access.form == WEFT_FETCHES)
		access.flags &= ~(FI_INJECT | FI_REMOTE_CQ_DATA);
	if (!weft_post_is_valid(ep->sender->enabled, 0, access.size, access.flags)) {
		struct weft_access diverted = access;

		return weft_divert_access(ep, &diverted);
	}
	weft_lock(&domain->lock);
	return weft_finish_post(domain, weft_access(ep->sender, &access));
}

/* The same out of line, for the calls with vectors. It cuts `ranges` down to the access's size. */
ssize_t weft_post_vector_access(struct fid_ep *fid, struct weft_access *access,
				const struct fi_rma_iov *ranges, size_t range_count);
