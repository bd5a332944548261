/* FI_TRIGGER and the deferred work queue. */
#pragma once

#include "api/endpoint.h"
#include "api/queues.h"

#include <rdma/fi_trigger.h>

struct weft_access;
struct weft_deferred;
struct weft_receive;
struct weft_send;

/* For a post that the usual path has turned down: each defers it, or says what is wrong. */
ssize_t weft_divert_send(struct weft_ep *ep, const struct weft_send *send);
ssize_t weft_divert_receive(struct weft_ep *ep, struct weft_receive *receive);
ssize_t weft_divert_access(struct weft_ep *ep, const struct weft_access *access);

/* The rest run under the domain's lock, but for the last. */

/* Checks that `fid` is one of the domain's counters, and makes reading it poll every endpoint. */
int weft_counter_enlist(struct weft_domain *domain, struct fid_cntr *fid,
			struct weft_counter **counter);

/* Checks and saves the work's operation. The caller arms or pulls its trigger, or discards it. */
int weft_work_save(struct weft_domain *domain, const struct fi_deferred_work *work,
		   struct weft_deferred **deferred);

/* FI_QUEUE_WORK, FI_CANCEL_WORK or FI_FLUSH_WORK. */
int weft_work_control(struct weft_domain *domain, int command, const struct fi_deferred_work *work);
