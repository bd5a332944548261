/* Connecting, answering the challenge and checking the welcome. */
#include "link/dial.h"

#include "base/clock.h"
#include "link/bind.h"
#include "link/port.h"
#include "link/shm/visit.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* A crowded listener hangs up on callers that are slow to say hello. */
#define REDIAL_LIMIT 16

enum step {
	REDIAL,
	CONNECTING,
	AWAITING_CHALLENGE,
	HELLO_UNSENT,
	AWAITING_WELCOME
};

struct weft_dial {
	enum step step;
	unsigned redials;
	uint64_t deadline;
	bool must_answer; /* The challenge and the welcome have the deadline too. */
	struct weft_secret secret;
	struct weft_nonce challenge;
	struct weft_greeting hello;
	struct weft_inbox inbox;
};

static bool is_this_host(union weft_socket_address address)
{
	int fd = weft_tcp_socket(&address);

	if (fd < 0)
		return false;
	weft_socket_set_port(&address, 0);

	bool ours = !bind(fd, &address.any, weft_socket_size(&address));
	close(fd);
	return ours;
}

static int connect_locally(const union weft_socket_address *place)
{
	struct weft_local_name name = weft_greeting_place(place);
	int fd = weft_local_connect(&name);
	pid_t peer = fd < 0 ? 0 : weft_local_peer(fd);

	if (peer < 0) {
		close(fd);
		fd = peer;
	}
	return fd == -EPROTOTYPE || fd == -EACCES || fd == -EPERM ? -ECONNREFUSED : fd;
}

int weft_dial_locally(const union weft_socket_address *target)
{
	union weft_socket_address wildcard;
	int fd = connect_locally(target);

	/* Anyone can fill the backlog of a local name that imitates a remote peer's. */
	if (fd == -EAGAIN && !is_this_host(*target))
		return -ECONNREFUSED;
	if (fd != -ECONNREFUSED || !is_this_host(*target))
		return fd;
	memset(&wildcard, 0, sizeof(wildcard));
	wildcard.any.sa_family = target->any.sa_family;
	weft_socket_set_port(&wildcard, weft_socket_port(target));
	return connect_locally(&wildcard);
}

bool weft_dial_must_wait(const struct weft_port *port, const union weft_socket_address *target)
{
	return port->congested && is_this_host(*target);
}

void weft_dial_stop(struct weft_link *link)
{
	if (!link->dial)
		return;
	weft_inbox_clear(&link->dial->inbox);
	free(link->dial);
	link->dial = NULL;
}

static void fail(struct weft_link *link, int ret)
{
	struct weft_dial *dial = link->dial;

	if ((ret == -ECONNRESET || ret == -EPIPE) && dial->redials++ < REDIAL_LIMIT) {
		weft_watch_close(&link->socket);
		weft_inbox_clear(&dial->inbox);
		link->spoken = false;
		dial->step = REDIAL;
	} else if (ret == -EPROTONOSUPPORT) {
		weft_link_end(link, FI_ECONNREFUSED,
			      "it speaks another version of Weft's protocol");
	} else if (ret == -EPROTO) {
		weft_link_end(link, FI_ECONNREFUSED, "what listens there is not Weft");
	} else if (ret == -ECONNREFUSED) {
		weft_link_end(link, FI_ECONNREFUSED,
			      "connection refused: it has closed, died, or has no link in common");
	} else {
		weft_link_end(link, -ret, strerrordesc_np(-ret));
	}
}

/* Ticks are coarse; this keeps the error within the timeout. */
static void set_deadline(struct weft_link *link)
{
	link->dial->deadline = weft_now() + link->port->settings->peer_timeout - 2 * WEFT_PORT_TICK;
}

static int say_hello(struct weft_link *link)
{
	struct weft_dial *dial = link->dial;

	weft_greeting_sign(&dial->hello, &dial->secret, &dial->challenge);
	weft_link_bar_successor(link);

	int ret = weft_greeting_send(link->socket.fd, &dial->hello, weft_port_gift(link));
	link->spoken = !ret;
	/* A listener that has hung up may have said why. */
	if (ret == -EPIPE || ret == -ECONNRESET)
		ret = 0;
	link->port->congested |= ret == -EAGAIN && weft_link_is_local(link);
	dial->step = ret ? HELLO_UNSENT : AWAITING_WELCOME;
	return ret;
}

/* Then it was not there when we chose the network, which would stay our link to it for good. */
static bool has_appeared_locally(const struct weft_link *link)
{
	int fd = link->port->settings->links[WEFT_LINK_SHM]
			 ? weft_dial_locally(&link->dial->hello.target)
			 : -1;

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static int finish_connecting(struct weft_link *link)
{
	union weft_socket_address ours = weft_socket_name(link->socket.fd);
	int error = 0;
	socklen_t size = sizeof(error);

	if (poll(&(struct pollfd){.fd = link->socket.fd, .events = POLLOUT}, 1, 0) <= 0)
		return -EAGAIN;
	getsockopt(link->socket.fd, SOL_SOCKET, SO_ERROR, &error, &size);
	if (error)
		return -error;
	if (has_appeared_locally(link))
		return -ECONNREFUSED;
	/* TCP connects a socket to itself when it happens to be given the port that it dials. */
	if (!memcmp((uint8_t *)&ours, (uint8_t *)&link->dial->hello.target, sizeof(ours)))
		return -ECONNREFUSED;
	link->dial->step = AWAITING_CHALLENGE;
	return weft_watch_change(&link->socket, EPOLLIN);
}

static int take_challenge(struct weft_link *link)
{
	struct weft_dial *dial = link->dial;
	int ret = weft_inbox_receive(&dial->inbox, link->socket.fd, sizeof(struct weft_challenge),
				     false);

	if (ret)
		return ret;
	dial->challenge = dial->inbox.challenge.nonce;
	weft_inbox_clear(&dial->inbox);
	set_deadline(link);
	return say_hello(link);
}

static int take_welcome(struct weft_link *link)
{
	struct weft_dial *dial = link->dial;
	const struct weft_greeting *answer = &dial->inbox.greeting;
	bool local = weft_link_is_local(link);
	int ret = weft_inbox_receive(&dial->inbox, link->socket.fd, sizeof(*answer), local);

	/* A listener that closes with our wake-ups unread puts this error ahead of its answer. */
	if (ret == -ECONNRESET && local)
		ret = weft_inbox_receive(&dial->inbox, link->socket.fd, sizeof(*answer), local);
	if (ret)
		return ret;
	if (answer->kind == WEFT_MISDIRECTED) {
		weft_link_end(link, FI_ECONNREFUSED, "its endpoint is of another type");
	} else if (answer->kind == WEFT_OVERLOADED) {
		weft_link_end(link, FI_ECONNREFUSED,
			      "it is out of descriptors (ulimit -n) or memory");
	} else if (!weft_greeting_is_proven(answer, &dial->secret, &dial->hello.nonce) ||
		   (answer->kind != WEFT_WELCOME && answer->kind != WEFT_REJECTED)) {
		weft_link_end(
			link, FI_EACCES,
			"the address's token or the auth key is not that of the endpoint there");
	} else if (answer->kind == WEFT_REJECTED) {
		weft_link_rejected(link, &answer->data);
	} else {
		ret = weft_link_meet(link, answer, dial->inbox.fd);
		if (ret)
			weft_link_end(link, -ret, strerrordesc_np(-ret));
		else
			weft_link_greeted(link, answer, &answer->data);
		weft_dial_stop(link);
	}
	return 0;
}

static void dial_ready(struct weft_watch *watch, uint32_t events)
{
	struct weft_link *link = container_of(watch, struct weft_link, socket);
	int ret = -EAGAIN;

	/* The next step may need a tick sooner. */
	weft_port_keep_ticking(link->port);
	if (link->dial->step == CONNECTING)
		ret = finish_connecting(link);
	else if (link->dial->step == AWAITING_CHALLENGE)
		ret = take_challenge(link);
	else if (link->dial->step == AWAITING_WELCOME)
		ret = take_welcome(link);
	else if (events & (EPOLLHUP | EPOLLERR))
		ret = -ECONNRESET;
	if (ret && ret != -EAGAIN)
		fail(link, ret);
}

static int connect_network(struct weft_link *link)
{
	struct weft_dial *dial = link->dial;
	const union weft_socket_address *target = &dial->hello.target;
	int fd = weft_tcp_socket(target);
	int ret = fd < 0 ? fd : weft_watch_open(&link->socket, fd, 0, dial_ready);

	if (ret)
		return ret;
	weft_tcp_tune(link);
	if (connect(fd, &target->any, weft_socket_size(target)) && errno != EINPROGRESS)
		return -errno;
	dial->step = CONNECTING;
	set_deadline(link);
	return weft_watch_change(&link->socket, EPOLLOUT);
}

static void attempt(struct weft_link *link, int local_fd)
{
	int ret;

	if (!weft_link_is_local(link))
		ret = connect_network(link);
	else if (local_fd < 0)
		ret = local_fd;
	else if (!(ret = weft_watch_open(&link->socket, local_fd, EPOLLIN, dial_ready)))
		ret = say_hello(link);
	if (ret && ret != -EAGAIN)
		fail(link, ret);
}

int weft_dial_start(struct weft_link *link, const struct weft_address *target,
		    const struct weft_greeting *hello, int fd)
{
	link->dial = malloc(sizeof(*link->dial));
	if (!link->dial)
		return -FI_ENOMEM;
	*link->dial = (struct weft_dial){
		.secret = weft_secret_of(target, &link->port->settings->auth_key),
		.hello = *hello,
		.inbox = WEFT_INBOX_INIT};
	link->dial->hello.target = target->socket;
	if (weft_link_is_local(link) || weft_listens_on_network(link->port->settings))
		attempt(link, fd);
	else
		weft_link_end(link, FI_EHOSTUNREACH,
			      "it is gone or not on this node, and FI_WEFT_LINKS is only shm");
	return 0;
}

/* The time may have passed while this process was stopped. */
static int finish_connecting_or_give_up(struct weft_link *link)
{
	int ret = finish_connecting(link);

	if (ret == -EAGAIN)
		weft_link_end(
			link, FI_ETIMEDOUT,
			"no answer within FI_WEFT_PEER_TIMEOUT; a firewall may drop that port");
	return ret;
}

/* Only a Weft of this user can hold the local name. */
void weft_link_expect_answer(struct weft_link *link)
{
	weft_service_lock();
	if (link->dial)
		link->dial->must_answer = !weft_link_is_local(link);
	weft_service_unlock();
}

/* Likewise, so an answer may be waiting. */
static void give_up_on_silence(struct weft_link *link)
{
	if (poll(&(struct pollfd){.fd = link->socket.fd, .events = POLLIN}, 1, 0) == 0)
		weft_link_end(link, FI_ETIMEDOUT,
			      "it closed or died, and what has its port now was silent for "
			      "FI_WEFT_PEER_TIMEOUT");
}

static uint64_t next_tick(struct weft_link *link)
{
	const struct weft_dial *dial = link->dial;

	if (!dial || dial->step == REDIAL || dial->step == HELLO_UNSENT)
		return 0;
	if (dial->step == CONNECTING)
		return dial->deadline;

	/* This may end the link, and with it the dial. */
	uint64_t deadline = dial->must_answer ? dial->deadline : UINT64_MAX;
	uint64_t check = link->ops->check ? link->ops->check(link) : UINT64_MAX;
	return weft_min(check, deadline);
}

uint64_t weft_dial_tick(struct weft_link *link)
{
	struct weft_dial *dial = link->dial;
	int ret = 0;

	if (dial->step == REDIAL)
		attempt(link,
			weft_link_is_local(link) ? weft_dial_locally(&dial->hello.target) : -1);
	else if (dial->step == HELLO_UNSENT)
		ret = say_hello(link);
	else if (dial->step == CONNECTING && weft_now() >= dial->deadline)
		ret = finish_connecting_or_give_up(link);
	else if (dial->must_answer && weft_now() >= dial->deadline)
		give_up_on_silence(link);
	if (ret && ret != -EAGAIN)
		fail(link, ret);
	return next_tick(link);
}
