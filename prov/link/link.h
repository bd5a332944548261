/*
 * A link moves frames, in order, between two ports. It knows no tags, keys or completions.
 *
 * These calls belong to the port's owner: whoever holds the domain's lock. The service thread sets
 * links up and watches for their end, and tells the owner through the port's news.
 */
#pragma once

#include "base/address.h"
#include "base/iov.h"
#include "base/service.h"
#include "base/settings.h"
#include "link/shm/ring.h"

#include <bsd/sys/tree.h>
#include <rdma/fabric.h>

struct weft_dial;
struct weft_greeting;
struct weft_link;
struct weft_port;
struct weft_tcp_link;
struct weft_verbs_pair;

struct weft_link_ops {
	/* Under the service lock. `init` fills in the link's part of the greeting to be sent. */
	int (*init)(struct weft_link *link, struct weft_greeting *ours);
	/* Takes the peer's greeting, and the descriptor that came with it (or -1). */
	int (*meet)(struct weft_link *link, const struct weft_greeting *theirs, int fd);
	/* Optional. The service thread found the socket writable. */
	void (*writable)(struct weft_link *link);
	/* Optional. A tick came. Returns the time until which it needs no other. */
	uint64_t (*check)(struct weft_link *link);

	/* By the owner, once the link is open, and when it has finished with it. */
	void (*adopt)(struct weft_link *link);
	void (*fini)(struct weft_link *link);
	/* The port's epoll reported the socket. */
	void (*ready)(struct weft_link *link);
	/* Bytes accepted that would be lost on closing now. Under the service lock. */
	size_t (*undelivered)(struct weft_link *link);

	/* See the weft_link_ calls of the same names. */
	uint8_t *(*reserve)(struct weft_link *link, size_t size);
	void (*commit)(struct weft_link *link, struct weft_frame frame, bool more);
	const uint8_t *(*peek)(struct weft_link *link, struct weft_frame *frame);
	void (*pop)(struct weft_link *link, struct weft_frame frame);
	size_t (*write)(struct weft_link *link, const struct iovec *parts, size_t count);
	size_t (*read)(struct weft_link *link, const struct iovec *parts, size_t count);
	void (*flush)(struct weft_link *link);
	/*
	 * Optional: in place of write and read for a buffer that the device may use between calls.
	 * They move at most `size` bytes of `rest`, which is what remains of the whole transfer.
	 * Until one returns more than 0 or the link is closed, the buffer stays and the next call
	 * is the same.
	 */
	size_t (*lend)(struct weft_link *link, const struct weft_iov *rest, size_t size);
	size_t (*fetch)(struct weft_link *link, const struct weft_iov *rest, size_t size);
};

struct weft_link {
	enum weft_link_kind kind;
	bool open;   /* The greeting is over. Frames may be written before that. */
	bool active; /* On the port's list of links to poll. */
	bool ended;  /* Nothing will arrive beyond what has. */
	struct weft_link *active_prev, *active_next;
	union {
		struct weft_shm_link shm;
		struct weft_tcp_link *tcp;
	};
	const struct weft_link_ops *_Atomic ops; /* Verbs may take over before the link opens. */
	struct weft_port *port;
	struct weft_verbs_pair *verbs;
	uint64_t direct_bytes; /* Those that passed through no buffer of the link's. */

	/* Set by the greeting. */
	struct weft_identity identity;
	uint64_t incarnation;
	uint32_t allowance_given, allowance_taken;
	uint16_t last_context; /* The peer's, once the link is open. */
	bool dialed;

	/* Guarded by the service lock; the owner may read the cause once `ended`. */
	struct weft_link *prev, *next, *news_prev, *news_next;
	RB_ENTRY(weft_link) by_identity;
	unsigned news;
	struct weft_watch socket;
	struct weft_dial *dial;
	bool spoken;  /* Our greeting is sent. */
	bool greeted; /* Theirs has come. */
	int error;    /* Positive. */
	const char *cause;
};

/* Declares the link over, from either thread. The first cause stands; it must be a literal. */
void weft_link_end(struct weft_link *link, int error, const char *cause);
void weft_link_end_by_hang_up(struct weft_link *link);
/* The memory stays, for the user to free. */
void weft_link_close(struct weft_link *link);
/* Asks the kernel, which knows before the service thread does. */
bool weft_link_has_hung_up(const struct weft_link *link);
/* It has ended or hung up, whether or not its owner has heard. */
bool weft_link_is_lost(const struct weft_link *link);
/* For a dialed link: a listener that stays silent for the timeout is not taken for stopped. */
void weft_link_expect_answer(struct weft_link *link);

WEFT_INLINE bool weft_link_is_local(const struct weft_link *link)
{
	return link->kind == WEFT_LINK_SHM;
}

/* Room for a body, or NULL while the link is full. weft_link_commit must follow at once. */
WEFT_INLINE uint8_t *weft_link_reserve(struct weft_link *link, size_t size)
{
	if (weft_likely(weft_link_is_local(link)))
		return weft_shm_reserve(&link->shm, size);
	return link->ops->reserve(link, size);
}

/* As weft_iov_pack, into a body that is reserved. */
WEFT_INLINE void weft_link_pack(struct weft_link *link, uint8_t *to, const struct iovec *parts,
				size_t count, size_t size)
{
	if (weft_likely(size < WEFT_BYPASS_LEAST) || !weft_link_is_local(link))
		weft_iov_pack(to, parts, count, size);
	else if (count == 1) /* A copy, so that the caller's stays in registers. */
		weft_shm_gather(&link->shm, to, &(struct iovec){parts->iov_base, size}, 1, 0, size);
	else
		weft_shm_gather(&link->shm, to, parts, count, 0, size);
}

/* With `more`, a stream or a flush follows. Otherwise the frame leaves within a millisecond. */
WEFT_INLINE void weft_link_commit(struct weft_link *link, struct weft_frame frame, bool more)
{
	if (weft_likely(weft_link_is_local(link)))
		weft_shm_commit(&link->shm, frame);
	else
		link->ops->commit(link, frame, more);
}

WEFT_INLINE void weft_link_flush(struct weft_link *link)
{
	if (!weft_link_is_local(link))
		link->ops->flush(link);
}

/* The next frame's body, of any alignment, or NULL. The peer may change it: copy, then check. */
WEFT_INLINE const uint8_t *weft_link_peek(struct weft_link *link, struct weft_frame *frame)
{
	if (weft_likely(weft_link_is_local(link)))
		return weft_shm_peek(&link->shm, frame);

	struct weft_frame next;
	const uint8_t *body = link->ops->peek(link, &next);
	*frame = next;
	return body;
}

WEFT_INLINE void weft_link_pop(struct weft_link *link, struct weft_frame frame)
{
	if (weft_likely(weft_link_is_local(link)))
		weft_shm_pop(&link->shm, frame);
	else
		link->ops->pop(link, frame);
}

/* Moves as much of the stream after a frame as it can now, and returns how much. */
static inline size_t weft_link_read(struct weft_link *link, const struct weft_iov *iov)
{
	return link->ops->read(link, iov->parts, iov->count);
}

/*
 * Likewise for up to `size` bytes of a transfer, which has reached `done` and goes on to `end`.
 * Its buffer stays until it is over or the link is closed.
 */
static inline size_t weft_link_write_from(struct weft_link *link, const struct iovec *parts,
					  size_t count, size_t done, size_t end, size_t size)
{
	const struct weft_link_ops *ops = link->ops;
	struct weft_iov slice;
	size_t sliced = weft_iov_slice(&slice, parts, count, done, ops->lend ? end - done : size);

	return ops->lend ? ops->lend(link, &slice, weft_min(size, sliced))
			 : ops->write(link, slice.parts, slice.count);
}

static inline size_t weft_link_read_into(struct weft_link *link, const struct iovec *parts,
					 size_t count, size_t done, size_t end, size_t size)
{
	const struct weft_link_ops *ops = link->ops;
	struct weft_iov slice;
	size_t sliced = weft_iov_slice(&slice, parts, count, done, ops->fetch ? end - done : size);

	return ops->fetch ? ops->fetch(link, &slice, weft_min(size, sliced))
			  : ops->read(link, slice.parts, slice.count);
}

/* False if the link surely has nothing to peek or read. */
WEFT_INLINE bool weft_link_may_have_input(const struct weft_link *link)
{
	return !weft_link_is_local(link) || weft_shm_listen(&link->shm);
}

/* The peer wrote something that no Weft would. */
WEFT_INLINE bool weft_link_is_corrupt(const struct weft_link *link)
{
	return weft_link_is_local(link) && link->shm.corrupt;
}
