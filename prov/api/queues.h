/* What CQs, counters and EQs have in common as libfabric objects. */
#pragma once

#include "api/objects.h"
#include "base/survey.h"
#include "queue/counter.h"
#include "queue/cq.h"

struct weft_wait_set;

/* A queue's place in a wait set. */
struct weft_wait_member {
	struct weft_wait_member *prev, *next;
	struct weft_wait_set *set; /* Or NULL. */
	struct fid *fid;
	int fd;
};

struct weft_cq_object {
	struct fid_cq fid;
	struct weft_domain *domain;
	struct weft_cq queue;
	atomic_uint users;
	struct weft_wait_member member;
	struct weft_exhibit exhibit;
};

struct weft_counter_object {
	struct fid_cntr fid;
	struct weft_domain *domain;
	struct weft_counter counter;
	bool polls_all; /* Deferred work has named it, so any endpoint may lead to a change. */
	uint64_t seen_value, seen_errors; /* When its user last looked. */
	_Atomic uint64_t reported_errors; /* A wait ends at once if there have been more. */
	atomic_uint users;
	struct weft_wait_member member;
	struct weft_exhibit exhibit;
};

static inline struct weft_cq_object *weft_cq_of(struct fid *fid)
{
	return container_of(fid, struct weft_cq_object, fid.fid);
}

static inline struct weft_counter_object *weft_counter_of(struct fid *fid)
{
	return container_of(fid, struct weft_counter_object, fid.fid);
}

/* What a queue's own wait object is: a member of a set has a descriptor. */
static inline enum fi_wait_obj weft_own_wait_kind(enum fi_wait_obj asked)
{
	return asked == FI_WAIT_SET ? FI_WAIT_FD : asked;
}

/* Joins `set` if the kind asked for is FI_WAIT_SET. */
int weft_wait_set_join(struct weft_wait_member *member, struct fid *fid,
		       const struct weft_wait *wait, enum fi_wait_obj asked, struct fid_wait *set);
void weft_wait_set_leave(struct weft_wait_member *member);

/* As fi_trywait, for any one object. */
int weft_trywait(struct fid *fid);
int weft_cq_trywait(struct fid *fid);
int weft_counter_trywait(struct fid *fid);

/* Each polls, and then says whether there is something that its user has not seen. */
bool weft_cq_has_news(struct fid *fid);
bool weft_counter_has_news(struct fid *fid);
