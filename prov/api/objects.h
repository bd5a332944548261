/* The libfabric objects that other objects are opened from or bound to. */
#pragma once

#include "base/lock.h"
#include "base/observer.h"
#include "base/settings.h"
#include "proto/engine.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_ext_weft.h>

struct weft_connection_request;
struct weft_directory;
struct weft_eq;

/* Each `users` counts the objects opened from or bound to it; closing is -FI_EBUSY until 0. */

struct weft_fabric {
	struct fid_fabric fid;
	atomic_uint users;
	atomic_bool holds_service;
	struct weft_connection_request
		*requests; /* Guarded by the service lock, like their count. */
	size_t request_count;
};

/* Whether its user asked for this version of the API, or a later one. */
static inline bool weft_fabric_is_since(const struct weft_fabric *fabric, unsigned major,
					unsigned minor)
{
	return FI_VERSION_GE(fabric->fid.api_version, FI_VERSION(major, minor));
}

struct weft_domain {
	struct fid_domain fid;
	struct weft_lock lock; /* Guards every object of the domain. */
	struct weft_engine engine;
	struct weft_fabric *fabric;
	struct fid_eq *eq; /* Bound for control events, or NULL. */
	struct weft_settings settings;
	struct weft_observer_use observer;
	uint32_t address_format;
	int mr_mode;
	uint64_t last_key;
	bool mr_events; /* Registrations complete through `eq`. */
	atomic_uint users;
};

static inline struct weft_domain *weft_domain_of(struct fid *fid)
{
	return container_of(fid, struct weft_domain, fid.fid);
}

/* Unlocks after a call that may have moved a counter. */
WEFT_INLINE void weft_domain_leave(struct weft_domain *domain)
{
	weft_agenda_settle(&domain->engine.agenda);
	weft_unlock(&domain->lock);
}

/* The info's domain_attr->auth_key, if any, replaces the setting. */
void weft_apply_domain_key(struct weft_settings *settings, const struct fi_info *info);

/* An endpoint's binding to an AV. It caches what indexes mean, so it must hear of removals. */
struct weft_av_binding {
	struct weft_av_binding *prev, *next;
	void (*removed)(struct weft_av_binding *binding, fi_addr_t index);
};

struct weft_av {
	struct fid_av fid;
	struct weft_domain *domain;
	struct weft_directory *directory;
	struct weft_av_binding *bindings; /* A utlist DL; the AV is busy while it has any. */
	struct fid_eq *eq;
	struct weft_roster *roster; /* Of a named AV. */
	unsigned context_bits;
	bool read_only;
	bool asynchronous; /* Insertions complete through the EQ. */
};

/* Binding to an EQ and letting go of it. weft_eq_get checks that `fid` is an EQ. */
int weft_eq_get(struct fid *fid, struct fid_eq **eq);
void weft_eq_put(struct fid_eq *eq);
/* The queue behind an EQ, to post to. */
struct weft_eq *weft_eq_queue(struct fid_eq *eq);

/* Refuses to close `what` while it has users. */
int weft_check_unused(const atomic_uint *users, const char *what);

/* The entries of fi_provider. */
int weft_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		 const struct fi_info *hints, struct fi_info **info);
int weft_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context);

/* The entries of fi_ops_domain and fi_ops_fabric that other files implement. */
int weft_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		     void *context);
int weft_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq,
		 void *context);
int weft_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av,
		 void *context);
extern struct fi_ops_mr weft_mr_ops;
int weft_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
		 void *context);
int weft_counter_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		      void *context);
int weft_wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **fid);
int weft_poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **fid);
int weft_pep_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **fid,
		  void *context);
int weft_sep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **sep,
		  void *context);
int weft_stx_open(struct fid_domain *domain, struct fi_tx_attr *attr, struct fid_stx **stx,
		  void *context);
int weft_srx_open(struct fid_domain *domain, struct fi_rx_attr *attr, struct fid_ep **srx,
		  void *context);
int weft_query_atomic(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		      struct fi_atomic_attr *attr, uint64_t flags);
int weft_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
		 void *context);

/* The extensions. */
extern struct fi_weft_heap_ops weft_heap_ops;
extern struct fi_weft_sched_ops weft_sched_ops;
extern struct fi_weft_stats_ops weft_stats_ops;
