/*
 * The driver sleeps on the stations that the application leaves alone. Sleeping on one that the
 * application polls would cost its peers a system call for each message, so it naps instead.
 */
#include "proto/driver.h"

#include "base/log.h"
#include "base/system.h"
#include "proto/station.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SHORTEST_NAP (100 * WEFT_MICROSECOND)
#define LONGEST_NAP (800 * WEFT_MICROSECOND)

struct weft_driver {
	struct weft_driver *prev, *next; /* Guarded by the service lock; NULL once stopped. */
	struct weft_engine *engine;
	pthread_t thread;
	unsigned epoch;
	int epoll_fd, wake_fd;
	atomic_bool stopping;
};

static struct weft_driver *drivers;

enum outlook {
	ASLEEP,
	NAPPING,
	BUSY
};

static int watch(struct weft_driver *driver, int change, int fd, uint32_t events)
{
	return epoll_ctl(driver->epoll_fd, change, fd, &(struct epoll_event){.events = events})
		       ? -errno
		       : 0;
}

static void set_driven(struct weft_driver *driver, struct weft_station *station, bool driven)
{
	if (station->driven != driven)
		watch(driver, EPOLL_CTL_MOD, station->source.fd, driven ? EPOLLIN : 0);
	station->driven = driven;
}

static enum outlook visit(struct weft_driver *driver, struct weft_station *station)
{
	bool attended = station->attended, worked = weft_station_progress(station);

	set_driven(driver, station, !attended);
	if (!attended && !worked)
		worked = !station->source.arm(&station->source);
	station->attended = false;
	if (attended)
		return NAPPING;
	return worked ? BUSY : ASLEEP;
}

static void *drive(void *argument)
{
	struct weft_driver *driver = argument;
	struct pollfd fds[] = {{driver->wake_fd, POLLIN, 0}, {driver->epoll_fd, POLLIN, 0}};
	uint64_t nap = SHORTEST_NAP;

	while (!driver->stopping) {
		enum outlook outlook = ASLEEP;
		struct weft_station *station;
		eventfd_t count;

		weft_lock_politely(driver->engine->lock);
		DL_FOREACH(driver->engine->stations, station) {
			if (!station->retired)
				outlook = weft_max(outlook, visit(driver, station));
		}
		weft_unlock(driver->engine->lock);
		if (outlook == BUSY)
			continue;

		struct timespec timeout = weft_timespec(nap);
		nap = outlook == NAPPING ? weft_min(2 * nap, LONGEST_NAP) : SHORTEST_NAP;
		if (ppoll(fds, count_of(fds), outlook == NAPPING ? &timeout : NULL, NULL) > 0 &&
		    fds[0].revents)
			eventfd_read(driver->wake_fd, &count);
	}
	return NULL;
}

void weft_driver_wake(struct weft_driver *driver)
{
	if (!pthread_equal(pthread_self(), driver->thread))
		eventfd_write(driver->wake_fd, 1);
}

int weft_driver_add(struct weft_driver *driver, struct weft_station *station)
{
	weft_driver_wake(driver);
	return watch(driver, EPOLL_CTL_ADD, station->source.fd, 0);
}

void weft_driver_remove(struct weft_driver *driver, struct weft_station *station)
{
	watch(driver, EPOLL_CTL_DEL, station->source.fd, 0);
	station->driven = false;
}

static void release(struct weft_driver *driver)
{
	if (driver->epoll_fd >= 0)
		close(driver->epoll_fd);
	if (driver->wake_fd >= 0)
		close(driver->wake_fd);
	free(driver);
}

int weft_driver_open(struct weft_engine *engine, struct weft_driver **opened)
{
	struct weft_driver *driver = malloc(sizeof(*driver));

	if (!driver)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a progress thread");
	*driver = (struct weft_driver){.engine = engine,
				       .epoch = weft_service_epoch(),
				       .epoll_fd = weft_new_fd(epoll_create1(EPOLL_CLOEXEC)),
				       .wake_fd =
					       weft_new_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))};

	int ret = driver->epoll_fd < 0 ? driver->epoll_fd : driver->wake_fd;
	if (ret >= 0)
		ret = weft_thread_start(&driver->thread, "weft-progress", drive, driver);
	if (ret) {
		release(driver);
		return weft_refuse(-ret, DOMAIN, "cannot start a progress thread: %s",
				   strerror(-ret));
	}
	weft_service_lock();
	DL_APPEND(drivers, driver);
	weft_service_unlock();
	*opened = driver;
	return 0;
}

/* Stops that driver, or any for NULL. False if none was running. */
static bool stop(struct weft_driver *driver)
{
	weft_service_lock();
	driver = driver ?: drivers;

	bool listed = driver && driver->prev;
	if (listed) {
		DL_DELETE(drivers, driver);
		driver->prev = NULL;
	}
	weft_service_unlock();
	if (listed && driver->epoch == weft_service_epoch()) {
		driver->stopping = true;
		weft_driver_wake(driver);
		pthread_join(driver->thread, NULL);
	}
	return listed;
}

void weft_driver_close(struct weft_driver *driver)
{
	stop(driver);
	release(driver);
}

void weft_driver_stop_all(void)
{
	while (stop(NULL))
		continue;
}
