/* The untagged and tagged calls: many entry points, and one body for each direction. */
#include "api/trigger.h"
#include "proto/receive.h"
#include "proto/send.h"

/* No call needs a descriptor. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define ONE_PART(buffer, size) .parts = &(struct iovec){(uint8_t *)(buffer), size}, .count = 1

WEFT_INLINE ssize_t post_send(struct fid_ep *fid, struct weft_send send)
{
	struct weft_ep *ep = weft_ep_of(&fid->fid);
	struct weft_domain *domain = ep->domain;

	send.flags |= FI_SEND;
	send.size = weft_iov_size(send.parts, send.count > WEFT_IOV_LIMIT ? 0 : send.count);
	if (!weft_post_is_valid(ep->sender->enabled, send.count, send.size, send.flags)) {
		struct weft_send diverted = send;

		return weft_divert_send(ep, &diverted);
	}
	weft_lock(&domain->lock);
	return weft_finish_post(domain, weft_send(ep->sender, &send));
}

#define SEND(fid, ...) post_send(fid, (struct weft_send){__VA_ARGS__})

WEFT_INLINE uint64_t given(struct fid_ep *fid, uint64_t flags)
{
	return weft_tx_flags(weft_ep_of(&fid->fid), flags);
}

WEFT_INLINE ssize_t post_receive(struct fid_ep *fid, struct weft_receive receive)
{
	struct weft_ep *ep = weft_ep_of(&fid->fid);
	struct weft_domain *domain = ep->domain;
	ssize_t ret;

	receive.flags |= FI_RECV;
	if (!weft_post_is_valid(ep->receiver->enabled, receive.count, 0, receive.flags) ||
	    weft_unlikely(receive.flags & FI_MULTI_RECV && receive.count != 1)) {
		struct weft_receive diverted = receive;

		return weft_divert_receive(ep, &diverted);
	}
	receive.size = weft_iov_size(receive.parts, receive.count);
	weft_lock(&domain->lock);
	if (weft_unlikely(receive.flags & (FI_PEEK | FI_CLAIM))) {
		struct weft_receive probe = receive;

		ret = weft_probe(ep->receiver, &probe);
	} else {
		ret = weft_receive(ep->receiver, &receive);
	}
	weft_domain_leave(domain);
	return ret;
}

#define RECEIVE(fid, ...) post_receive(fid, (struct weft_receive){__VA_ARGS__})

/* A default of FI_MULTI_RECV is for untagged receives. */
WEFT_INLINE uint64_t usual_receive(struct fid_ep *fid, uint64_t kind)
{
	return kind | (weft_ep_of(&fid->fid)->rx_flags &
		       (kind == FI_MSG ? WEFT_RX_DEFAULTS : WEFT_RX_DEFAULTS & ~FI_MULTI_RECV));
}

WEFT_INLINE uint64_t given_receive(uint64_t flags)
{
	uint64_t probe = flags & (FI_PEEK | FI_CLAIM);

	return (flags & WEFT_RX_DEFAULTS) | (probe ? probe | (flags & FI_DISCARD) : 0);
}

static ssize_t msg_recv(struct fid_ep *ep, void *buffer, size_t size, void *desc, fi_addr_t from,
			void *context)
{
	return RECEIVE(ep, ONE_PART(buffer, size), .from = from, .context = context,
		       .flags = usual_receive(ep, FI_MSG));
}

static ssize_t msg_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t from, void *context)
{
	return RECEIVE(ep, .parts = iov, .count = count, .from = from, .context = context,
		       .flags = usual_receive(ep, FI_MSG));
}

static ssize_t msg_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return RECEIVE(ep, .parts = msg->msg_iov, .count = msg->iov_count, .from = msg->addr,
		       .context = msg->context, .flags = FI_MSG | given_receive(flags));
}

static ssize_t msg_send(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
			fi_addr_t to, void *context)
{
	return SEND(ep, ONE_PART(buffer, size), .to = to, .context = context,
		    .flags = FI_MSG | weft_usual_tx_flags(ep));
}

static ssize_t msg_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t to, void *context)
{
	return SEND(ep, .parts = iov, .count = count, .to = to, .context = context,
		    .flags = FI_MSG | weft_usual_tx_flags(ep));
}

static ssize_t msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return SEND(ep, .parts = msg->msg_iov, .count = msg->iov_count, .to = msg->addr,
		    .data = flags & FI_REMOTE_CQ_DATA ? msg->data : 0, .context = msg->context,
		    .flags = FI_MSG | given(ep, flags));
}

static ssize_t msg_inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t to)
{
	return SEND(ep, ONE_PART(buffer, size), .to = to, .flags = FI_MSG | FI_INJECT);
}

static ssize_t msg_senddata(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
			    uint64_t data, fi_addr_t to, void *context)
{
	return SEND(ep, ONE_PART(buffer, size), .to = to, .data = data, .context = context,
		    .flags = FI_MSG | FI_REMOTE_CQ_DATA | weft_usual_tx_flags(ep));
}

static ssize_t msg_injectdata(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
			      fi_addr_t to)
{
	return SEND(ep, ONE_PART(buffer, size), .to = to, .data = data,
		    .flags = FI_MSG | FI_REMOTE_CQ_DATA | FI_INJECT);
}

struct fi_ops_msg weft_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = msg_recv,
	.recvv = msg_recvv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

static ssize_t tagged_recv(struct fid_ep *ep, void *buffer, size_t size, void *desc, fi_addr_t from,
			   uint64_t tag, uint64_t ignore, void *context)
{
	return RECEIVE(ep, ONE_PART(buffer, size), .from = from, .tag = tag, .ignore = ignore,
		       .context = context, .flags = usual_receive(ep, FI_TAGGED));
}

static ssize_t tagged_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	return RECEIVE(ep, .parts = iov, .count = count, .from = from, .tag = tag, .ignore = ignore,
		       .context = context, .flags = usual_receive(ep, FI_TAGGED));
}

static ssize_t tagged_recvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	/* A peek has no buffer, and callers leave its fields unset. */
	return RECEIVE(ep, .parts = msg->msg_iov, .count = flags & FI_PEEK ? 0 : msg->iov_count,
		       .from = msg->addr, .tag = msg->tag, .ignore = msg->ignore,
		       .context = msg->context, .flags = FI_TAGGED | given_receive(flags));
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
			   fi_addr_t to, uint64_t tag, void *context)
{
	return SEND(ep, ONE_PART(buffer, size), .to = to, .tag = tag, .context = context,
		    .flags = FI_TAGGED | weft_usual_tx_flags(ep));
}

static ssize_t tagged_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t to, uint64_t tag, void *context)
{
	return SEND(ep, .parts = iov, .count = count, .to = to, .tag = tag, .context = context,
		    .flags = FI_TAGGED | weft_usual_tx_flags(ep));
}

static ssize_t tagged_sendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return SEND(ep, .parts = msg->msg_iov, .count = msg->iov_count, .to = msg->addr,
		    .tag = msg->tag, .data = flags & FI_REMOTE_CQ_DATA ? msg->data : 0,
		    .context = msg->context, .flags = FI_TAGGED | given(ep, flags));
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t to,
			     uint64_t tag)
{
	return SEND(ep, ONE_PART(buffer, size), .to = to, .tag = tag,
		    .flags = FI_TAGGED | FI_INJECT);
}

static ssize_t tagged_senddata(struct fid_ep *ep, const void *buffer, size_t size, void *desc,
			       uint64_t data, fi_addr_t to, uint64_t tag, void *context)
{
	return SEND(ep, ONE_PART(buffer, size), .to = to, .tag = tag, .data = data,
		    .context = context,
		    .flags = FI_TAGGED | FI_REMOTE_CQ_DATA | weft_usual_tx_flags(ep));
}

static ssize_t tagged_injectdata(struct fid_ep *ep, const void *buffer, size_t size, uint64_t data,
				 fi_addr_t to, uint64_t tag)
{
	return SEND(ep, ONE_PART(buffer, size), .to = to, .tag = tag, .data = data,
		    .flags = FI_TAGGED | FI_REMOTE_CQ_DATA | FI_INJECT);
}

struct fi_ops_tagged weft_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = tagged_recv,
	.recvv = tagged_recvv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};

/* NOLINTEND(misc-unused-parameters) */
