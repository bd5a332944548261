/*
 * A station is a port with its peers, and the contexts that send and receive through it. Every
 * type of endpoint is some arrangement of these.
 */
#pragma once

#include "base/survey.h"
#include "link/port.h"
#include "proto/engine.h"
#include "proto/matcher.h"

struct weft_directory;

struct weft_traffic {
	uint64_t sent_messages, sent_bytes, received_messages, received_bytes, direct_bytes;
};

/* A transmit context. */
struct weft_sender {
	struct weft_station *station;
	bool enabled;
	bool taken; /* By a context of a scalable endpoint. */
	struct weft_outlet outlet;
	size_t backlog_limit; /* Operations that may wait for one peer. */
};

/* A receive context. A shared one has no station, and lends its matcher to others. */
struct weft_receiver {
	struct weft_matcher *matcher;
	struct weft_station *station;
	struct weft_pool *ops;
	struct weft_outlet outlet;
	bool enabled, directed, names_source;
	bool taken;
	bool bereft; /* Its connection has ended. */
	struct weft_matcher own_matcher;
};

struct weft_station {
	struct weft_source source;
	struct weft_pool *ops;
	struct weft_conn *busy; /* Those with output or copies to make. */
	bool quiet;		/* Nothing has happened since the last poll began. */
	bool attended;		/* The application has polled since the driver last looked. */
	bool outrun;		/* Messages come faster than receives, so this poll should end. */
	bool driven;		/* The driver sleeps on it. */
	bool retired;
	bool connected; /* It has one peer, whose index is 0, and never dials for it. */

	fi_addr_t address_mask;	  /* Removes what an fi_addr_t has besides the index. */
	struct weft_peer **peers; /* By index, for those in use. */
	size_t peer_capacity;
	struct weft_receiver *receivers;
	size_t receiver_count;
	struct weft_port port;

	struct weft_engine *engine;
	struct fid *user;
	struct weft_station *prev, *next;
	struct weft_feed *feeds;
	struct weft_sender *senders;
	size_t sender_count;
	struct weft_directory *directory;
	unsigned context_bits; /* At the top of an fi_addr_t. */
	struct weft_peer *known_peers, *watched_peers;
	struct weft_conn *conns;

	size_t held, promised; /* Memory that unexpected messages take, and that credit may yet. */
	struct weft_conn *restricted;
	uint64_t peers_met[WEFT_LINK_KINDS];
	struct weft_traffic past_traffic[WEFT_LINK_KINDS];
	struct weft_settings settings;
	struct weft_exhibit exhibit;
};

/* The station keeps its own copy of the request's settings. */
int weft_station_open(struct weft_engine *engine, const struct weft_listen_request *request,
		      size_t sender_count, size_t receiver_count, struct weft_station **station);
/* Delivers what was reported done and drops the rest. It may let go of the lock meanwhile. */
void weft_station_close(struct weft_station *station);

/* Likewise ends a connected station's conn, and reports its operations as cancelled. */
void weft_station_disconnect(struct weft_station *station);
/*
 * For a context that closes alone: afterwards no operation uses its buffers or its outlet. It may
 * let go of the lock, and gives -FI_EBUSY if a peer keeps it waiting.
 */
int weft_station_recall(struct weft_station *station, const struct weft_outlet *outlet);

bool weft_station_progress(struct weft_station *station);
/* What polling has to call besides; see progress.c. */
void weft_station_init_source(struct weft_station *station);
void weft_station_rouse(struct weft_port *port);
void weft_station_take_news(struct weft_station *station);

void weft_traffic_add(struct weft_traffic *total, const struct weft_traffic *part);

static inline struct weft_station *weft_station_of(const struct weft_port *port)
{
	return container_of(port, struct weft_station, port);
}

/* The receive context that an address names. */
static inline size_t weft_station_context(const struct weft_station *station, fi_addr_t address)
{
	return station->context_bits ? address >> (64 - station->context_bits) : 0;
}
