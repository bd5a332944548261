/* Accepting connections and checking their hellos, in bounded memory whoever calls. */
#include "link/listener.h"

#include "base/clock.h"
#include "base/iov.h"
#include "base/log.h"
#include "base/system.h"
#include "link/bind.h"

#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

/* Beyond it the oldest caller is dropped. A real one dials again. */
#define CALLER_LIMIT 512
#define ACCEPT_BATCH 16
#define RETRY_TIME (20 * WEFT_MILLISECOND)
/* While descriptors are short, a caller has this long to say hello. */
#define HURRIED_TIME (200 * WEFT_MILLISECOND)

void weft_caller_detach(struct weft_caller *caller)
{
	weft_service_lock();
	if (caller->listener) {
		DL_DELETE(caller->listener->callers, caller);
		caller->listener->caller_count--;
		caller->listener = NULL;
	}
	weft_service_unlock();
}

void weft_caller_close(struct weft_caller *caller)
{
	weft_caller_detach(caller);
	weft_watch_close(&caller->socket);
	weft_inbox_clear(&caller->hello);
	free(caller);
}

int weft_caller_answer(struct weft_caller *caller, struct weft_greeting *answer, int fd)
{
	weft_greeting_sign(answer, &caller->secret, &caller->hello.greeting.nonce);
	return weft_greeting_send(caller->socket.fd, answer, fd);
}

void weft_caller_reject(struct weft_caller *caller, const struct weft_greeting_data *data)
{
	struct weft_greeting answer = {.kind = WEFT_REJECTED, .data = *data};

	weft_caller_answer(caller, &answer, -1);
	weft_caller_close(caller);
}

/* Unsigned: a stranger gets nothing that was made with the secret. */
static void send_refusal(int socket, enum weft_greeting_kind kind)
{
	weft_greeting_send(socket, &(struct weft_greeting){.preamble = WEFT_PREAMBLE, .kind = kind},
			   -1);
}

static void turn_away(struct weft_caller *caller, enum weft_greeting_kind kind, const char *reason)
{
	weft_info(EP_CTRL, "%s dropped a caller: %s",
		  weft_socket_text(&caller->listener->address.socket).text, reason);
	if (kind)
		send_refusal(caller->socket.fd, kind);
	weft_caller_close(caller);
}

static bool is_shortage(int ret)
{
	return ret == -EMFILE || ret == -ENFILE || ret == -ENOMEM || ret == -ENOBUFS ||
	       ret == -ENOSPC;
}

/* A shortage may pass, and a caller that has closed relies on being read. So refusals come late. */
static bool has_lasted(const struct weft_listener *listener, uint64_t since)
{
	return weft_now() - since > listener->settings->peer_timeout / 2;
}

/* Public listeners with one key share a secret, so one could pass a hello on to another. */
static bool was_relayed(const struct weft_caller *caller)
{
	const struct weft_listener *listener = caller->listener;
	const union weft_socket_address *target = &caller->hello.greeting.target;

	if (caller->kind != WEFT_LINK_TCP || !listener->settings->auth_key.size ||
	    !weft_address_is_public(&listener->address))
		return false;

	union weft_socket_address reached = weft_socket_name(caller->socket.fd);
	return memcmp((const uint8_t *)&reached, (const uint8_t *)target, sizeof(reached)) != 0;
}

/* -EAGAIN while it is incomplete, and -EACCES if its proof is wrong. */
static int take_hello(struct weft_caller *caller)
{
	const struct weft_greeting *hello = &caller->hello.greeting;
	int ret = weft_inbox_receive(&caller->hello, caller->socket.fd, sizeof(*hello),
				     caller->kind == WEFT_LINK_SHM);

	if (ret)
		return ret;
	caller->proven = weft_greeting_is_proven(hello, &caller->secret, &caller->challenge) &&
			 !was_relayed(caller);
	return caller->proven ? 0 : -EACCES;
}

static int hand_over(struct weft_caller *caller)
{
	if (caller->hello.greeting.kind != caller->listener->hello_kind)
		return -EPROTOTYPE;
	weft_watch_change(&caller->socket, 0);
	return caller->listener->called(caller->listener, caller);
}

/* Takes a caller as far as it can go. True if it still owes its hello; otherwise it may be gone. */
static bool attend(struct weft_caller *caller)
{
	struct weft_listener *listener = caller->listener;
	int ret = caller->proven ? 0 : take_hello(caller);

	if (ret == -EAGAIN && !(ret = weft_watch_change(&caller->socket, EPOLLIN)))
		return true;
	if (!ret)
		ret = hand_over(caller);
	if (ret == -FI_EAGAIN || (is_shortage(ret) && !has_lasted(listener, caller->arrival))) {
		weft_watch_change(&caller->socket, 0);
		weft_timer_start(&listener->timer, RETRY_TIME);
	} else if (is_shortage(ret)) {
		weft_warn(EP_CTRL, "%s cannot take a connection: %s",
			  weft_socket_text(&listener->address.socket).text, strerror(-ret));
		turn_away(caller, WEFT_OVERLOADED, strerror(-ret));
	} else if (ret == -EPROTONOSUPPORT) {
		turn_away(caller, WEFT_UNPROVEN, "it speaks another wire version");
	} else if (ret == -EACCES) {
		turn_away(caller, WEFT_UNPROVEN, "its token or FI_WEFT_AUTH_KEY is not ours");
	} else if (ret == -EPROTOTYPE) {
		turn_away(caller, WEFT_MISDIRECTED, "its endpoint is of another type");
	} else if (ret) {
		turn_away(caller, 0, strerror(-ret));
	}
	return false;
}

static void hello_ready(struct weft_watch *watch, uint32_t events)
{
	(void)events;
	attend(container_of(watch, struct weft_caller, socket));
}

static int challenge(int socket, enum weft_link_kind kind, struct weft_nonce *nonce)
{
	struct weft_challenge challenge = {.preamble = WEFT_PREAMBLE};

	if (kind == WEFT_LINK_SHM)
		return weft_local_peer(socket) < 0 ? -EACCES : 0;
	randombytes_buf(&challenge.nonce, sizeof(challenge.nonce));
	*nonce = challenge.nonce;
	return weft_local_send(socket, &challenge, sizeof(challenge), NULL, 0);
}

/* Strangers must leave most descriptors to the application. */
static size_t caller_limit(void)
{
	struct rlimit limit = {.rlim_max = RLIM_INFINITY};

	getrlimit(RLIMIT_NOFILE, &limit);
	return weft_min(limit.rlim_max / 4, CALLER_LIMIT);
}

/* Each gets a last look, since its hello may be waiting. */
static void limit_callers(struct weft_listener *listener)
{
	size_t limit = caller_limit();
	struct weft_caller *caller, *next;

	DL_FOREACH_SAFE(listener->callers, caller, next) {
		if (listener->caller_count <= limit)
			return;
		if (attend(caller))
			turn_away(caller, 0, "too many have yet to say hello");
	}
}

static int accept_socket(const struct weft_listener *listener, enum weft_link_kind kind)
{
	return weft_new_fd(
		accept4(listener->sockets[kind].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

static int take_call(struct weft_listener *listener, enum weft_link_kind kind)
{
	struct weft_caller *caller = malloc(sizeof(*caller));
	int fd = caller ? accept_socket(listener, kind) : -ENOMEM;

	if (fd < 0) {
		free(caller);
		return fd;
	}
	if (!listener->callers)
		weft_timer_start(&listener->timer, RETRY_TIME);
	*caller = (struct weft_caller){.listener = listener,
				       .kind = kind,
				       .arrival = weft_now(),
				       .secret = listener->secret,
				       .hello = WEFT_INBOX_INIT};
	DL_APPEND(listener->callers, caller);
	listener->caller_count++;

	int ret = weft_watch_open(&caller->socket, fd, 0, hello_ready);
	if (!ret)
		ret = challenge(fd, kind, &caller->challenge);
	if (ret)
		turn_away(caller, 0, strerror(-ret));
	else if (attend(caller))
		limit_callers(listener);
	return 0;
}

static int keep_reserve(struct weft_listener *listener)
{
	if (listener->reserve.fd >= 0)
		return 0;

	int fd = weft_new_fd(eventfd(0, EFD_CLOEXEC));
	return fd < 0 ? fd : weft_watch_open(&listener->reserve, fd, 0, NULL);
}

/* Left in the backlog, they would take us for stopped, and wait for ever. */
static void refuse_backlog(struct weft_listener *listener, enum weft_link_kind kind)
{
	struct weft_nonce nonce;

	weft_watch_close(&listener->reserve);
	for (int i = 0, fd; i < CALLER_LIMIT && (fd = accept_socket(listener, kind)) >= 0; i++) {
		if (!challenge(fd, kind, &nonce))
			send_refusal(fd, WEFT_OVERLOADED);
		close(fd);
	}
	keep_reserve(listener);
}

static void starve(struct weft_listener *listener, enum weft_link_kind kind, int error)
{
	if (!listener->starved_since) {
		listener->starved_since = weft_now();
		weft_warn(EP_CTRL, "%s cannot accept: %s",
			  weft_socket_text(&listener->address.socket).text, strerror(error));
	} else if (has_lasted(listener, listener->starved_since)) {
		refuse_backlog(listener, kind);
	}
	/* The call stays in the backlog; polling it now would spin. */
	weft_watch_change(&listener->sockets[kind], 0);
	weft_timer_start(&listener->timer, RETRY_TIME);
}

static void accept_calls(struct weft_listener *listener, enum weft_link_kind kind)
{
	int ret = take_call(listener, kind);

	/* Only the first call is known to be there: accept fails for want of descriptors anyway. */
	if (ret && ret != -EAGAIN && ret != -ECONNABORTED)
		starve(listener, kind, -ret);
	else
		listener->starved_since = 0;
	for (int i = 1; !ret && i < ACCEPT_BATCH; i++)
		ret = take_call(listener, kind);
}

void weft_listener_take_local_calls(struct weft_listener *listener)
{
	struct weft_caller *caller, *next;

	weft_service_lock();
	DL_FOREACH_SAFE(listener->callers, caller, next) {
		if (caller->kind == WEFT_LINK_SHM && caller->socket.events)
			attend(caller);
	}
	/* A failure is left for the service thread to find. */
	for (int i = 0; i < SOMAXCONN && listener->sockets[WEFT_LINK_SHM].events; i++)
		if (take_call(listener, WEFT_LINK_SHM))
			break;
	weft_service_unlock();
}

static void local_ready(struct weft_watch *watch, uint32_t events)
{
	(void)events;
	accept_calls(container_of(watch, struct weft_listener, sockets[WEFT_LINK_SHM]),
		     WEFT_LINK_SHM);
}

static void network_ready(struct weft_watch *watch, uint32_t events)
{
	(void)events;
	accept_calls(container_of(watch, struct weft_listener, sockets[WEFT_LINK_TCP]),
		     WEFT_LINK_TCP);
}

static int poll_sockets(struct weft_listener *listener)
{
	struct weft_watch *local = &listener->sockets[WEFT_LINK_SHM];
	int ret = local->fd < 0 ? 0 : weft_watch_change(local, EPOLLIN);

	if (ret || !weft_listens_on_network(listener->settings))
		return ret;
	return weft_watch_change(&listener->sockets[WEFT_LINK_TCP], EPOLLIN);
}

static bool has_backlog(const struct weft_listener *listener, enum weft_link_kind kind)
{
	struct pollfd socket = {.fd = listener->sockets[kind].fd, .events = POLLIN};

	return poll(&socket, 1, 0) > 0 && socket.revents & POLLIN;
}

bool weft_listener_is_behind(const struct weft_listener *listener)
{
	const struct weft_caller *caller;

	DL_FOREACH(listener->callers, caller) {
		if (caller->kind == WEFT_LINK_SHM && !caller->socket.events)
			return true;
	}
	return listener->called && has_backlog(listener, WEFT_LINK_SHM);
}

static void tick(struct weft_timer *timer)
{
	struct weft_listener *listener = container_of(timer, struct weft_listener, timer);
	struct weft_caller *caller, *next;
	uint64_t now = weft_now();
	uint64_t patience =
		listener->starved_since ? HURRIED_TIME : listener->settings->peer_timeout;

	if (listener->starved_since && !has_backlog(listener, WEFT_LINK_SHM) &&
	    !has_backlog(listener, WEFT_LINK_TCP))
		listener->starved_since = 0;
	if (poll_sockets(listener) || keep_reserve(listener) || listener->callers)
		weft_timer_start(timer, 5 * RETRY_TIME);
	DL_FOREACH_SAFE(listener->callers, caller, next) {
		bool late = now - caller->arrival > patience, stalled = !caller->socket.events;

		if ((late || stalled) && attend(caller) && late)
			turn_away(caller, 0, "it did not say hello in time");
	}
}

int weft_listener_init(struct weft_listener *listener, const struct weft_listen_request *request)
{
	*listener = (struct weft_listener){.settings = request->settings,
					   .hello_kind = request->hello_kind,
					   .reserve.fd = -1,
					   .timer.watch.fd = -1};
	for (size_t kind = 0; kind < WEFT_LINK_KINDS; kind++)
		listener->sockets[kind].fd = -1;

	weft_service_lock();
	int ret = weft_bind(request, &listener->address, listener->sockets);
	listener->sockets[WEFT_LINK_SHM].ready = local_ready;
	listener->sockets[WEFT_LINK_TCP].ready = network_ready;
	listener->secret = weft_secret_of(&listener->address, &request->settings->auth_key);
	weft_service_unlock();
	return ret;
}

int weft_listener_start(struct weft_listener *listener,
			int (*called)(struct weft_listener *listener, struct weft_caller *caller))
{
	if (!listener->hello_kind)
		return 0;
	weft_service_lock();
	listener->called = called;

	int ret = listener->timer.watch.fd < 0 ? weft_timer_open(&listener->timer, tick) : 0;
	if (!ret)
		ret = keep_reserve(listener) ?: poll_sockets(listener);
	weft_service_unlock();
	return ret ? weft_refuse(-ret, EP_CTRL, "cannot take calls: %s", strerror(-ret)) : 0;
}

void weft_listener_fini(struct weft_listener *listener)
{
	struct weft_caller *caller, *next;

	weft_service_lock();
	for (size_t kind = 0; kind < WEFT_LINK_KINDS; kind++)
		weft_watch_close(&listener->sockets[kind]);
	weft_watch_close(&listener->reserve);
	weft_watch_close(&listener->timer.watch);
	DL_FOREACH_SAFE(listener->callers, caller, next)
		weft_caller_close(caller);
	weft_service_unlock();
}
