/*
 * Sleeping without missing a wake-up. A waiter enlists, arms the sources, tries once more, and
 * only then sleeps. Each sleeper has its own eventfd, so none can swallow another's wake-up.
 */
#include "queue/wait.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/system.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#define SPIN_TIME (50 * WEFT_MICROSECOND)
/* How long to sleep when there is no descriptor to sleep on. */
#define BLIND_NAP WEFT_MILLISECOND

struct weft_sleeper {
	struct weft_sleeper *next;
	int fd;
	bool enlisted, woken;
};

static struct weft_sleeper *sleeper_open(void)
{
	struct weft_sleeper *sleeper = calloc(1, sizeof(*sleeper));

	if (!sleeper)
		return NULL;
	sleeper->fd = weft_new_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (sleeper->fd < 0) {
		free(sleeper);
		return NULL;
	}
	return sleeper;
}

static void sleeper_close(struct weft_sleeper *sleeper)
{
	close(sleeper->fd);
	free(sleeper);
}

static void enlist(struct weft_wait *wait, struct weft_sleeper *sleeper)
{
	eventfd_t count;

	pthread_mutex_lock(&wait->mutex);
	if (sleeper->woken)
		eventfd_read(sleeper->fd, &count);
	sleeper->woken = false;
	if (!sleeper->enlisted) {
		sleeper->enlisted = true;
		sleeper->next = wait->sleepers;
		wait->sleepers = sleeper;
	}
	pthread_mutex_unlock(&wait->mutex);
}

static void delist(struct weft_wait *wait, struct weft_sleeper *sleeper)
{
	pthread_mutex_lock(&wait->mutex);
	if (sleeper->enlisted) {
		struct weft_sleeper *sleepers = wait->sleepers;

		LL_DELETE(sleepers, sleeper);
		wait->sleepers = sleepers;
		sleeper->enlisted = false;
	}
	pthread_mutex_unlock(&wait->mutex);
}

void weft_wait_wake_sleepers(struct weft_wait *wait)
{
	pthread_mutex_lock(&wait->mutex);
	for (struct weft_sleeper *sleeper = wait->sleepers; sleeper; sleeper = sleeper->next) {
		sleeper->enlisted = false;
		sleeper->woken = true;
		eventfd_write(sleeper->fd, 1);
	}
	wait->sleepers = NULL;
	pthread_mutex_unlock(&wait->mutex);
}

static int watch(int epoll_fd, int fd)
{
	struct epoll_event event = {.events = EPOLLIN};

	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

static int open_sources_fd(struct weft_wait *wait)
{
	int ret = 0;

	if (wait->sources_fd >= 0)
		return 0;
	int fd = weft_new_fd(epoll_create1(EPOLL_CLOEXEC));
	if (fd < 0)
		return fd;
	for (size_t i = 0; i < wait->source_count && !ret; i++)
		ret = watch(fd, wait->sources[i]->fd);
	if (ret)
		close(fd);
	else
		wait->sources_fd = fd;
	return ret;
}

/* It watches the sources itself, since the kernel limits how deep epolls nest. */
static int open_exported_fd(struct weft_wait *wait)
{
	wait->exported = sleeper_open();
	if (!wait->exported)
		return -errno;
	wait->exported_fd = weft_new_fd(epoll_create1(EPOLL_CLOEXEC));
	if (wait->exported_fd < 0)
		return wait->exported_fd;
	enlist(wait, wait->exported);
	return watch(wait->exported_fd, wait->exported->fd);
}

static void unwatch(struct weft_wait *wait, const struct weft_source *source)
{
	if (wait->sources_fd >= 0)
		epoll_ctl(wait->sources_fd, EPOLL_CTL_DEL, source->fd, NULL);
	if (wait->exported_fd >= 0)
		epoll_ctl(wait->exported_fd, EPOLL_CTL_DEL, source->fd, NULL);
}

int weft_wait_init(struct weft_wait *wait, struct weft_lock *lock, enum fi_wait_obj kind)
{
	*wait = (struct weft_wait){.lock = lock,
				   .kind = kind == FI_WAIT_UNSPEC ? FI_WAIT_FD : kind,
				   .sources_fd = -1,
				   .mutex = PTHREAD_MUTEX_INITIALIZER,
				   .exported_fd = -1};
	if (wait->kind == FI_WAIT_NONE || wait->kind == FI_WAIT_YIELD)
		return 0;
	if (wait->kind != FI_WAIT_FD)
		return weft_refuse(FI_ENOSYS, FABRIC,
				   "wait object %d is not FI_WAIT_NONE, UNSPEC, FD or YIELD", kind);

	int ret = open_exported_fd(wait);
	if (ret) {
		weft_info(FABRIC, "cannot open a wait object: %s", strerror(-ret));
		weft_wait_fini(wait);
	}
	return ret;
}

void weft_wait_fini(struct weft_wait *wait)
{
	struct weft_sleeper *sleeper, *next;

	LL_FOREACH_SAFE(wait->spares, sleeper, next)
		sleeper_close(sleeper);
	if (wait->exported)
		sleeper_close(wait->exported);
	if (wait->exported_fd >= 0)
		close(wait->exported_fd);
	if (wait->sources_fd >= 0)
		close(wait->sources_fd);
	free(wait->sources);
}

int weft_wait_add_source(struct weft_wait *wait, struct weft_source *source)
{
	struct weft_source **sources =
		reallocarray(wait->sources, wait->source_count + 1, sizeof(struct weft_source *));

	if (!sources)
		return -FI_ENOMEM;
	wait->sources = sources;

	int ret = wait->sources_fd < 0 ? 0 : watch(wait->sources_fd, source->fd);
	if (!ret && wait->exported_fd >= 0)
		ret = watch(wait->exported_fd, source->fd);
	if (ret) {
		unwatch(wait, source);
		return ret;
	}
	sources[wait->source_count++] = source;
	/* Sleepers have not armed the newcomer. */
	weft_wait_wake(wait);
	return 0;
}

void weft_wait_remove_source(struct weft_wait *wait, struct weft_source *source)
{
	for (size_t i = 0; i < wait->source_count; i++) {
		if (wait->sources[i] != source)
			continue;
		wait->sources[i] = wait->sources[--wait->source_count];
		unwatch(wait, source);
		return;
	}
}

int weft_wait_control(struct weft_wait *wait, int command, void *argument)
{
	if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
		return -FI_ENOSYS;
	if (!argument)
		return weft_refuse(FI_EINVAL, FABRIC, "no place to store the wait object");
	if (command == FI_GETWAITOBJ)
		*(enum fi_wait_obj *)argument = wait->kind;
	else if (wait->exported)
		*(int *)argument = wait->exported_fd;
	else
		return weft_refuse(FI_ENODATA, FABRIC, "the queue was not opened with FI_WAIT_FD");
	return 0;
}

static bool arm(struct weft_wait *wait, struct weft_sleeper *sleeper)
{
	bool idle = true;

	for (size_t i = 0; i < wait->source_count; i++)
		idle &= wait->sources[i]->arm(wait->sources[i]);
	enlist(wait, sleeper);
	return idle;
}

int weft_wait_arm(struct weft_wait *wait)
{
	if (!wait->exported)
		return weft_refuse(FI_EINVAL, FABRIC, "fi_trywait needs a queue with FI_WAIT_FD");
	return arm(wait, wait->exported) ? 0 : -FI_EAGAIN;
}

void weft_waiter_init(struct weft_waiter *waiter, struct weft_wait *wait, int timeout_ms)
{
	uint64_t now = weft_now();

	*waiter = (struct weft_waiter){
		.wait = wait,
		.spin_end = now + SPIN_TIME,
		.deadline = timeout_ms < 0 ? UINT64_MAX : now + timeout_ms * WEFT_MILLISECOND};
}

static struct weft_sleeper *sleeper_get(struct weft_wait *wait)
{
	pthread_mutex_lock(&wait->mutex);
	struct weft_sleeper *sleeper = wait->spares;
	if (sleeper)
		wait->spares = sleeper->next;
	pthread_mutex_unlock(&wait->mutex);
	return sleeper ? sleeper : sleeper_open();
}

static void waiter_arm(struct weft_waiter *waiter, uint64_t time_left)
{
	struct weft_wait *wait = waiter->wait;

	if (!waiter->sleeper)
		waiter->sleeper = sleeper_get(wait);
	weft_lock(wait->lock);
	bool can_sleep = waiter->sleeper && !open_sources_fd(wait);
	waiter->armed = can_sleep && arm(wait, waiter->sleeper);
	weft_unlock(wait->lock);
	if (!can_sleep) {
		struct timespec nap = weft_timespec(time_left < BLIND_NAP ? time_left : BLIND_NAP);

		nanosleep(&nap, NULL);
	}
}

static void waiter_sleep(struct weft_waiter *waiter, uint64_t time_left)
{
	struct pollfd fds[] = {{.fd = waiter->sleeper->fd, .events = POLLIN},
			       {.fd = waiter->wait->sources_fd, .events = POLLIN}};
	struct timespec timeout = weft_timespec(time_left);

	ppoll(fds, count_of(fds), waiter->deadline == UINT64_MAX ? NULL : &timeout, NULL);
	delist(waiter->wait, waiter->sleeper);
	weft_waiter_keep_spinning(waiter);
}

void weft_waiter_keep_spinning(struct weft_waiter *waiter)
{
	waiter->armed = false;
	waiter->spin_end = weft_now() + SPIN_TIME;
}

bool weft_waiter_pause(struct weft_waiter *waiter)
{
	uint64_t now = weft_now();

	if (now >= waiter->deadline)
		return false;
	if (now < waiter->spin_end && waiter->wait->source_count)
		return true;
	if (waiter->armed)
		waiter_sleep(waiter, waiter->deadline - now);
	else
		waiter_arm(waiter, waiter->deadline - now);
	return true;
}

void weft_waiter_fini(struct weft_waiter *waiter)
{
	struct weft_wait *wait = waiter->wait;

	if (!waiter->sleeper)
		return;
	delist(wait, waiter->sleeper);
	pthread_mutex_lock(&wait->mutex);
	LL_PREPEND(wait->spares, waiter->sleeper);
	pthread_mutex_unlock(&wait->mutex);
}
