/*
 * One object stands for everything that is a fid_ep. An endpoint has a station with its one sender
 * and receiver. A scalable endpoint has only the station, and each of its contexts one part of it.
 * A shared receive context has only a receiver. An alias borrows everything but its flags.
 */
#pragma once

#include "api/objects.h"
#include "base/log.h"
#include "proto/station.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#define WEFT_COMPLETION_LEVELS \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
/* The flags that calls without a `flags` argument can have by default. */
#define WEFT_TX_DEFAULTS (FI_COMPLETION | FI_INJECT | FI_TRIGGER | WEFT_COMPLETION_LEVELS)
#define WEFT_RX_DEFAULTS (FI_COMPLETION | FI_MULTI_RECV | FI_TRIGGER)
/* Those that any transmit call heeds. */
#define WEFT_TX_FLAGS (WEFT_TX_DEFAULTS | FI_REMOTE_CQ_DATA | FI_FENCE)

struct weft_binding;
struct weft_connection_request;

struct weft_ep {
	struct fid_ep fid;
	struct weft_domain *domain;
	/* Never NULL: a part that it lacks is one that is never enabled. */
	struct weft_sender *sender;
	struct weft_receiver *receiver;
	uint64_t tx_flags, rx_flags;

	struct weft_station *station;
	struct weft_ep *owner; /* Of the station or the parts that it borrows, or NULL. */
	bool is_alias;
	bool started;
	unsigned epoch;
	atomic_uint users;
	uint32_t address_format;

	struct weft_binding *bindings; /* To CQs and counters. */
	struct weft_av *av;
	struct weft_av_binding av_binding;
	struct fid_eq *eq;
	struct weft_stx *stx;
	struct weft_ep *srx;
	struct weft_ep *sharers, *sharer_prev, *sharer_next; /* Of a shared receive context. */

	/* FI_EP_MSG. */
	struct weft_connection_request *request; /* Guarded by the service lock, like the next. */
	bool is_up; /* It has had FI_CONNECTED, and no FI_SHUTDOWN yet. */
	bool has_connected;
	struct weft_address peer_address;
};

struct weft_stx {
	struct fid_stx fid;
	struct weft_domain *domain;
	atomic_uint users;
};

WEFT_INLINE struct weft_ep *weft_ep_of(struct fid *fid)
{
	return container_of(fid, struct weft_ep, fid.fid);
}

/* An object with no parts yet, or NULL. */
struct weft_ep *weft_ep_create(struct weft_domain *domain, size_t class, void *context);
/* Under the domain's lock. */
int weft_ep_enable(struct weft_ep *ep);

/* As fi_getopt, for an option that is a size_t. */
int weft_get_size_option(size_t option, void *value, size_t *size);

/* contexts.c */
int weft_tx_context_open(struct fid_ep *sep, int index, struct fi_tx_attr *attr,
			 struct fid_ep **fid, void *context);
int weft_rx_context_open(struct fid_ep *sep, int index, struct fi_rx_attr *attr,
			 struct fid_ep **fid, void *context);
int weft_alias_open(struct weft_ep *ep, uint64_t tx_flags, uint64_t rx_flags, struct fid **fid);

/* binding.c */
int weft_ep_bind(struct fid *fid, struct fid *other, uint64_t flags);
/* Under the domain's lock: before the station closes, and after. */
void weft_ep_unbind_queues(struct weft_ep *ep);
void weft_ep_unbind_rest(struct weft_ep *ep);

/* connection.c */
extern struct fi_ops_cm weft_cm_ops;
void weft_connection_init(struct weft_ep *ep, const struct fi_info *info);
void weft_connection_fini(struct weft_ep *ep);

extern struct fi_ops_msg weft_msg_ops;
extern struct fi_ops_tagged weft_tagged_ops;
extern struct fi_ops_rma weft_rma_ops;
extern struct fi_ops_atomic weft_atomic_ops;

/* Says what is wrong with a post that weft_post_is_valid turns down even with no trigger. */
int weft_refuse_post(bool enabled, size_t count, size_t size);

WEFT_INLINE bool weft_post_is_valid(bool enabled, size_t count, size_t size, uint64_t flags)
{
	return weft_likely(enabled && count <= WEFT_IOV_LIMIT && !(flags & FI_TRIGGER) &&
			   (!(flags & FI_INJECT) || size <= WEFT_INJECT_SIZE));
}

/* The flags of a transmit call that reports its completion as the CQ was bound. */
WEFT_INLINE uint64_t weft_tx_flags(const struct weft_ep *ep, uint64_t flags)
{
	return (flags & WEFT_TX_FLAGS) | ep->sender->outlet.completion;
}

/* The same for a call that takes no flags. */
WEFT_INLINE uint64_t weft_usual_tx_flags(struct fid_ep *fid)
{
	struct weft_ep *ep = weft_ep_of(&fid->fid);

	return weft_tx_flags(ep, ep->tx_flags & WEFT_TX_DEFAULTS);
}

/* Ends a transmit call. A caller that retries without polling is idle too. */
WEFT_INLINE ssize_t weft_finish_post(struct weft_domain *domain, ssize_t ret)
{
	weft_domain_leave(domain);
	if (weft_unlikely(ret == -FI_EAGAIN))
		weft_idle_note(&domain->engine.idle, false);
	return ret;
}
