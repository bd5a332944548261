/* The observer's socket and thread. */
#include "base/observer.h"

#include "base/local.h"
#include "base/log.h"
#include "base/service.h"
#include "base/stall.h"
#include "base/survey.h"
#include "base/system.h"

#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* For a caller's request, and before trying again to accept one. */
#define PATIENCE_MILLISECONDS 500

static struct observer {
	pthread_mutex_t life; /* Guards the uses; taken before the service lock. */
	unsigned uses;
	bool listening;
	uint64_t stall_time;
	char rank[12];

	/* Guarded by the service lock. Once the thread runs, it alone polls these. */
	struct weft_watch listener, stop;
	bool running;
	pthread_t thread;
} observer = {.life = PTHREAD_MUTEX_INITIALIZER};

static void forget_ancestors(void)
{
	observer = (struct observer){.life = PTHREAD_MUTEX_INITIALIZER};
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_ancestors);
}

/* The innermost launcher's first: an mpirun inside srun inherits Slurm's rank. */
static void read_rank(void)
{
	static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
					    "SLURM_PROCID"};

	observer.rank[0] = '\0';
	for (size_t i = 0; i < count_of(names) && !observer.rank[0]; i++) {
		const char *value = getenv(names[i]);

		if (value && strlen(value) < sizeof(observer.rank) &&
		    !value[strspn(value, "0123456789")])
			snprintf(observer.rank, sizeof(observer.rank), "%s", value);
	}
}

/* A sealed memfd, or -errno. */
static int store(const struct weft_sheet *sheet)
{
	size_t size = sheet->count * sizeof(*sheet->cells);
	int fd = weft_sealed_memfd("weft-stat", size);

	if (fd >= 0 && size && pwrite(fd, sheet->cells, size, 0) != (ssize_t)size) {
		close(fd);
		return -ENOMEM;
	}
	return fd;
}

static void answer(int caller)
{
	struct weft_observer_reply reply = {.version = WEFT_OBSERVER_VERSION};
	struct weft_observer_request request;

	if (weft_local_peer(caller) < 0 ||
	    poll(&(struct pollfd){.fd = caller, .events = POLLIN}, 1, PATIENCE_MILLISECONDS) != 1 ||
	    weft_local_receive(caller, &request, sizeof(request), NULL, 0) != sizeof(request))
		return;

	struct weft_survey survey = {.listed = request.listed};
	int fd = request.version == reply.version ? weft_survey_take(&survey) : -EPROTO;
	if (!fd)
		fd = store(&survey.sheet);
	weft_sheet_fini(&survey.sheet);
	reply.error = fd < 0 ? -fd : 0;
	reply.torn = survey.torn;
	weft_local_send(caller, &reply, sizeof(reply), &fd, fd >= 0);
	if (fd >= 0)
		close(fd);
}

static void *observe(void *unused)
{
	struct pollfd events[] = {{.fd = observer.stop.fd, .events = POLLIN},
				  {.fd = observer.listener.fd, .events = POLLIN}};
	struct weft_stall stall = {.limit = observer.stall_time};

	while (!events[0].revents) {
		int timeout = stall.limit ? weft_stall_look(&stall, observer.rank) : -1;

		if (poll(events, count_of(events), timeout) <= 0 || !events[1].revents)
			continue;

		int caller = weft_new_fd(accept4(events[1].fd, NULL, NULL, SOCK_CLOEXEC));
		if (caller < 0) {
			poll(events, 1, PATIENCE_MILLISECONDS);
			continue;
		}
		answer(caller);
		close(caller);
	}
	weft_stall_fini(&stall);
	return unused;
}

static void start_thread(struct weft_watch *listener, uint32_t events)
{
	int fd = weft_new_fd(eventfd(0, EFD_CLOEXEC));
	int ret = fd < 0 ? fd : weft_watch_open(&observer.stop, fd, 0, NULL);

	(void)events;
	weft_watch_change(listener, 0);
	if (!ret) {
		ret = weft_thread_start(&observer.thread, "weft-stat", observe, NULL);
		if (ret)
			weft_watch_close(&observer.stop);
	}
	observer.running = !ret;
	if (ret)
		weft_warn(CORE, "cannot start the thread for statistics: %s", strerror(-ret));
}

/* The nonce keeps apart equal pids of different namespaces, and foils squatters. */
static int open_listener(void)
{
	struct weft_local_name name = weft_local_name(WEFT_OBSERVER_NAME "%d/%s/%08x", getpid(),
						      observer.rank, randombytes_random());

	weft_service_lock();
	int fd = weft_local_listen(&name);
	int ret = fd < 0 ? fd : weft_watch_open(&observer.listener, fd, EPOLLIN, start_thread);
	if (!ret && observer.stall_time)
		start_thread(&observer.listener, 0);
	weft_service_unlock();
	return ret;
}

static void start(uint64_t stall_time)
{
	if (weft_service_get())
		return;
	observer.stall_time = stall_time;
	read_rank();

	int ret = open_listener();
	observer.listening = !ret;
	if (ret) {
		weft_warn(CORE, "cannot listen for weft_stat: %s", strerror(-ret));
		weft_service_put();
	}
}

static void stop(void)
{
	if (!observer.listening)
		return;
	/* Afterwards no thread can start. */
	weft_watch_change(&observer.listener, 0);
	if (observer.running) {
		eventfd_write(observer.stop.fd, 1);
		pthread_join(observer.thread, NULL);
		weft_watch_close(&observer.stop);
	}
	weft_watch_close(&observer.listener);
	observer.listening = observer.running = false;
	weft_service_put();
}

struct weft_observer_use weft_observer_get(uint64_t stall_time)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&observer.life);
	if (!observer.uses++)
		start(stall_time);
	pthread_mutex_unlock(&observer.life);
	return (struct weft_observer_use){weft_service_epoch()};
}

void weft_observer_put(struct weft_observer_use use)
{
	pthread_mutex_lock(&observer.life);
	if (use.epoch == weft_service_epoch() && !--observer.uses)
		stop();
	pthread_mutex_unlock(&observer.life);
}

void weft_observer_stop(void)
{
	pthread_mutex_lock(&observer.life);
	stop();
	pthread_mutex_unlock(&observer.life);
}
