/* A link's life: dialed or admitted, announced to its owner, ended and closed. */
#include "link/shm/link.h"
#include "base/log.h"
#include "link/bind.h"
#include "link/dial.h"
#include "link/port.h"
#include "link/shm/visit.h"
#include "link/tcp/link.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

static const struct weft_link_ops *const link_ops[WEFT_LINK_KINDS] = {
	[WEFT_LINK_SHM] = &weft_shm_ops,
	[WEFT_LINK_TCP] = &weft_tcp_ops,
};

int weft_port_gift(const struct weft_link *link)
{
	return weft_link_is_local(link) ? link->port->shm.pool.fd : -1;
}

void weft_port_post_news(struct weft_port *port)
{
	if (!atomic_exchange(&port->has_news, true))
		eventfd_write(port->mailbox.fd, 1);
}

static void post(struct weft_link *link, enum weft_link_news news,
		 const struct weft_greeting_data *data)
{
	struct weft_port *port = link->port;

	if (!link->news)
		DL_APPEND2(port->news, link, news_prev, news_next);
	link->news |= news;
	weft_port_post_news(port);
	if (port->observe)
		port->observe(port, link, news, data);
}

static void end(struct weft_link *link, int error, const char *cause,
		const struct weft_greeting_data *data)
{
	weft_service_lock();
	if (!link->error) {
		weft_info(EP_CTRL, "the %s link to %s has ended: %s", weft_link_names[link->kind],
			  weft_socket_text(&link->identity.socket).text, cause);
		link->error = error;
		link->cause = cause;
		weft_watch_change(&link->socket, 0);
		post(link, WEFT_LINK_ENDED, data);
		weft_dial_stop(link);
	}
	weft_service_unlock();
}

void weft_link_end(struct weft_link *link, int error, const char *cause)
{
	end(link, error, cause, NULL);
}

void weft_link_end_by_hang_up(struct weft_link *link)
{
	weft_link_end(link, FI_ECONNRESET, "it closed its endpoint or died");
}

void weft_link_rejected(struct weft_link *link, const struct weft_greeting_data *data)
{
	end(link, FI_ECONNREFUSED, "it rejected the connection", data);
}

static void socket_ready(struct weft_watch *watch, uint32_t events)
{
	struct weft_link *link = container_of(watch, struct weft_link, socket);

	/* The event may be left over from an earlier owner of the descriptor. */
	if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR) && weft_link_has_hung_up(link))
		weft_link_end_by_hang_up(link);
	else if (link->ops->writable)
		link->ops->writable(link);
}

bool weft_link_has_hung_up(const struct weft_link *link)
{
	return weft_has_hung_up(link->socket.fd);
}

bool weft_link_is_lost(const struct weft_link *link)
{
	weft_service_lock();
	bool lost = link->error || weft_link_has_hung_up(link);
	weft_service_unlock();
	return lost;
}

int weft_link_meet(struct weft_link *link, const struct weft_greeting *theirs, int fd)
{
	link->incarnation = theirs->incarnation;
	link->allowance_taken = theirs->allowance;
	link->last_context = theirs->last_context;
	return link->ops->meet(link, theirs, fd);
}

static void announce(struct weft_link *link, const struct weft_greeting_data *data)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = link};

	link->greeted = true;
	link->socket.ready = socket_ready;
	post(link, WEFT_LINK_OPENED, data);
	if (weft_watch_change(&link->socket, EPOLLRDHUP) ||
	    epoll_ctl(link->port->epoll_fd, EPOLL_CTL_ADD, link->socket.fd, &event))
		weft_link_end(link, errno,
			      "no memory for epoll, or fs.epoll.max_user_watches is reached");
	else if (link->ops->writable)
		link->ops->writable(link);
}

void weft_link_settle(struct weft_link *link, bool they_refuse_tcp,
		      const struct weft_greeting_data *data)
{
	if (link->ops == &weft_tcp_ops &&
	    (they_refuse_tcp || !link->port->settings->links[WEFT_LINK_TCP]))
		weft_link_end(
			link, FI_ECONNREFUSED,
			"verbs does not reach it, and FI_WEFT_LINKS on one side leaves out tcp");
	else
		announce(link, data);
}

void weft_link_greeted(struct weft_link *link, const struct weft_greeting *theirs,
		       const struct weft_greeting_data *data)
{
	if (!weft_verbs_try(link, &theirs->verbs, data))
		weft_link_settle(link, theirs->verbs.refuses_tcp, data);
}

struct weft_link *weft_port_take_news(struct weft_port *port,
				      bool (*is_ready_for)(struct weft_link *link), unsigned *news)
{
	eventfd_t count;

	weft_service_lock();
	struct weft_link *link = port->news;
	if (link && !is_ready_for(link)) {
		link = NULL;
	} else if (link) {
		DL_DELETE2(port->news, link, news_prev, news_next);
		*news = link->news;
		link->news = 0;
	} else {
		eventfd_read(port->mailbox.fd, &count);
		port->has_news = false;
	}
	weft_service_unlock();

	if (link && *news & WEFT_LINK_OPENED) {
		link->open = true;
		link->ops->adopt(link);
	}
	if (link && *news & WEFT_LINK_ENDED)
		link->ended = true;
	if (link && link->open)
		link->ops->ready(link);
	return link;
}

/* Under the service lock. */
static int link_open(struct weft_port *port, enum weft_link_kind kind,
		     struct weft_identity identity, const struct weft_greeting_data *data,
		     struct weft_greeting *ours, struct weft_link **opened)
{
	struct weft_link *link = calloc(1, port->user->link_size);

	if (!link)
		return -FI_ENOMEM;
	link->kind = kind;
	link->ops = link_ops[kind];
	link->port = port;
	link->identity = identity;
	link->socket.fd = -1;
	link->allowance_given = port->user->allowance(port, port->link_count);

	ours->incarnation = port->incarnation;
	ours->allowance = link->allowance_given;
	ours->last_context = port->last_context;
	ours->identity = weft_address_identity(&port->listener.address);
	ours->verbs.refuses_tcp = !port->settings->links[WEFT_LINK_TCP];
	if (data)
		ours->data = *data;

	int ret = link->ops->init(link, ours);
	if (ret) {
		free(link);
		return ret;
	}
	DL_APPEND(port->links, link);
	weft_namesakes_add(link);
	port->link_count++;
	weft_port_keep_ticking(port);
	*opened = link;
	return 0;
}

void weft_link_close(struct weft_link *link)
{
	struct weft_port *port = link->port;

	weft_port_deactivate(link);
	weft_service_lock();
	weft_watch_change(&link->socket, 0);
	weft_dial_stop(link);
	if (link->news)
		DL_DELETE2(port->news, link, news_prev, news_next);
	DL_DELETE(port->links, link);
	weft_namesakes_remove(link);
	port->link_count--;
	weft_service_unlock();

	if (link->greeted)
		epoll_ctl(port->epoll_fd, EPOLL_CTL_DEL, link->socket.fd, NULL);
	weft_verbs_release(link);
	link->ops->fini(link);
	weft_watch_close(&link->socket);
}

static int dial(struct weft_port *port, const struct weft_address *target,
		struct weft_greeting *hello, const struct weft_greeting_data *data,
		struct weft_link **dialed)
{
	struct weft_link *link;
	int fd = port->settings->links[WEFT_LINK_SHM] ? weft_dial_locally(&target->socket)
						      : -ECONNREFUSED;

	if (fd < 0 && fd != -ECONNREFUSED)
		return fd;

	int ret = link_open(port, fd < 0 ? WEFT_LINK_TCP : WEFT_LINK_SHM,
			    weft_address_identity(target), data, hello, &link);
	if (ret)
		goto close_fd;
	link->dialed = true;
	if (!weft_link_is_local(link))
		weft_verbs_offer(link, NULL, &hello->verbs);
	ret = weft_dial_start(link, target, hello, fd);
	if (!ret) {
		*dialed = link;
		return 0;
	}

	weft_link_close(link);
	free(link);
close_fd:
	if (fd >= 0)
		close(fd);
	return ret;
}

int weft_port_dial(struct weft_port *port, const struct weft_address *target,
		   enum weft_greeting_kind kind, const struct weft_greeting_data *data,
		   struct weft_link **link)
{
	struct weft_greeting hello = {.kind = kind};

	weft_service_lock();
	int ret = weft_dial_must_wait(port, &target->socket)
			  ? -FI_EAGAIN
			  : dial(port, target, &hello, data, link);
	weft_service_unlock();
	if (ret)
		weft_info(EP_CTRL, "cannot dial %s: %s", weft_socket_text(&target->socket).text,
			  strerror(-ret));
	return ret;
}

static int admit(struct weft_port *port, struct weft_caller *caller,
		 const struct weft_greeting_data *data)
{
	struct weft_greeting welcome = {.kind = WEFT_WELCOME};
	struct weft_link *link;

	if (caller->kind == WEFT_LINK_SHM ? !port->settings->links[WEFT_LINK_SHM]
					  : !weft_listens_on_network(port->settings))
		return weft_refuse(FI_EINVAL, EP_CTRL,
				   "FI_WEFT_LINKS leaves out the caller's link");

	int ret = link_open(port, caller->kind, caller->hello.greeting.identity, data, &welcome,
			    &link);
	if (ret)
		return ret;
	weft_watch_move(&link->socket, &caller->socket, NULL);
	ret = weft_link_meet(link, &caller->hello.greeting, caller->hello.fd);
	weft_watch_move(&caller->socket, &link->socket, NULL);
	if (!ret && !weft_link_is_local(link))
		weft_verbs_offer(link, &caller->hello.greeting.verbs, &welcome.verbs);
	weft_link_bar_successor(link);
	if (!ret)
		ret = weft_caller_answer(caller, &welcome, weft_port_gift(link));
	/* A caller that has hung up may have left frames behind, so its link opens anyway. */
	if (ret && ret != -EPIPE && ret != -ECONNRESET) {
		weft_link_close(link);
		free(link);
		return ret;
	}
	link->spoken = true;
	weft_watch_move(&link->socket, &caller->socket, NULL);
	weft_link_greeted(link, &caller->hello.greeting, NULL);
	weft_caller_close(caller);
	return 0;
}

int weft_port_admit(struct weft_port *port, struct weft_caller *caller,
		    const struct weft_greeting_data *data)
{
	weft_service_lock();
	int ret = admit(port, caller, data);
	weft_service_unlock();
	return ret;
}
