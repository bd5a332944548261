/* Wait sets, and fi_trywait. A set's descriptor is an epoll of its members'. */
#include "api/queues.h"
#include "api/unsupported.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/system.h"
#include "queue/eq.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

struct weft_wait_set {
	struct fid_wait fid;
	struct weft_fabric *fabric;
	int epoll_fd;
	pthread_mutex_t mutex; /* Guards the members. Take it before their locks. */
	struct weft_wait_member *members;
	atomic_uint users;
};

static struct weft_wait_set *set_of(struct fid *fid)
{
	return container_of(fid, struct weft_wait_set, fid.fid);
}

int weft_wait_set_join(struct weft_wait_member *member, struct fid *fid,
		       const struct weft_wait *wait, enum fi_wait_obj asked,
		       struct fid_wait *set_fid)
{
	if (asked != FI_WAIT_SET)
		return 0;
	if (!set_fid || set_fid->fid.fclass != FI_CLASS_WAIT)
		return weft_refuse(FI_EINVAL, FABRIC, "FI_WAIT_SET needs a wait set");

	struct weft_wait_set *set = set_of(&set_fid->fid);
	if (epoll_ctl(set->epoll_fd, EPOLL_CTL_ADD, wait->exported_fd,
		      &(struct epoll_event){.events = EPOLLIN}))
		return weft_refuse(errno, FABRIC, "cannot join the wait set: %s", strerror(errno));
	*member = (struct weft_wait_member){.set = set, .fid = fid, .fd = wait->exported_fd};
	pthread_mutex_lock(&set->mutex);
	DL_APPEND(set->members, member);
	pthread_mutex_unlock(&set->mutex);
	set->users++;
	return 0;
}

void weft_wait_set_leave(struct weft_wait_member *member)
{
	struct weft_wait_set *set = member->set;

	if (!set)
		return;
	pthread_mutex_lock(&set->mutex);
	DL_DELETE(set->members, member);
	pthread_mutex_unlock(&set->mutex);
	epoll_ctl(set->epoll_fd, EPOLL_CTL_DEL, member->fd, NULL);
	set->users--;
}

static int queue_trywait(struct fid *fid)
{
	switch (fid ? fid->fclass : FI_CLASS_UNSPEC) {
	case FI_CLASS_EQ:
		return weft_eq_arm(weft_eq_queue(container_of(fid, struct fid_eq, fid)));
	case FI_CLASS_CQ:
		return weft_cq_trywait(fid);
	case FI_CLASS_CNTR:
		return weft_counter_trywait(fid);
	default:
		return weft_refuse(FI_EINVAL, FABRIC,
				   "fi_trywait takes only queues, counters and wait sets");
	}
}

int weft_trywait(struct fid *fid)
{
	if (!fid || fid->fclass != FI_CLASS_WAIT)
		return queue_trywait(fid);

	struct weft_wait_set *set = set_of(fid);
	int ret = 0;

	pthread_mutex_lock(&set->mutex);
	for (struct weft_wait_member *member = set->members; member && !ret; member = member->next)
		ret = queue_trywait(member->fid);
	pthread_mutex_unlock(&set->mutex);
	return ret;
}

static int set_wait(struct fid_wait *fid, int timeout)
{
	uint64_t deadline = weft_now() + (uint64_t)timeout * WEFT_MILLISECOND;
	struct epoll_event event;
	int ret;

	while (!(ret = weft_trywait(&fid->fid))) {
		int64_t left = (int64_t)(deadline - weft_now());

		if (timeout >= 0 && left <= 0)
			return -FI_ETIMEDOUT;
		epoll_wait(set_of(&fid->fid)->epoll_fd, &event, 1,
			   timeout < 0 ? -1 : (int)((left - 1) / WEFT_MILLISECOND + 1));
	}
	return ret == -FI_EAGAIN ? 0 : ret;
}

static int set_control(struct fid *fid, int command, void *argument)
{
	if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
		return -FI_ENOSYS;
	if (!argument)
		return weft_refuse(FI_EINVAL, FABRIC, "no place to store the wait object");
	*(int *)argument = command == FI_GETWAIT ? set_of(fid)->epoll_fd : FI_WAIT_FD;
	return 0;
}

static int set_close(struct fid *fid)
{
	struct weft_wait_set *set = set_of(fid);
	int ret = weft_check_unused(&set->users, "wait set");

	if (ret)
		return ret;
	close(set->epoll_fd);
	set->fabric->users--;
	free(set);
	return 0;
}

static struct fi_ops set_fid_ops = WEFT_FID_OPS(set_close, weft_no_bind, set_control);

static struct fi_ops_wait set_ops = {.size = sizeof(struct fi_ops_wait), .wait = set_wait};

int weft_wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **fid)
{
	if (attr && attr->wait_obj != FI_WAIT_UNSPEC && attr->wait_obj != FI_WAIT_FD &&
	    attr->wait_obj != FI_WAIT_YIELD)
		return weft_refuse(FI_ENOSYS, FABRIC, "a wait set is FI_WAIT_UNSPEC, FD or YIELD");
	if (attr && attr->flags)
		return weft_refuse(FI_EBADFLAGS, FABRIC, "a wait set takes no flags");

	struct weft_wait_set *set = malloc(sizeof(*set));
	int fd = set ? weft_new_fd(epoll_create1(EPOLL_CLOEXEC)) : -FI_ENOMEM;
	if (fd < 0) {
		free(set);
		return weft_refuse(-fd, FABRIC, "cannot open a wait set: %s", strerror(-fd));
	}
	*set = (struct weft_wait_set){
		.fid = {.fid = {FI_CLASS_WAIT, NULL, &set_fid_ops}, .ops = &set_ops},
		.fabric = container_of(fabric, struct weft_fabric, fid),
		.epoll_fd = fd,
		.mutex = PTHREAD_MUTEX_INITIALIZER};
	set->fabric->users++;
	*fid = &set->fid;
	return 0;
}
