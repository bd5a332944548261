/* A link to a peer, with the protocol's state for it. */
#pragma once

#include "link/shm/windows.h"
#include "proto/contest.h"
#include "proto/peer.h"
#include "proto/wire.h"

/* Each operation on a conn is in one of these lists. */
enum weft_stage {
	WEFT_BACKLOG,	  /* Not started, in the order of posting. */
	WEFT_PARKED,	  /* Sends that lack credit. Accesses pass them. */
	WEFT_WRITING,	  /* The one whose stream is going out. */
	WEFT_READING,	  /* The one whose stream is coming in. */
	WEFT_BULK,	  /* Its data has been asked for. */
	WEFT_AWAITING,	  /* A frame that names it. */
	WEFT_UNACKED,	  /* In the order of their frames. */
	WEFT_UNCONFIRMED, /* Written before the link opened. */
	WEFT_COPYING,
	WEFT_RELAYING, /* Sends that help their split copy through the ring. */
	WEFT_STAGES
};

/* A frame of the protocol's own that found the link full. */
struct weft_note {
	struct weft_note *prev, *next;
	struct weft_frame frame;
	uint8_t body[];
};

/* The stream that is coming in: for the operation in WEFT_READING, a message, or nobody. */
struct weft_inflow {
	size_t left;
	struct weft_message *message;
	bool wants_ack;
	enum weft_denial denial;
};

struct weft_mapped_window {
	struct weft_window window;
	uint8_t *base; /* Or NULL. */
};

/* See proto/relay.h. */
struct weft_relay {
	uint64_t fed_at, sent_at; /* When a piece last came, and went. */
	uint64_t began_at, bytes; /* Of the batch of copies that is being timed. */
	uint32_t timed, finished;
	uint32_t awaited;		 /* Receives that are being relayed. */
	bool was_asked;			 /* To relay, since the batch began. */
	bool echoes;			 /* This batch is relayed for that reason. */
	struct weft_contest contests[4]; /* By the size of the messages. */
};

struct weft_conn {
	struct weft_link link;
	struct weft_station *station;
	struct weft_peer *peer;
	bool clear;    /* It is open and nothing waits, so a frame may go out at once. */
	bool batching; /* Input is being taken, and a flush will follow. */
	bool unflushed;
	bool broken;	     /* It takes no more input, and gives no more output. */
	bool deaf;	     /* It is broken, or its input waits for a lost conn to close. */
	bool closed;	     /* It lingers for its unexpected messages. */
	bool envelopes_only; /* As the peer asked. */
	size_t credit;
	size_t promised, renew_at;   /* The peer's credit. */
	struct weft_traffic traffic; /* The link counts the direct bytes. */
	struct weft_inflow inflow;
	uint32_t acks_owed;
	struct weft_mapped_window last_window;

	struct weft_op *ops[WEFT_STAGES];
	size_t issued, accesses,
		replies;   /* Of ours under way: all, accesses, and those that fetch. */
	size_t waiting;	   /* In the backlog, or parked. */
	size_t stream_end; /* Of the operation in WEFT_WRITING. */
	bool stream_acked;
	struct weft_op *barrier; /* An access that everything later must wait for. */
	struct weft_note *notes;
	size_t note_count, served;
	uint8_t shares_used;
	bool was_helped;  /* With the last access that was a split copy. */
	bool was_sending; /* When the last split copy that it led ended. */
	uint32_t share_generation;
	struct weft_relay relay;

	size_t granted; /* `promised`, as the station's total has it. */
	size_t held;
	bool asked_for_envelopes;
	struct weft_message *held_messages;

	struct weft_conn *prev, *next;
	struct weft_conn *peer_prev, *peer_next;
	struct weft_conn *busy_prev, *busy_next;
	struct weft_conn *restricted_prev, *restricted_next;
};

WEFT_INLINE struct weft_conn *weft_conn_of(struct weft_link *link)
{
	return container_of(link, struct weft_conn, link);
}

WEFT_INLINE bool weft_conn_is_alive(const struct weft_conn *conn)
{
	return !conn->link.ended && !conn->broken;
}

static inline bool weft_conn_awaits_turn(const struct weft_conn *conn)
{
	return conn->deaf && !conn->broken;
}

/* Bounds one call's input or output on a conn, so that other conns and threads get their turn. */
#define WEFT_STEPS_PER_CALL 256
#define WEFT_BYTES_PER_STEP (8 * WEFT_KIB)

WEFT_INLINE size_t weft_steps_for(size_t bytes)
{
	return (bytes + WEFT_BYTES_PER_STEP - 1) / WEFT_BYTES_PER_STEP;
}

WEFT_INLINE void weft_op_stage(struct weft_op *op, enum weft_stage stage)
{
	weft_op_move(op, &op->conn->ops[stage]);
}

WEFT_INLINE bool weft_op_is_in(const struct weft_op *op, enum weft_stage stage)
{
	return op->list == &op->conn->ops[stage];
}

/* The conn to an address if a frame may go out on it at once; else NULL. */
WEFT_INLINE struct weft_conn *weft_conn_if_clear(struct weft_station *station, fi_addr_t address)
{
	struct weft_peer *peer = weft_peer_at(station, station->connected ? 0 : address);
	struct weft_conn *conn = weft_likely(peer) ? peer->conn : NULL;

	station->quiet = false;
	if (weft_unlikely(!conn || !conn->clear ||
			  atomic_load_explicit(&station->port.has_news, memory_order_relaxed)))
		return NULL;
	return conn;
}

/* The conn to an address, dialed if need be. */
int weft_conn_reach(struct weft_station *station, fi_addr_t address, struct weft_conn **conn);
int weft_conn_dial(struct weft_station *station, struct weft_peer *peer);
/* Gives a link its peer, unless it has one. False without memory. */
bool weft_conn_meet(struct weft_link *link);
/* The same for one just dialed, which is closed on failure; the result is then NULL. */
struct weft_conn *weft_conn_attach(struct weft_link *link);
void weft_conn_take_news(struct weft_conn *conn, unsigned news);

/* New operations take another conn. */
void weft_conn_stop_sending(struct weft_conn *conn);
/* Stops all its input and output. */
void weft_conn_abandon(struct weft_conn *conn);
/* Ends it for a fault of the protocol's. `cause` must be a literal. */
void weft_conn_break(struct weft_conn *conn, int error, const char *cause);
struct weft_fault weft_conn_fault(const struct weft_conn *conn);
/* Fails its operations. It may be freed. */
void weft_conn_close(struct weft_conn *conn, const struct weft_fault *fault);
void weft_conn_free_if_unused(struct weft_conn *conn);
void weft_conn_add_traffic(const struct weft_conn *conn, struct weft_traffic *total);
/* The frames that closing would lose, of those that someone relies on. */
size_t weft_conn_debts(const struct weft_conn *conn);
