/* A port: one address, and the links to and from it. */
#pragma once

#include "base/clock.h"
#include "link/link.h"
#include "link/listener.h"
#include "link/namesakes.h"
#include "link/shm/doorbell.h"
#include "link/tcp/poll.h"
#include "link/verbs/verbs.h"

#define WEFT_PORT_TICK (100 * WEFT_MILLISECOND)

enum weft_link_news {
	WEFT_LINK_OPENED = 1,
	WEFT_LINK_ENDED = 2,
};

struct weft_port_user {
	size_t link_size; /* The user's object starts with the link, and is zeroed after it. */
	/* What the peer of the port's `number`th link may send before it hears from the user. */
	uint32_t (*allowance)(const struct weft_port *port, size_t number);
	/* By the owner: the port is no longer armed, so its sleepers must look again. */
	void (*rouse)(struct weft_port *port);
};

struct weft_port {
	struct weft_link *active; /* The links to poll. */
	atomic_bool has_news;
	bool armed;
	struct weft_shm_port shm;
	struct weft_verbs_port verbs;
	struct weft_tcp_port tcp;

	const struct weft_settings *settings;
	const struct weft_port_user *user;
	/* Optional. Hears the news at once, under the service lock. `data` may be NULL. */
	void (*observe)(struct weft_port *port, struct weft_link *link, enum weft_link_news news,
			const struct weft_greeting_data *data);
	struct weft_listener listener;
	uint64_t incarnation;
	uint16_t last_context; /* For the greeting; its user sets it. */
	int epoll_fd;	       /* Turns readable when an armed port has work. */
	struct weft_watch mailbox;

	/* Guarded by the service lock. */
	struct weft_port *prev, *next;
	struct weft_link *links, *news;
	struct weft_namesakes namesakes;
	size_t link_count;
	struct weft_timer timer;
	bool ticking;	/* The timer is due within a tick. */
	bool congested; /* A local hello waits for the next tick. */
	bool alarm_set, alarm_rang;
};

/* The settings in `request` outlive the port. It takes calls from weft_port_start on. */
int weft_port_init(struct weft_port *port, const struct weft_listen_request *request,
		   const struct weft_port_user *user);
int weft_port_start(struct weft_port *port);
/* Waits while peers still take what the links have accepted. Says so if it gives up. */
void weft_port_drain(struct weft_port *port);
/* At exit, for the ports left open. */
void weft_port_drain_all(void);
/* After the user has closed every link that it knows of. Frees the others. */
void weft_port_fini(struct weft_port *port);

/* A link that is not open yet. -FI_EAGAIN if the peer's backlog is full, or the node is. */
int weft_port_dial(struct weft_port *port, const struct weft_address *target,
		   enum weft_greeting_kind kind, const struct weft_greeting_data *data,
		   struct weft_link **link);
/* Turns a caller into a link, which comes as news. On failure the caller stays. */
int weft_port_admit(struct weft_port *port, struct weft_caller *caller,
		    const struct weft_greeting_data *data);

/*
 * While has_news: a link that opened or ended, with `news` saying which; then NULL. If the user is
 * not ready for the next, that is NULL too and the news stays.
 */
struct weft_link *weft_port_take_news(struct weft_port *port,
				      bool (*is_ready_for)(struct weft_link *link), unsigned *news);
/* Asks for news at the next tick, which weft_port_take_alarm then confirms. */
void weft_port_set_alarm(struct weft_port *port);
bool weft_port_take_alarm(struct weft_port *port);

/* Makes epoll_fd turn readable for whatever happens from now on. Poll once more afterwards. */
void weft_port_arm(struct weft_port *port);
void weft_port_disarm(struct weft_port *port);

/* Updates the list of active links. `idle`: the caller has nothing else to do. */
WEFT_INLINE void weft_port_poll(struct weft_port *port, bool idle)
{
	weft_shm_poll(&port->shm);
	if (port->tcp.link_count)
		weft_tcp_poll(&port->tcp, idle);
	if (port->verbs.link_count)
		weft_verbs_poll(&port->verbs, idle);
}

/* For the links' own use. */
void weft_port_activate(struct weft_link *link);
void weft_port_deactivate(struct weft_link *link);
void weft_port_poll_sockets(struct weft_port *port);
void weft_port_post_news(struct weft_port *port);
void weft_port_keep_ticking(struct weft_port *port);
/* The descriptor that goes with the link's greeting, or -1. */
int weft_port_gift(const struct weft_link *link);
int weft_link_meet(struct weft_link *link, const struct weft_greeting *theirs, int fd);
/* Both greetings are over. The link opens, at once or after a trial of verbs. */
void weft_link_greeted(struct weft_link *link, const struct weft_greeting *theirs,
		       const struct weft_greeting_data *data);
/* Opens it as what it now is, unless that is TCP and either side has left TCP out. */
void weft_link_settle(struct weft_link *link, bool they_refuse_tcp,
		      const struct weft_greeting_data *data);
void weft_link_rejected(struct weft_link *link, const struct weft_greeting_data *data);
