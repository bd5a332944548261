/* Binding an endpoint to queues, an address vector and shared contexts. */
#include "api/av.h"
#include "api/endpoint.h"
#include "api/queues.h"
#include "proto/peer.h"
#include "proto/region.h"
#include "queue/eq.h"

#define TX_EVENTS (FI_SEND | FI_READ | FI_WRITE)
#define RX_EVENTS (FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE)

struct weft_binding {
	struct weft_binding *next;
	struct weft_wait *wait;
	atomic_uint *users;
};

static struct weft_outlet *tx_outlet(const struct weft_ep *ep)
{
	return ep->sender->station ? &ep->sender->outlet : NULL;
}

static struct weft_outlet *rx_outlet(const struct weft_ep *ep)
{
	return ep->receiver->matcher ? &ep->receiver->outlet : NULL;
}

static int check_domain(const struct weft_ep *ep, const struct weft_domain *domain)
{
	return domain == ep->domain
		       ? 0
		       : weft_refuse(FI_EINVAL, EP_CTRL, "the object is another domain's");
}

/* A shared receive context's messages may come through any station. */
static int add_binding(struct weft_ep *ep, struct weft_wait *wait, atomic_uint *users)
{
	struct weft_binding *binding = malloc(sizeof(*binding));
	int ret = -FI_ENOMEM;

	if (binding)
		ret = ep->station ? weft_station_feed(ep->station, wait)
				  : weft_engine_feed(&ep->domain->engine, wait);
	if (ret) {
		free(binding);
		return weft_refuse(-ret, EP_CTRL, "cannot bind the queue: %s", fi_strerror(-ret));
	}
	*binding = (struct weft_binding){.wait = wait, .users = users};
	LL_PREPEND(ep->bindings, binding);
	++*users;
	return 0;
}

/* What no endpoint has matched is reported to the context's own CQ, or else to a sharer's. */
static void refresh_srx(struct weft_ep *srx)
{
	if (srx && !srx->bindings)
		srx->receiver->outlet =
			srx->sharers ? srx->sharers->receiver->outlet : (struct weft_outlet){0};
}

static int bind_cq(struct weft_ep *ep, struct weft_cq_object *cq, uint64_t flags)
{
	struct weft_outlet *outlets[] = {flags & FI_TRANSMIT ? tx_outlet(ep) : NULL,
					 flags & FI_RECV ? rx_outlet(ep) : NULL};

	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION) ||
	    (!outlets[0] && !outlets[1]))
		return weft_refuse(FI_EBADFLAGS, EP_CTRL,
				   "a CQ needs FI_TRANSMIT or FI_RECV, as the object has them");
	if (ep->station && ((outlets[0] && outlets[0]->cq) || (outlets[1] && outlets[1]->cq)))
		return weft_refuse(FI_EINVAL, EP_CTRL, "that direction already has a CQ");

	int ret = check_domain(ep, cq->domain) ?: add_binding(ep, &cq->queue.wait, &cq->users);
	for (size_t i = 0; i < count_of(outlets) && !ret; i++) {
		if (!outlets[i])
			continue;
		outlets[i]->cq = &cq->queue;
		outlets[i]->completion = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
	}
	return ret;
}

static struct weft_counter **counter_slot(const struct weft_ep *ep, uint64_t event)
{
	struct weft_outlet *outlet = event & TX_EVENTS ? tx_outlet(ep) : rx_outlet(ep);

	return event && outlet ? &outlet->counters[weft_event_of(event)] : NULL;
}

static int bind_counter(struct weft_ep *ep, struct weft_counter_object *object, uint64_t flags)
{
	uint64_t possible = (tx_outlet(ep) ? TX_EVENTS : 0) | (rx_outlet(ep) ? RX_EVENTS : 0);

	if (flags & ~(TX_EVENTS | RX_EVENTS) || !(flags & possible))
		return weft_refuse(FI_EBADFLAGS, EP_CTRL,
				   "a counter needs events to count, as the object has them");
	for (uint64_t rest = flags; rest; rest &= rest - 1) {
		struct weft_counter **slot = counter_slot(ep, rest & -rest);

		if (slot && *slot && ep->station)
			return weft_refuse(FI_EINVAL, EP_CTRL,
					   "one of those events already has a counter");
	}

	int ret = check_domain(ep, object->domain)
			  ?: add_binding(ep, &object->counter.wait, &object->users);
	for (uint64_t rest = flags; rest && !ret; rest &= rest - 1) {
		struct weft_counter **slot = counter_slot(ep, rest & -rest);

		if (slot)
			*slot = &object->counter;
	}
	if (flags & (FI_REMOTE_READ | FI_REMOTE_WRITE))
		weft_regions_update(&ep->domain->engine, NULL);
	return ret;
}

static void index_removed(struct weft_av_binding *binding, fi_addr_t index)
{
	weft_peer_forget(container_of(binding, struct weft_ep, av_binding)->station, index);
}

static int bind_av(struct weft_ep *ep, struct weft_av *av)
{
	struct weft_ep *root = ep->owner ?: ep;

	if (root->av == av)
		return 0;
	if (!root->station || root->av || root->station->connected)
		return weft_refuse(FI_EINVAL, EP_CTRL,
				   "the object has an AV already, or takes none");

	int ret = check_domain(ep, av->domain);
	if (ret)
		return ret;
	root->av = av;
	root->av_binding.removed = index_removed;
	DL_APPEND(av->bindings, &root->av_binding);
	root->station->directory = av->directory;
	root->station->context_bits = av->context_bits;
	root->station->address_mask = UINT64_MAX >> av->context_bits;
	return 0;
}

static int bind_srx(struct weft_ep *ep, struct weft_ep *srx)
{
	if (ep->fid.fid.fclass != FI_CLASS_EP || ep->srx || ep->receiver->enabled)
		return weft_refuse(
			FI_EINVAL, EP_CTRL,
			"an endpoint takes one shared receive context, before it is enabled");

	int ret = check_domain(ep, srx->domain);
	if (ret)
		return ret;
	ep->srx = srx;
	ep->receiver->matcher = srx->receiver->matcher;
	ep->receiver->directed = false;
	DL_APPEND2(srx->sharers, ep, sharer_prev, sharer_next);
	srx->users++;
	return 0;
}

static int bind_stx(struct weft_ep *ep, struct weft_stx *stx)
{
	int ret = ep->stx ? weft_refuse(FI_EINVAL, EP_CTRL,
					"the endpoint has a shared transmit context already")
			  : check_domain(ep, stx->domain);

	if (ret)
		return ret;
	ep->stx = stx;
	stx->users++;
	return 0;
}

static int bind_object(struct weft_ep *ep, struct fid *other, uint64_t flags)
{
	switch (other ? other->fclass : FI_CLASS_UNSPEC) {
	case FI_CLASS_CQ:
		return bind_cq(ep, weft_cq_of(other), flags);
	case FI_CLASS_CNTR:
		return bind_counter(ep, weft_counter_of(other), flags);
	case FI_CLASS_AV:
		return bind_av(ep, weft_av_of(other));
	case FI_CLASS_EQ:
		return ep->eq ? weft_refuse(FI_EINVAL, EP_CTRL, "the endpoint already has an EQ")
			      : weft_eq_get(other, &ep->eq);
	case FI_CLASS_SRX_CTX:
		return bind_srx(ep, weft_ep_of(other));
	case FI_CLASS_STX_CTX:
		return bind_stx(ep, container_of(other, struct weft_stx, fid.fid));
	case FI_CLASS_MR:
		/* Regions belong to the domain, and so to each of its endpoints. */
		return 0;
	default:
		return weft_refuse(FI_EINVAL, EP_CTRL,
				   "an endpoint cannot be bound to that object");
	}
}

int weft_ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct weft_ep *ep = weft_ep_of(fid);

	while (ep->is_alias)
		ep = ep->owner;
	weft_lock(&ep->domain->lock);
	int ret = bind_object(ep, other, flags);
	refresh_srx(ep->srx);
	weft_unlock(&ep->domain->lock);
	return ret;
}

void weft_ep_unbind_queues(struct weft_ep *ep)
{
	struct weft_binding *binding, *next;

	if (tx_outlet(ep))
		*tx_outlet(ep) = (struct weft_outlet){0};
	if (rx_outlet(ep))
		*rx_outlet(ep) = (struct weft_outlet){0};
	if (ep->srx)
		DL_DELETE2(ep->srx->sharers, ep, sharer_prev, sharer_next);
	refresh_srx(ep->srx);
	LL_FOREACH_SAFE(ep->bindings, binding, next) {
		if (ep->station)
			weft_station_unfeed(ep->station, binding->wait);
		else
			weft_engine_unfeed(&ep->domain->engine, binding->wait);
		--*binding->users;
		free(binding);
	}
	ep->bindings = NULL;
	if (ep->station && ep->av) {
		DL_DELETE(ep->av->bindings, &ep->av_binding);
		ep->station->directory = NULL;
	}
}

void weft_ep_unbind_rest(struct weft_ep *ep)
{
	if (ep->eq) {
		weft_eq_forget(weft_eq_queue(ep->eq), &ep->fid.fid);
		weft_eq_put(ep->eq);
	}
	if (ep->srx)
		ep->srx->users--;
	if (ep->stx)
		ep->stx->users--;
}
