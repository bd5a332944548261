/* The objects that are one part of an endpoint: its contexts, shared contexts, and aliases. */
#include "api/endpoint.h"
#include "api/unsupported.h"
#include "proto/receive.h"

static struct weft_ep *borrow(struct weft_ep *owner, size_t class, void *context)
{
	struct weft_ep *ep = weft_ep_create(owner->domain, class, context);

	if (!ep)
		return NULL;
	ep->owner = owner;
	ep->station = owner->station;
	ep->address_format = owner->address_format;
	ep->tx_flags = owner->tx_flags;
	ep->rx_flags = owner->rx_flags;
	owner->users++;
	return ep;
}

int weft_alias_open(struct weft_ep *ep, uint64_t tx_flags, uint64_t rx_flags, struct fid **fid)
{
	struct weft_ep *alias = borrow(ep, ep->fid.fid.fclass, ep->fid.fid.context);

	if (!alias)
		return -FI_ENOMEM;
	alias->is_alias = true;
	alias->sender = ep->sender;
	alias->receiver = ep->receiver;
	alias->tx_flags = tx_flags;
	alias->rx_flags = rx_flags;
	*fid = &alias->fid.fid;
	return 0;
}

static int take_context(struct weft_ep *sep, size_t class, size_t index, struct weft_ep **taken,
			void *context)
{
	struct weft_station *station = sep->station;
	bool transmit = class == FI_CLASS_TX_CTX;

	if (sep->fid.fid.fclass != FI_CLASS_SEP)
		return weft_refuse(FI_ENOSYS, EP_CTRL, "only a scalable endpoint has contexts");
	if (index >= (transmit ? station->sender_count : station->receiver_count))
		return weft_refuse(FI_EINVAL, EP_CTRL, "the endpoint has no context %d",
				   (int)index);

	bool *is_taken =
		transmit ? &station->senders[index].taken : &station->receivers[index].taken;
	if (*is_taken)
		return weft_refuse(FI_EBUSY, EP_CTRL, "context %zu is already open", index);
	*taken = borrow(sep, class, context);
	if (!*taken)
		return -FI_ENOMEM;
	*is_taken = true;
	if (transmit)
		(*taken)->sender = &station->senders[index];
	else
		(*taken)->receiver = &station->receivers[index];
	return 0;
}

static int open_context(struct fid_ep *fid, size_t class, int index, const uint64_t *flags,
			struct fid_ep **opened, void *context)
{
	struct weft_ep *sep = weft_ep_of(&fid->fid), *ep;

	weft_lock(&sep->domain->lock);
	int ret = take_context(sep, class, index, &ep, context);
	weft_unlock(&sep->domain->lock);
	if (ret)
		return ret;
	if (flags) {
		ep->tx_flags = *flags & WEFT_TX_DEFAULTS;
		ep->rx_flags = *flags & WEFT_RX_DEFAULTS;
	}
	*opened = &ep->fid;
	return 0;
}

int weft_tx_context_open(struct fid_ep *sep, int index, struct fi_tx_attr *attr,
			 struct fid_ep **fid, void *context)
{
	return open_context(sep, FI_CLASS_TX_CTX, index, attr ? &attr->op_flags : NULL, fid,
			    context);
}

int weft_rx_context_open(struct fid_ep *sep, int index, struct fi_rx_attr *attr,
			 struct fid_ep **fid, void *context)
{
	return open_context(sep, FI_CLASS_RX_CTX, index, attr ? &attr->op_flags : NULL, fid,
			    context);
}

int weft_srx_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **opened,
		  void *context)
{
	struct weft_domain *domain = weft_domain_of(&fid->fid);
	struct weft_receiver *receiver = malloc(sizeof(*receiver));
	struct weft_ep *srx = receiver ? weft_ep_create(domain, FI_CLASS_SRX_CTX, context) : NULL;

	if (!srx) {
		free(receiver);
		return weft_refuse(FI_ENOMEM, EP_CTRL, "no memory for a shared receive context");
	}
	weft_receiver_init(receiver, &domain->engine, NULL);
	receiver->enabled = true;
	srx->receiver = receiver;
	srx->rx_flags = attr ? attr->op_flags & WEFT_RX_DEFAULTS : 0;
	*opened = &srx->fid;
	return 0;
}

/* All of a domain's senders draw on one pool already, so sharing a context changes nothing. */
static int stx_close(struct fid *fid)
{
	struct weft_stx *stx = container_of(fid, struct weft_stx, fid.fid);
	int ret = weft_check_unused(&stx->users, "shared transmit context");

	if (ret)
		return ret;
	stx->domain->users--;
	free(stx);
	return 0;
}

static struct fi_ops stx_fid_ops = WEFT_CLOSE_ONLY_OPS(stx_close);

int weft_stx_open(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **opened,
		  void *context)
{
	struct weft_stx *stx = malloc(sizeof(*stx));

	(void)attr;
	if (!stx)
		return weft_refuse(FI_ENOMEM, EP_CTRL, "no memory for a shared transmit context");
	*stx = (struct weft_stx){
		.fid = {.fid = {FI_CLASS_STX_CTX, context, &stx_fid_ops}, .ops = &weft_bare_ep_ops},
		.domain = weft_domain_of(&domain->fid)};
	stx->domain->users++;
	*opened = &stx->fid;
	return 0;
}
