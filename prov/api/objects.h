/* The libfabric objects that other objects are opened from or bound to. */
#pragma once

#include "base/lock.h"
#include "base/settings.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

struct weft_directory;

/* Each `users` counts the objects opened from or bound to it; closing is -FI_EBUSY until 0. */

struct weft_fabric {
	struct fid_fabric fid;
	atomic_uint users;
};

struct weft_domain {
	struct fid_domain fid;
	struct weft_lock lock; /* Guards every object of the domain. */
	struct weft_fabric *fabric;
	struct fid_eq *eq; /* Bound for control events, or NULL. */
	struct weft_settings settings;
	uint32_t address_format;
	atomic_uint users;
};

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
};

/* Binding to an EQ and letting go of it. weft_eq_get checks that `fid` is an EQ. */
int weft_eq_get(struct fid *fid, struct fid_eq **eq);
void weft_eq_put(struct fid_eq *eq);

/* The entries of fi_ops_domain and fi_ops_fabric that other files implement. */
int weft_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
		 void *context);
int weft_cq_trywait(struct fid *fid);
int weft_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
		 void *context);
