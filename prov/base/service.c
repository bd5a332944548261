/* The service thread and its table of watched descriptors. */
#include "base/service.h"

#include "base/barrier.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

static struct service {
	pthread_mutex_t life; /* Guards starting and stopping; taken before `lock`. */
	unsigned users;
	bool running;
	pthread_t thread;

	pthread_mutex_t lock;
	int epoll_fd;
	struct weft_watch stop;
	bool stopping;
	/* By descriptor, so that an event already fetched finds no closed watch. */
	struct weft_watch **watches;
	size_t watch_limit;
} service = {.life = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

static unsigned epoch;

void weft_service_lock(void)
{
	pthread_mutex_lock(&service.lock);
}

void weft_service_unlock(void)
{
	pthread_mutex_unlock(&service.lock);
}

unsigned weft_service_epoch(void)
{
	return epoch;
}

static void before_fork(void)
{
	pthread_mutex_lock(&service.life);
	weft_service_lock();
}

static void after_fork_in_parent(void)
{
	weft_service_unlock();
	pthread_mutex_unlock(&service.life);
}

/* Sockets left open in the child would keep a dead parent looking alive. */
static void after_fork_in_child(void)
{
	for (size_t fd = 0; fd < service.watch_limit; fd++) {
		if (service.watches[fd]) {
			service.watches[fd]->fd = -1;
			close((int)fd);
		}
	}
	if (service.running)
		close(service.epoll_fd);
	free(service.watches);
	/* For race detectors. The recursive lock knows its owner by an ID that has now changed. */
	after_fork_in_parent();
	service = (struct service){.life = PTHREAD_MUTEX_INITIALIZER,
				   .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
	epoch++;
}

static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static void *serve(void *unused)
{
	struct epoll_event events[64];
	bool stopping = false;

	while (!stopping) {
		int count = epoll_wait(service.epoll_fd, events, count_of(events), -1);

		for (int i = 0; i < count; i++) {
			weft_service_lock();
			struct weft_watch *watch = service.watches[events[i].data.fd];
			if (watch && watch->events)
				watch->ready(watch, events[i].events);
			stopping = service.stopping;
			weft_service_unlock();
		}
	}
	return unused;
}

static void stop_ready(struct weft_watch *watch, uint32_t events)
{
	eventfd_t count;

	(void)events;
	service.stopping |= !eventfd_read(watch->fd, &count);
}

static int start(void)
{
	service.stopping = false;
	service.epoll_fd = weft_new_fd(epoll_create1(EPOLL_CLOEXEC));
	if (service.epoll_fd < 0)
		return service.epoll_fd;

	int fd = weft_new_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	int ret = fd < 0 ? fd : weft_watch_open(&service.stop, fd, EPOLLIN, stop_ready);
	if (ret)
		goto close_epoll;
	ret = weft_thread_start(&service.thread, "weft-service", serve, NULL);
	if (ret)
		goto close_stop;
	service.running = true;
	return 0;

close_stop:
	weft_watch_close(&service.stop);
close_epoll:
	close(service.epoll_fd);
	return ret;
}

static void stop(void)
{
	if (!service.running)
		return;
	eventfd_write(service.stop.fd, 1);
	pthread_join(service.thread, NULL);
	weft_barriers_finish_enrolling();
	weft_watch_close(&service.stop);
	close(service.epoll_fd);
	service.epoll_fd = -1;
	service.running = false;
	if (!service.users) {
		free(service.watches);
		service.watches = NULL;
		service.watch_limit = 0;
	}
}

int weft_service_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&service.life);
	int ret = service.running ? 0 : start();
	if (ret)
		weft_warn(CORE, "cannot start the service thread: %s", strerror(-ret));
	else
		service.users++;
	pthread_mutex_unlock(&service.life);
	return ret;
}

void weft_service_put(void)
{
	pthread_mutex_lock(&service.life);
	if (!--service.users)
		stop();
	pthread_mutex_unlock(&service.life);
}

void weft_service_stop(void)
{
	pthread_mutex_lock(&service.life);
	stop();
	pthread_mutex_unlock(&service.life);
}

static int make_room_for(int fd)
{
	if ((size_t)fd < service.watch_limit)
		return 0;

	size_t limit = 2 * (size_t)fd + 64;
	struct weft_watch **watches =
		reallocarray(service.watches, limit, sizeof(struct weft_watch *));
	if (!watches)
		return -FI_ENOMEM;
	while (service.watch_limit < limit)
		watches[service.watch_limit++] = NULL;
	service.watches = watches;
	return 0;
}

int weft_watch_open(struct weft_watch *watch, int fd, uint32_t events,
		    void (*ready)(struct weft_watch *watch, uint32_t events))
{
	weft_service_lock();
	*watch = (struct weft_watch){.fd = fd, .ready = ready};
	int ret = make_room_for(fd);
	if (!ret)
		ret = weft_watch_change(watch, events);
	if (ret) {
		close(fd);
		watch->fd = -1;
	} else {
		service.watches[fd] = watch;
	}
	weft_service_unlock();
	return ret;
}

int weft_watch_change(struct weft_watch *watch, uint32_t events)
{
	struct epoll_event event = {.events = events, .data.fd = watch->fd};
	int ret = 0;

	weft_service_lock();
	if (events != watch->events) {
		int change = watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

		if (epoll_ctl(service.epoll_fd, events ? change : EPOLL_CTL_DEL, watch->fd, &event))
			ret = -errno;
		if (!ret || !events)
			watch->events = events;
	}
	weft_service_unlock();
	return ret;
}

void weft_watch_move(struct weft_watch *to, struct weft_watch *from,
		     void (*ready)(struct weft_watch *watch, uint32_t events))
{
	weft_service_lock();
	weft_watch_change(from, 0);
	*to = (struct weft_watch){.fd = from->fd, .ready = ready};
	service.watches[to->fd] = to;
	from->fd = -1;
	weft_service_unlock();
}

void weft_watch_close(struct weft_watch *watch)
{
	weft_service_lock();
	if (watch->fd >= 0) {
		weft_watch_change(watch, 0);
		service.watches[watch->fd] = NULL;
		close(watch->fd);
		watch->fd = -1;
	}
	weft_service_unlock();
}

static void timer_ready(struct weft_watch *watch, uint32_t events)
{
	struct weft_timer *timer = container_of(watch, struct weft_timer, watch);
	uint64_t expirations;

	(void)events;
	if (read(watch->fd, &expirations, sizeof(expirations)) > 0)
		timer->fire(timer);
}

int weft_timer_open(struct weft_timer *timer, void (*fire)(struct weft_timer *timer))
{
	int fd = weft_new_fd(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));

	*timer = (struct weft_timer){.watch.fd = -1, .fire = fire};
	return fd < 0 ? fd : weft_watch_open(&timer->watch, fd, EPOLLIN, timer_ready);
}

void weft_timer_start(struct weft_timer *timer, uint64_t delay)
{
	struct itimerspec when = {.it_value = weft_timespec(delay ? delay : 1)};

	timerfd_settime(timer->watch.fd, 0, &when, NULL);
}
