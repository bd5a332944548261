/* Accepting connections and checking their hellos, in bounded memory whoever calls. */
#include "link/listener.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/system.h"
#include "link/bind.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

/* Beyond it the oldest caller is dropped. A real one dials again. */
#define CALLER_LIMIT 512
#define ACCEPT_BATCH 16
#define RETRY_TIME (20 * WEFT_MILLISECOND)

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
static void turn_away(struct weft_caller *caller, enum weft_greeting_kind kind, const char *reason)
{
	struct weft_greeting answer = {.preamble = WEFT_PREAMBLE, .kind = kind};

	weft_info(EP_CTRL, "%s dropped a caller: %s",
		  weft_socket_text(&caller->listener->address.socket).text, reason);
	if (kind)
		weft_greeting_send(caller->socket.fd, &answer, -1);
	weft_caller_close(caller);
}

static void hand_over(struct weft_caller *caller)
{
	struct weft_listener *listener = caller->listener;
	int ret = listener->called(listener, caller);

	if (ret == -FI_EAGAIN)
		weft_timer_start(&listener->timer, RETRY_TIME);
	else if (ret)
		turn_away(caller, 0, strerror(-ret));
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

static void hello_ready(struct weft_watch *watch, uint32_t events)
{
	struct weft_caller *caller = container_of(watch, struct weft_caller, socket);
	const struct weft_greeting *hello = &caller->hello.greeting;
	int ret = weft_inbox_receive(&caller->hello, watch->fd, sizeof(*hello));

	(void)events;
	if (ret == -EAGAIN)
		return;
	if (ret == -EPROTONOSUPPORT) {
		turn_away(caller, WEFT_UNPROVEN, "it speaks another wire version");
	} else if (ret) {
		turn_away(caller, 0, strerror(-ret));
	} else if (!weft_greeting_is_proven(hello, &caller->secret, &caller->challenge) ||
		   was_relayed(caller)) {
		turn_away(caller, WEFT_UNPROVEN, "its token or FI_WEFT_AUTH_KEY is not ours");
	} else if (hello->kind != caller->listener->hello_kind) {
		turn_away(caller, WEFT_MISDIRECTED, "its endpoint is of another type");
	} else {
		caller->proven = true;
		weft_watch_change(watch, 0);
		hand_over(caller);
	}
}

static int challenge(struct weft_caller *caller)
{
	struct weft_challenge challenge = {.preamble = WEFT_PREAMBLE};

	if (caller->kind == WEFT_LINK_SHM)
		return weft_local_peer(caller->socket.fd) < 0 ? -EACCES : 0;
	randombytes_buf(&challenge.nonce, sizeof(challenge.nonce));
	caller->challenge = challenge.nonce;
	return weft_local_send(caller->socket.fd, &challenge, sizeof(challenge), NULL, 0);
}

static void take_call(struct weft_listener *listener, enum weft_link_kind kind, int fd)
{
	struct weft_caller *caller = malloc(sizeof(*caller));

	if (!caller) {
		close(fd);
		return;
	}
	if (listener->caller_count == CALLER_LIMIT)
		turn_away(listener->callers, 0, "too many have yet to say hello");
	if (!listener->callers)
		weft_timer_start(&listener->timer, RETRY_TIME);
	*caller = (struct weft_caller){.listener = listener,
				       .kind = kind,
				       .deadline = weft_now() + listener->settings->peer_timeout,
				       .secret = listener->secret,
				       .hello = WEFT_INBOX_INIT};
	DL_APPEND(listener->callers, caller);
	listener->caller_count++;

	int ret = weft_watch_open(&caller->socket, fd, EPOLLIN, hello_ready);
	if (!ret)
		ret = challenge(caller);
	if (ret)
		turn_away(caller, 0, strerror(-ret));
	else if (kind == WEFT_LINK_SHM)
		hello_ready(&caller->socket, EPOLLIN);
}

static void accept_calls(struct weft_listener *listener, enum weft_link_kind kind)
{
	struct weft_watch *socket = &listener->sockets[kind];

	for (int i = 0; i < ACCEPT_BATCH; i++) {
		int fd = weft_new_fd(accept4(socket->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));

		if (fd >= 0) {
			take_call(listener, kind, fd);
			continue;
		}
		if (fd != -EAGAIN && fd != -ECONNABORTED) {
			weft_warn(EP_CTRL, "%s cannot accept: %s",
				  weft_socket_text(&listener->address.socket).text, strerror(-fd));
			/* The call stays in the backlog; polling it now would spin. */
			weft_watch_change(socket, 0);
			weft_timer_start(&listener->timer, RETRY_TIME);
			if (listener->callers && !listener->callers->proven)
				turn_away(listener->callers, 0, "its descriptor is needed");
		}
		return;
	}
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

static void tick(struct weft_timer *timer)
{
	struct weft_listener *listener = container_of(timer, struct weft_listener, timer);
	struct weft_caller *caller, *next;
	uint64_t now = weft_now();

	if (poll_sockets(listener) || listener->callers)
		weft_timer_start(timer, 10 * RETRY_TIME);
	DL_FOREACH_SAFE(listener->callers, caller, next) {
		if (caller->proven)
			hand_over(caller);
		else if (now > caller->deadline)
			turn_away(caller, 0, "it said nothing within FI_WEFT_PEER_TIMEOUT");
	}
}

int weft_listener_init(struct weft_listener *listener, const struct weft_listen_request *request)
{
	*listener = (struct weft_listener){.settings = request->settings,
					   .hello_kind = request->hello_kind,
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
	int ret = 0;

	weft_service_lock();
	listener->called = called;
	if (listener->hello_kind && listener->timer.watch.fd < 0)
		ret = weft_timer_open(&listener->timer, tick);
	if (listener->hello_kind && !ret)
		ret = poll_sockets(listener);
	weft_service_unlock();
	return ret;
}

void weft_listener_fini(struct weft_listener *listener)
{
	struct weft_caller *caller, *next;

	weft_service_lock();
	for (size_t kind = 0; kind < WEFT_LINK_KINDS; kind++)
		weft_watch_close(&listener->sockets[kind]);
	weft_watch_close(&listener->timer.watch);
	DL_FOREACH_SAFE(listener->callers, caller, next)
		weft_caller_close(caller);
	weft_service_unlock();
}
