/* The two ends of a lane. These calls take no lock, make no system call and need no fence. */
#pragma once

#include "base/iov.h"
#include "link/frame.h"
#include "link/shm/bypass.h"
#include "link/shm/lines.h"
#include "link/shm/pace.h"
#include "link/shm/pool.h"

#include <string.h>
#include <sys/types.h>
#include <sys/uio.h>

#define WEFT_SHM_SEGMENTS 16
/* After a frame's first line. Any frame fits in room that was reserved for this and left unused. */
#define WEFT_SHM_LARGEST_PAYLOAD (32 * WEFT_KIB)

struct weft_shm_segment {
	uint32_t offset, size;
};

struct weft_shm_writer {
	uint8_t *cursor;
	uint8_t *limit; /* The segment's last line, kept for the jump. */
	uint32_t stamp;
	bool always_ring; /* The peer's membarrier would not reach us. */
	struct weft_shm_lane *lane;

	struct weft_shm_pool *pool;
	uint32_t opened, reclaimed; /* Counts of segments, the lane's own page being number 0. */
	struct weft_shm_segment segments[WEFT_SHM_SEGMENTS];
};

struct weft_shm_reader {
	const uint8_t *cursor, *limit;
	uint32_t stamp;
	uint32_t chunk_offset; /* Bytes already read of the chunk at the cursor. */
	struct weft_shm_lane *lane;
	struct weft_shm_header *pool;
	uint32_t consumed;
};

enum weft_shm_access {
	WEFT_SHM_UNPROBED,
	WEFT_SHM_ALLOWED,
	WEFT_SHM_DENIED
};

struct weft_shm_link {
	struct weft_shm_reader in;
	struct weft_shm_writer out;
	struct weft_dialogue dialogue;
	struct weft_bypass bypass;
	/* The peer's end, from its greeting; `in` takes it over when the link opens. */
	struct weft_shm_header *their_pool;
	struct weft_shm_lane *their_lane;
	bool their_barriers;
	pid_t pid;
	uint8_t our_bit, their_bit; /* In our doorbell, and in the peer's. */
	bool attention;		    /* What we last asked of the peer. */
	bool corrupt;
	enum weft_shm_access access;
	struct weft_pace pace;
	uint64_t seen_at;		   /* When its socket was last found up. */
	struct weft_shm_mapping *mappings; /* One for each slot of the peer's heaps, or NULL. */
	const uint8_t *swept_cursor;
	struct weft_shm_link *bell_prev, *bell_next;
};

/* The ends of a new lane, which starts a page of zeros. */
struct weft_shm_writer weft_shm_writer_of(struct weft_shm_pool *pool, struct weft_shm_lane *lane);
struct weft_shm_reader weft_shm_reader_of(struct weft_shm_header *pool, struct weft_shm_lane *lane);

bool weft_shm_jump(struct weft_shm_link *link, size_t room);
/* Whether a stream of this size is likely to fill the ring, and would not once it has drained. */
bool weft_shm_would_stall(struct weft_shm_writer *out, size_t size);
void weft_shm_reclaim(struct weft_shm_writer *out);
/* Ends `always_ring` if it can. True if that is over. */
bool weft_shm_drop_fences(struct weft_shm_link *link);
void weft_shm_ring(struct weft_shm_link *link);
const uint8_t *weft_shm_peek_miss(struct weft_shm_link *link, struct weft_frame *frame);

void weft_shm_gather(struct weft_shm_link *link, uint8_t *to, const struct iovec *parts,
		     size_t count, size_t offset, size_t size);
size_t weft_shm_write(struct weft_shm_link *link, const struct iovec *parts, size_t count);
size_t weft_shm_read(struct weft_shm_link *link, const struct iovec *parts, size_t count);

/* Where the next frame starts. The least frames go two to a line, which halves a stream's misses.
 */
WEFT_INLINE uint8_t *weft_shm_slot_end(const uint8_t *slot, size_t body_size)
{
	if (body_size <= WEFT_SHM_LEAST_SLOT - WEFT_SHM_WORD)
		return (uint8_t *)slot + WEFT_SHM_LEAST_SLOT;
	return (uint8_t *)weft_align_up((uintptr_t)slot + WEFT_SHM_WORD + body_size,
					WEFT_CACHE_LINE);
}

WEFT_INLINE _Atomic uint64_t *weft_shm_word(const uint8_t *slot)
{
	return (_Atomic uint64_t *)slot;
}

/* Call after a change that the peer may be asleep for. */
WEFT_INLINE void weft_shm_notify(struct weft_shm_link *link)
{
	/* The change precedes this load; a reader about to sleep makes that so with membarrier. */
	atomic_signal_fence(memory_order_seq_cst);
	if (weft_unlikely(atomic_load_explicit(&link->out.lane->attention, memory_order_relaxed) |
			  link->out.always_ring))
		weft_shm_ring(link);
}

/* Old payload at the start of a slot must not pass for a frame. */
WEFT_INLINE void weft_shm_clear(uint8_t *slot, uint32_t stamp)
{
	if (weft_unlikely((uint32_t)atomic_load_explicit(weft_shm_word(slot),
							 memory_order_relaxed) == stamp))
		atomic_store_explicit(weft_shm_word(slot), ~stamp, memory_order_relaxed);
}

WEFT_INLINE void weft_shm_publish(struct weft_shm_writer *out, struct weft_frame frame)
{
	uint64_t word = out->stamp | (uint64_t)weft_frame_pack(frame) << 32;

	/* Release: the reader that sees the word sees the body, and the cleared slot after it. */
	atomic_store_explicit(weft_shm_word(out->cursor), word, memory_order_release);
}

WEFT_INLINE bool weft_shm_has_room(const struct weft_shm_link *link, size_t size)
{
	return weft_shm_slot_end(link->out.cursor, size) <= link->out.limit;
}

/* The reader is more than a whole segment behind. */
static inline bool weft_shm_reader_lags(const struct weft_shm_link *link)
{
	return link->out.opened -
		       atomic_load_explicit(&link->out.lane->consumed, memory_order_relaxed) >
	       2;
}

WEFT_INLINE uint8_t *weft_shm_reserve(struct weft_shm_link *link, size_t size)
{
	if (weft_unlikely(!weft_shm_has_room(link, size)) &&
	    !weft_shm_jump(link, WEFT_SHM_WORD + size))
		return NULL;
	if (WEFT_SHM_WORD + size > WEFT_CACHE_LINE && size < WEFT_BYPASS_LEAST_BODY)
		weft_take_slot(link->out.cursor, WEFT_SHM_WORD + size);
	return link->out.cursor + WEFT_SHM_WORD;
}

WEFT_INLINE void weft_shm_commit(struct weft_shm_link *link, struct weft_frame frame)
{
	uint8_t *next = weft_shm_slot_end(link->out.cursor, frame.size);

	weft_shm_clear(next, link->out.stamp);
	weft_shm_publish(&link->out, frame);
	if (frame.size < WEFT_BYPASS_LEAST_BODY || !link->bypass.chosen)
		weft_dialogue_speak(&link->dialogue, link->out.cursor, next - link->out.cursor);
	link->out.cursor = next;
	weft_shm_notify(link);
}

WEFT_INLINE bool weft_shm_load(const struct weft_shm_reader *in, struct weft_frame *frame)
{
	/* Acquire: see weft_shm_publish. */
	uint64_t word = atomic_load_explicit(weft_shm_word(in->cursor), memory_order_acquire);

	*frame = weft_frame_unpack(word >> 32);
	return (uint32_t)word == in->stamp;
}

WEFT_INLINE bool weft_shm_has_input(const struct weft_shm_link *link)
{
	struct weft_frame frame;

	return weft_shm_load(&link->in, &frame);
}

/* The same for a loop that waits. */
WEFT_INLINE bool weft_shm_listen(const struct weft_shm_link *link)
{
	weft_dialogue_listen(&link->dialogue, link->out.cursor, link->in.cursor);
	return weft_shm_has_input(link);
}

/* Call as soon as a frame is seen at the cursor. */
WEFT_INLINE void weft_shm_hear(struct weft_shm_link *link, struct weft_frame frame)
{
	weft_dialogue_hear(&link->dialogue, link->out.cursor, WEFT_SHM_WORD + frame.size);
	weft_fetch_lines(link->in.cursor, WEFT_SHM_WORD + frame.size);
}

WEFT_INLINE bool weft_shm_fits(const struct weft_shm_reader *in, struct weft_frame frame)
{
	return weft_shm_slot_end(in->cursor, frame.size) <= in->limit;
}

WEFT_INLINE const uint8_t *weft_shm_peek(struct weft_shm_link *link, struct weft_frame *frame)
{
	if (!weft_shm_load(&link->in, frame))
		return NULL;
	weft_fetch_lines(link->in.cursor, WEFT_SHM_WORD + frame->size);
	if (weft_likely(weft_shm_fits(&link->in, *frame)) && frame->kind != WEFT_SHM_JUMP)
		return link->in.cursor + WEFT_SHM_WORD;

	struct weft_frame beyond;
	const uint8_t *body = weft_shm_peek_miss(link, &beyond);
	*frame = beyond;
	return body;
}

WEFT_INLINE void weft_shm_pop(struct weft_shm_link *link, struct weft_frame frame)
{
	link->in.cursor = weft_shm_slot_end(link->in.cursor, frame.size);
	__builtin_prefetch(link->in.cursor + 2 * WEFT_CACHE_LINE);
}
