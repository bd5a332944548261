/* The owner's side of windows. */
#include "link/shm/windows.h"

#include "link/port.h"

#include <utlist.h>

static struct weft_shm_window *find_slot(struct weft_shm_header *header, uint64_t key,
					 uint64_t serial)
{
	for (size_t probe = 0; probe < WEFT_WINDOW_PROBES; probe++) {
		struct weft_shm_window *slot = weft_window_slot(header, key, probe);

		if (slot->serial == serial)
			return slot;
	}
	return NULL;
}

static struct weft_shm_window *slot_of(struct weft_port *port, const struct weft_window *window)
{
	struct weft_shm_header *header = port->shm.pool.header;

	return header && window->serial ? find_slot(header, window->key, window->serial) : NULL;
}

void weft_port_show_window(struct weft_port *port, const struct weft_window *window)
{
	struct weft_shm_header *header = port->shm.pool.header;

	if (!header)
		return;

	struct weft_shm_window *slot = window->serial ? find_slot(header, window->key, 0) : NULL;
	if (!slot) {
		header->omitted++;
		return;
	}
	/* A visitor that sees one of these fields also sees that the slot's last window has gone.
	 */
	atomic_thread_fence(memory_order_release);
	weft_store_relaxed(slot->key, window->key);
	weft_store_relaxed(slot->start, window->start);
	weft_store_relaxed(slot->size, window->size);
	weft_store_relaxed(slot->address, window->address);
	weft_store_relaxed(slot->terms, window->terms);
	/* Release: one that sees the serial sees the fields, and what the memory holds. */
	atomic_store_explicit(&slot->serial, window->serial, memory_order_release);
}

void weft_port_change_window(struct weft_port *port, const struct weft_window *window)
{
	struct weft_shm_window *slot = slot_of(port, window);

	if (slot)
		slot->terms = window->terms;
}

void weft_port_hide_window(struct weft_port *port, const struct weft_window *window)
{
	struct weft_shm_window *slot = slot_of(port, window);

	if (slot) {
		slot->serial = 0;
		weft_port_meet_visitors(port);
	} else if (port->shm.pool.header) {
		port->shm.pool.header->omitted--;
	}
}

bool weft_port_has_visitor(struct weft_port *port, uint64_t serial)
{
	struct weft_link *link;

	weft_service_lock();
	DL_FOREACH(port->links, link) {
		if (weft_link_is_local(link) && weft_shm_is_visiting(link, serial))
			break;
	}
	weft_service_unlock();
	return link;
}
