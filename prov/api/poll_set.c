/* Poll sets: several CQs and counters, polled with one call. */
#include "api/queues.h"
#include "api/unsupported.h"
#include "base/log.h"

#include <stdlib.h>
#include <utlist.h>

struct member {
	struct member *prev, *next;
	struct fid *fid;
	atomic_uint *users;
};

struct poll_set {
	struct fid_poll fid;
	struct weft_domain *domain;
	pthread_mutex_t mutex; /* Guards the members. Take it before the domain's lock. */
	struct member *members;
};

static struct poll_set *set_of(struct fid *fid)
{
	return container_of(fid, struct poll_set, fid.fid);
}

static int set_poll(struct fid_poll *fid, void **contexts, int room)
{
	struct poll_set *set = set_of(&fid->fid);
	struct member *member;
	int count = 0, members;

	pthread_mutex_lock(&set->mutex);
	DL_COUNT(set->members, member, members);
	/* Each goes to the end in turn, so that a short array starves none. */
	for (; members && count < room; members--) {
		member = set->members;
		if (member->fid->fclass == FI_CLASS_CQ ? weft_cq_has_news(member->fid)
						       : weft_counter_has_news(member->fid))
			contexts[count++] = member->fid->context;
		DL_DELETE(set->members, member);
		DL_APPEND(set->members, member);
	}
	pthread_mutex_unlock(&set->mutex);
	return count;
}

static int set_add(struct fid_poll *fid, struct fid *added, uint64_t flags)
{
	struct poll_set *set = set_of(&fid->fid);

	if (flags)
		return weft_refuse(FI_EBADFLAGS, DOMAIN, "fi_poll_add takes no flags");
	if (!added || (added->fclass != FI_CLASS_CQ && added->fclass != FI_CLASS_CNTR))
		return weft_refuse(FI_EINVAL, DOMAIN, "a poll set takes only CQs and counters");

	struct member *member = malloc(sizeof(*member));
	if (!member)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a member of a poll set");
	member->fid = added;
	member->users = added->fclass == FI_CLASS_CQ ? &weft_cq_of(added)->users
						     : &weft_counter_of(added)->users;
	++*member->users;
	pthread_mutex_lock(&set->mutex);
	DL_APPEND(set->members, member);
	pthread_mutex_unlock(&set->mutex);
	return 0;
}

static void remove_member(struct poll_set *set, struct member *member)
{
	DL_DELETE(set->members, member);
	--*member->users;
	free(member);
}

static int set_del(struct fid_poll *fid, struct fid *removed, uint64_t flags)
{
	struct poll_set *set = set_of(&fid->fid);
	struct member *member;

	(void)flags;
	pthread_mutex_lock(&set->mutex);
	DL_SEARCH_SCALAR(set->members, member, fid, removed);
	int ret = member ? 0 : weft_refuse(FI_EINVAL, DOMAIN, "the object is not in the poll set");
	if (member)
		remove_member(set, member);
	pthread_mutex_unlock(&set->mutex);
	return ret;
}

static int set_close(struct fid *fid)
{
	struct poll_set *set = set_of(fid);
	struct member *member, *next;

	DL_FOREACH_SAFE(set->members, member, next)
		remove_member(set, member);
	set->domain->users--;
	free(set);
	return 0;
}

static struct fi_ops set_fid_ops = WEFT_CLOSE_ONLY_OPS(set_close);

static struct fi_ops_poll set_ops = {
	.size = sizeof(struct fi_ops_poll),
	.poll = set_poll,
	.poll_add = set_add,
	.poll_del = set_del,
};

int weft_poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **fid)
{
	if (attr && attr->flags)
		return weft_refuse(FI_EBADFLAGS, DOMAIN, "a poll set takes no flags");

	struct poll_set *set = malloc(sizeof(*set));
	if (!set)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a poll set");
	*set = (struct poll_set){
		.fid = {.fid = {FI_CLASS_POLL, NULL, &set_fid_ops}, .ops = &set_ops},
		.domain = weft_domain_of(&domain->fid),
		.mutex = PTHREAD_MUTEX_INITIALIZER};
	set->domain->users++;
	*fid = &set->fid;
	return 0;
}
