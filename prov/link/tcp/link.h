/* The TCP link. On the wire, each frame is its header, its body and then any stream. */
#pragma once

#include "link/link.h"

#define WEFT_TCP_BUFFER_SIZE (64 * WEFT_KIB)
#define WEFT_TCP_LONG_STREAM (16 * WEFT_KIB)
/* The kind of a frame that may precede any other, and means nothing. */
#define WEFT_TCP_PADDING WEFT_FRAME_KIND_LIMIT

struct weft_tcp_buffer {
	uint8_t *bytes;
	size_t start, end;
};

struct weft_tcp_link {
	struct weft_link *link;
	struct weft_tcp_link *prev, *next;	       /* Among the port's open links. */
	struct weft_tcp_link *dirty_prev, *dirty_next; /* While the owner has left output behind. */
	struct weft_tcp_link *stalled_prev,
		*stalled_next; /* While either of the next two is set. */
	bool blocked;	       /* The owner has more to write than the socket took. */
	bool awaits_room;      /* The port's epoll reports when that ends. */
	uint64_t idle_polls;   /* The port's count at the last write. */

	struct weft_tcp_buffer in;
	bool readable, after_long_stream;

	atomic_bool due; /* It is among those that the flush timer will visit. */
	struct weft_tcp_link *next_due;

	pthread_mutex_t lock; /* Guards output, which the service thread flushes. */
	struct weft_tcp_buffer out;
	size_t last_frame; /* Its length, while none of it has been written; else 0. */
	uint64_t written_at;
	int fd;	     /* -1 until the greeting is over. */
	bool broken; /* Writing has failed. What has arrived is still read. */

	/* The service thread's. */
	uint8_t probe_seconds; /* Between keepalives, in both directions. */
	uint32_t segments;     /* Received by the last check. */
	uint64_t next_check, segment_at;
	bool suspect;
};

extern const struct weft_link_ops weft_tcp_ops;

/* output.c */
uint8_t *weft_tcp_reserve(struct weft_link *link, size_t size);
void weft_tcp_commit(struct weft_link *link, struct weft_frame frame, bool more);
size_t weft_tcp_write(struct weft_link *link, const struct iovec *parts, size_t count);
void weft_tcp_flush(struct weft_link *link);
void weft_tcp_flush_dirty(struct weft_port *port, bool idle);
/* Takes it off the lists that its output has put it on. */
void weft_tcp_forget_output(struct weft_tcp_link *tcp);
void weft_tcp_writable(struct weft_link *link);
void weft_tcp_flush_due(struct weft_timer *timer);
size_t weft_tcp_undelivered(struct weft_link *link);
/* For a link that verbs may take over. Surrender ends its output, and hands over what waits. */
void weft_tcp_limit_early_output(struct weft_link *link, size_t size);
size_t weft_tcp_surrender_output(struct weft_link *link, uint8_t *to);

/* poll.c */
void weft_tcp_note_blocked(struct weft_tcp_link *tcp, bool blocked);
void weft_tcp_forget_stalled(struct weft_tcp_link *tcp);

/* liveness.c */
uint8_t weft_tcp_probe_seconds(const struct weft_settings *settings);
uint64_t weft_tcp_check(struct weft_link *link);
