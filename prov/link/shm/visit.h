/* Reading and writing a local peer's own memory. */
#pragma once

#include "link/link.h"

enum weft_direction {
	WEFT_PULL,
	WEFT_PUSH
};

/*
 * Precedes the effect of each access, so that whoever watches the memory sees them in order. It
 * costs x86 no instruction.
 */
WEFT_INLINE void weft_order_accesses(void)
{
	atomic_thread_fence(memory_order_acq_rel);
}

bool weft_shm_probe(struct weft_link *link);

/* Whether the kernel and both sides' settings allow weft_link_copy. */
static inline bool weft_link_can_copy(struct weft_link *link)
{
	if (!weft_link_is_local(link) || link->shm.access == WEFT_SHM_DENIED)
		return false;
	return link->shm.access == WEFT_SHM_ALLOWED || weft_shm_probe(link);
}

/* Whether these bytes should go through the ring, and not be copied straight by both sides. */
bool weft_link_prefers_ring(struct weft_link *link, size_t size);

/* Whether weft_link_copy can reach these parts of the peer's memory. */
bool weft_link_can_reach(struct weft_link *link, const struct iovec *theirs, size_t count);

/* The mark of a visit that concerns no window. */
#define WEFT_VISIT_BUFFER UINT64_MAX

/*
 * Tells the peer that we are inside its memory, until weft_link_leave. False if it has barred us.
 * Sequentially consistent: the owner bars us or withdraws a window, and then reads the mark.
 */
WEFT_INLINE bool weft_link_enter(struct weft_link *link, uint64_t mark)
{
	atomic_store(&link->shm.in.lane->visiting, mark);
	return !atomic_load(&link->shm.in.lane->closed);
}

/* Release: the owner that sees the mark gone sees all that we wrote. */
WEFT_INLINE void weft_link_leave(struct weft_link *link)
{
	atomic_store_explicit(&link->shm.in.lane->visiting, 0, memory_order_release);
}

/*
 * Copies all of `ours` to or from as much of `theirs`. False if any of it may not have been. A push
 * needs weft_link_enter first.
 */
bool weft_link_copy(struct weft_link *link, const struct weft_iov *ours,
		    const struct weft_iov *theirs, enum weft_direction direction);

/* Says whether the peer has accesses of ours to carry out. True must precede their frames. */
WEFT_INLINE void weft_link_entrust(struct weft_link *link, bool entrusted)
{
	if (weft_link_is_local(link))
		atomic_store_explicit(&link->shm.out.lane->entrusted, entrusted,
				      memory_order_relaxed);
}

/*
 * Under the service lock, before our greeting leaves: bars the peer from our memory if accesses may
 * be waiting on a lost link from its address, since they would undo its own. The owner lets it in.
 */
void weft_link_bar_successor(struct weft_link *link);
void weft_link_let_in(struct weft_link *link);

/* Between barring visitors and looking for them: those in a heap have passed no fence. */
void weft_port_meet_visitors(const struct weft_port *port);
/* Whether the peer is alive and inside our memory with this mark; with any, for 0. */
bool weft_shm_is_visiting(const struct weft_link *link, uint64_t mark);
/* Bars the peer from our memory, and waits until it has left. */
void weft_shm_shut_out(struct weft_link *link);
