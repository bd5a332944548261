/* A port's life, its list of active links, and sleeping on it. */
#include "link/port.h"

#include "base/log.h"
#include "base/system.h"
#include "link/dial.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

/* Those started under this epoch. Guarded by the service lock. */
static struct weft_port *started_ports;
static unsigned started_epoch;

void weft_port_activate(struct weft_link *link)
{
	if (link->active)
		return;
	link->active = true;
	DL_APPEND2(link->port->active, link, active_prev, active_next);
}

void weft_port_deactivate(struct weft_link *link)
{
	if (!link->active)
		return;
	link->active = false;
	DL_DELETE2(link->port->active, link, active_prev, active_next);
}

void weft_port_poll_sockets(struct weft_port *port)
{
	struct epoll_event events[64];
	int count = epoll_wait(port->epoll_fd, events, count_of(events), 0);

	for (int i = 0; i < count; i++) {
		struct weft_link *link = events[i].data.ptr;

		if (link)
			link->ops->ready(link);
	}
}

void weft_port_arm(struct weft_port *port)
{
	weft_tcp_arm(&port->tcp);
	weft_verbs_arm(&port->verbs);
	weft_port_poll_sockets(port);
	weft_shm_arm(&port->shm);
	port->armed = true;
}

void weft_port_disarm(struct weft_port *port)
{
	if (!port->armed)
		return;
	port->armed = false;
	weft_shm_disarm(&port->shm);
	port->user->rouse(port);
}

/* Returns when it needs the next. Until it is greeted, a link may yet change its kind. */
static uint64_t tick_link(struct weft_link *link)
{
	if (link->dial)
		return weft_dial_tick(link);

	uint64_t due = link->ops->check ? link->ops->check(link) : UINT64_MAX;
	return link->greeted ? due : 0;
}

static void tick(struct weft_timer *timer)
{
	struct weft_port *port = container_of(timer, struct weft_port, timer);
	uint64_t due = UINT64_MAX;
	struct weft_link *link;

	port->ticking = port->congested = false;
	DL_FOREACH(port->links, link) {
		uint64_t next = link->error ? UINT64_MAX : tick_link(link);

		due = weft_min(due, next);
	}
	/* The user goes by alarms to decide that no more will come from a dead peer. */
	if (port->alarm_set && weft_listener_is_behind(&port->listener)) {
		due = 0;
	} else if (port->alarm_set) {
		port->alarm_set = false;
		port->alarm_rang = true;
		weft_port_post_news(port);
	}

	uint64_t now = weft_now();
	if (due <= now + WEFT_PORT_TICK)
		weft_port_keep_ticking(port);
	else if (due != UINT64_MAX && !port->ticking)
		weft_timer_start(timer, due - now);
}

void weft_port_keep_ticking(struct weft_port *port)
{
	if (!port->ticking)
		weft_timer_start(&port->timer, WEFT_PORT_TICK);
	port->ticking = true;
}

void weft_port_set_alarm(struct weft_port *port)
{
	weft_service_lock();
	port->alarm_set = true;
	weft_port_keep_ticking(port);
	weft_service_unlock();
}

bool weft_port_take_alarm(struct weft_port *port)
{
	weft_service_lock();
	bool rang = port->alarm_rang;
	port->alarm_rang = false;
	weft_service_unlock();
	return rang;
}

static int open_mailbox(struct weft_port *port)
{
	struct epoll_event event = {.events = EPOLLIN};

	port->epoll_fd = weft_new_fd(epoll_create1(EPOLL_CLOEXEC));
	if (port->epoll_fd < 0)
		return port->epoll_fd;

	int fd = weft_new_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	int ret = fd < 0 ? fd : weft_watch_open(&port->mailbox, fd, 0, NULL);
	if (!ret && epoll_ctl(port->epoll_fd, EPOLL_CTL_ADD, fd, &event))
		ret = -errno;
	return ret;
}

static void close_descriptors(struct weft_port *port)
{
	weft_watch_close(&port->timer.watch);
	weft_watch_close(&port->tcp.flush_timer.watch);
	weft_watch_close(&port->mailbox);
	if (port->epoll_fd >= 0)
		close(port->epoll_fd);
}

int weft_port_init(struct weft_port *port, const struct weft_listen_request *request,
		   const struct weft_port_user *user)
{
	if (sodium_init() < 0)
		return weft_refuse(FI_EIO, EP_CTRL, "libsodium cannot start");

	int ret = weft_service_get();
	if (ret)
		return ret;
	*port = (struct weft_port){.settings = request->settings,
				   .user = user,
				   .mailbox.fd = -1,
				   .timer.watch.fd = -1,
				   .tcp.flush_timer.watch.fd = -1};
	randombytes_buf(&port->incarnation, sizeof(port->incarnation));
	ret = open_mailbox(port);
	if (!ret)
		ret = weft_timer_open(&port->timer, tick);
	if (!ret)
		ret = weft_shm_port_init(&port->shm, port->settings);
	if (ret) {
		weft_info(EP_CTRL, "cannot open an endpoint: %s", strerror(-ret));
		goto close;
	}
	ret = weft_listener_init(&port->listener, request);
	if (!ret)
		return 0;

	weft_shm_port_fini(&port->shm);
close:
	close_descriptors(port);
	weft_service_put();
	return ret;
}

static int admit(struct weft_listener *listener, struct weft_caller *caller)
{
	return weft_port_admit(container_of(listener, struct weft_port, listener), caller, NULL);
}

int weft_port_start(struct weft_port *port)
{
	weft_service_lock();
	if (started_epoch != weft_service_epoch())
		started_ports = NULL;
	started_epoch = weft_service_epoch();
	if (!port->prev)
		DL_APPEND(started_ports, port);
	weft_service_unlock();
	return weft_listener_start(&port->listener, admit);
}

static size_t count_undelivered(struct weft_port *port, struct weft_link **stuck)
{
	struct weft_link *link;
	size_t total = 0;

	DL_FOREACH(port->links, link) {
		size_t size = link->error ? 0 : link->ops->undelivered(link);

		if (size)
			*stuck = link;
		total += size;
	}
	return total;
}

void weft_port_drain(struct weft_port *port)
{
	uint64_t deadline = 0, nap = 20 * WEFT_MICROSECOND;
	struct weft_link *stuck = NULL;

	for (size_t before = SIZE_MAX, left;; before = left) {
		weft_service_lock();
		left = count_undelivered(port, &stuck);
		weft_service_unlock();
		if (!left)
			return;
		if (left < before) {
			deadline = weft_now() + port->settings->peer_timeout;
		} else if (weft_now() > deadline) {
			weft_print("closing with %zu bytes undelivered: %s took nothing for "
				   "FI_WEFT_PEER_TIMEOUT",
				   left, weft_socket_text(&stuck->identity.socket).text);
			return;
		}

		struct timespec pause = weft_timespec(nap);
		nanosleep(&pause, NULL);
		nap = weft_min(2 * nap, WEFT_MILLISECOND);
	}
}

/* Takes it, or any for NULL, off the list of started ports. */
static struct weft_port *delist(struct weft_port *port)
{
	weft_service_lock();
	if (!port && started_epoch == weft_service_epoch())
		port = started_ports;
	if (port && port->prev) {
		DL_DELETE(started_ports, port);
		port->prev = NULL;
	}
	weft_service_unlock();
	return port;
}

void weft_port_drain_all(void)
{
	for (struct weft_port *port; (port = delist(NULL));)
		weft_port_drain(port);
}

void weft_port_fini(struct weft_port *port)
{
	struct weft_link *link, *next;

	delist(port);
	weft_listener_fini(&port->listener);
	DL_FOREACH_SAFE(port->links, link, next) {
		weft_link_close(link);
		free(link);
	}
	weft_verbs_port_fini(&port->verbs);
	close_descriptors(port);
	weft_shm_port_fini(&port->shm);
	weft_service_put();
}
