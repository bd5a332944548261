/* Listens on an address, and hands over the callers that have proven themselves. */
#pragma once

#include "base/service.h"
#include "link/greeting.h"

struct weft_listener;

/* A connection that has not become a link yet. Guarded by the service lock. */
struct weft_caller {
	struct weft_watch socket;
	struct weft_listener *listener; /* NULL once detached. */
	struct weft_caller *prev, *next;
	enum weft_link_kind kind;
	bool proven;
	uint64_t arrival;
	struct weft_secret secret;
	struct weft_nonce challenge;
	struct weft_inbox hello;
};

struct weft_listener {
	const struct weft_settings *settings;
	/*
	 * Under the service lock. It admits, refuses or detaches the caller and returns 0; or
	 * returns an error and leaves the caller. It is called again after -FI_EAGAIN, and for a
	 * while after a lack of memory or descriptors.
	 */
	int (*called)(struct weft_listener *listener, struct weft_caller *caller);
	enum weft_greeting_kind hello_kind;

	struct weft_address address;
	struct weft_secret secret;
	struct weft_watch sockets[WEFT_LINK_KINDS];
	struct weft_timer timer;
	struct weft_watch
		reserve;	/* A descriptor to give up, so as to refuse callers without any. */
	uint64_t starved_since; /* When accepting began to fail, or 0. */
	struct weft_caller *callers; /* Oldest first. */
	size_t caller_count;
};

struct weft_listen_request {
	const struct weft_settings *settings; /* Outlives the listener. */
	struct weft_address source;	      /* With no family: the default interface. */
	int family;			      /* For the default interface; may be AF_UNSPEC. */
	bool is_public;			      /* The address format has no room for a token. */
	enum weft_greeting_kind hello_kind;   /* 0: take a name, and no calls. */
};

/* The caller holds a reference to the service. Calls wait until weft_listener_start. */
int weft_listener_init(struct weft_listener *listener, const struct weft_listen_request *request);
int weft_listener_start(struct weft_listener *listener,
			int (*called)(struct weft_listener *listener, struct weft_caller *caller));
void weft_listener_fini(struct weft_listener *listener);
/* Does now what the service thread would do for the local calls that are waiting. */
void weft_listener_take_local_calls(struct weft_listener *listener);
/* Under the service lock. A local call is waiting, and may bring a dead peer's last frames. */
bool weft_listener_is_behind(const struct weft_listener *listener);

/* Keeps the caller waiting, past the listener's end if need be. */
void weft_caller_detach(struct weft_caller *caller);
/* Signs and sends `answer`, with `fd` unless that is -1. */
int weft_caller_answer(struct weft_caller *caller, struct weft_greeting *answer, int fd);
/* Turns the caller away with the application's data, and closes it. */
void weft_caller_reject(struct weft_caller *caller, const struct weft_greeting_data *data);
void weft_caller_close(struct weft_caller *caller);
