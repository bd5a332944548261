/* Windows: ranges of a port's memory that local peers find by key and reach unaided. */
#pragma once

#include "link/shm/visit.h"

#define WEFT_WINDOW_PROBES 4

struct weft_window {
	uint64_t serial; /* Nonzero, and never used for another range. */
	uint64_t key, start, size, address;
	uint32_t terms;
	const struct weft_shm_window *slot; /* Where a visitor found it. */
};

/* A key with no window (a `serial` of 0), or with no room for one, is counted as omitted. */
void weft_port_show_window(struct weft_port *port, const struct weft_window *window);
void weft_port_change_window(struct weft_port *port, const struct weft_window *window);
/* No visit begins after this. */
void weft_port_hide_window(struct weft_port *port, const struct weft_window *window);
bool weft_port_has_visitor(struct weft_port *port, uint64_t serial);

WEFT_INLINE struct weft_shm_window *weft_window_slot(struct weft_shm_header *header, uint64_t key,
						     size_t probe)
{
	size_t home = key * UINT64_C(0x9e3779b97f4a7c15) >> 40;

	return &header->windows[(home + probe) % WEFT_SHM_WINDOWS];
}

/* Finds a window of the peer's and enters it. If that succeeds, weft_link_leave must follow. */
WEFT_INLINE bool weft_link_enter_window(struct weft_link *link, uint64_t key,
					struct weft_window *window)
{
	for (size_t probe = 0; probe < WEFT_WINDOW_PROBES; probe++) {
		struct weft_shm_window *slot = weft_window_slot(link->shm.in.pool, key, probe);
		uint64_t serial = atomic_load_explicit(&slot->serial, memory_order_acquire);

		if (!serial || weft_load_relaxed(slot->key) != key)
			continue;
		*window = (struct weft_window){.serial = serial,
					       .key = key,
					       .start = weft_load_relaxed(slot->start),
					       .size = weft_load_relaxed(slot->size),
					       .address = weft_load_relaxed(slot->address),
					       .terms = weft_load_relaxed(slot->terms),
					       .slot = slot};
		/* The copy above precedes the second look at the serial, which vouches for it. */
		atomic_thread_fence(memory_order_acquire);
		if (weft_likely(weft_link_enter(link, serial) &&
				atomic_load(&slot->serial) == serial))
			return true;
		weft_link_leave(link);
		break;
	}
	return false;
}

/* Likewise for a window in a heap that was entered before; weft_link_leave follows either way. */
WEFT_INLINE bool weft_link_reenter_window(struct weft_link *link, const struct weft_window *window,
					  uint32_t *terms)
{
	struct weft_shm_lane *lane = link->shm.in.lane;

	atomic_store_explicit(&lane->visiting, window->serial, memory_order_relaxed);
	/* The mark precedes these loads; the owner makes that so with weft_port_meet_visitors. */
	atomic_signal_fence(memory_order_seq_cst);
	*terms = weft_load_relaxed(window->slot->terms);
	/* Acquire: an owner that lets us in again has finished with what it barred us for. */
	return atomic_load_explicit(&window->slot->serial, memory_order_acquire) ==
		       window->serial &&
	       !atomic_load_explicit(&lane->closed, memory_order_acquire);
}

/* Whether a key with no window is surely wrong. */
static inline bool weft_link_sees_all_windows(const struct weft_link *link)
{
	return !link->shm.in.pool->omitted && !link->shm.in.lane->closed;
}
