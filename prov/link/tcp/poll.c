/* Polling sockets without slowing the local links beside them. */
#include "link/port.h"
#include "link/tcp/link.h"

#include <rdma/fabric.h>
#include <utlist.h>

#define SKIP_LIMIT 255
/* Up to this many sockets are simply read, which saves epoll's call when there is input. */
#define READ_BLINDLY 2

static bool should_skip(struct weft_port *port)
{
	struct weft_tcp_port *tcp = &port->tcp;
	struct timespec now;

	if (!port->shm.pool.lanes)
		return false;
	/* A caller that polls seldom must not wait for hundreds of polls. */
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	if (tcp->skipped++ < tcp->skips && now.tv_nsec == tcp->asked_at)
		return true;
	tcp->asked_at = now.tv_nsec;
	tcp->skipped = 0;
	/* Slowly, so that a reply one round trip away is not kept waiting. */
	tcp->skips += tcp->skips < SKIP_LIMIT;
	return false;
}

void weft_tcp_poll(struct weft_tcp_port *tcp, bool idle)
{
	struct weft_port *port = container_of(tcp, struct weft_port, tcp);
	struct weft_tcp_link *each;

	if (tcp->dirty)
		weft_tcp_flush_dirty(port, idle);
	tcp->idle_polls += idle;
	if (should_skip(port))
		return;
	if (tcp->link_count > READ_BLINDLY) {
		weft_port_poll_sockets(port);
		return;
	}
	DL_FOREACH(tcp->links, each)
		each->link->ops->ready(each->link);
}

void weft_tcp_note_blocked(struct weft_tcp_link *tcp, bool blocked)
{
	tcp->blocked = blocked;
	if (blocked && !tcp->stalled_prev)
		DL_APPEND2(tcp->link->port->tcp.stalled, tcp, stalled_prev, stalled_next);
}

void weft_tcp_forget_stalled(struct weft_tcp_link *tcp)
{
	if (tcp->stalled_prev)
		DL_DELETE2(tcp->link->port->tcp.stalled, tcp, stalled_prev, stalled_next);
	tcp->stalled_prev = NULL;
}

void weft_tcp_arm(struct weft_tcp_port *tcp)
{
	struct weft_tcp_link *each, *next;

	DL_FOREACH_SAFE2(tcp->stalled, each, next, stalled_next) {
		struct weft_link *link = each->link;
		struct epoll_event event = {.events = EPOLLIN | (each->blocked ? EPOLLOUT : 0),
					    .data.ptr = link};

		if (!link->open)
			continue;
		if (each->awaits_room != each->blocked)
			epoll_ctl(link->port->epoll_fd, EPOLL_CTL_MOD, link->socket.fd, &event);
		each->awaits_room = each->blocked;
		/* The poll that follows sets it again, unless the output has been given up. */
		each->blocked = false;
		if (!each->awaits_room)
			weft_tcp_forget_stalled(each);
	}
}
