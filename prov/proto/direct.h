/* Accesses that the initiator makes by itself, through a local peer's window. */
#pragma once

#include "link/shm/heaps.h"
#include "link/shm/windows.h"
#include "proto/arithmetic.h"
#include "proto/conn.h"
#include "proto/region.h"
#include "proto/request.h"

/* From here up, a read or write of a local peer is a split copy. */
#define WEFT_LARGE_ACCESS (32 * WEFT_KIB)

enum weft_way {
	WEFT_WAS_DIRECT,
	WEFT_WAS_DENIED,
	WEFT_BY_FRAMES,
	WEFT_BY_SHARE,
	WEFT_NOT_YET,
};

struct weft_direct {
	enum weft_denial denial;
	uint64_t serial, address; /* For WEFT_BY_SHARE: the window, and the first byte. */
	bool noticed;		  /* The peer must hear of it. */
};

bool weft_direct_copy(struct weft_conn *conn, const struct weft_access *access, uint64_t address);
void weft_direct_notice(struct weft_conn *conn, const struct weft_access *access);
/* Where a range that a local peer lets us read and write is mapped. -FI_EAGAIN while connecting. */
int weft_direct_pointer(struct weft_station *station, fi_addr_t peer,
			const struct fi_rma_iov *range, uint8_t **pointer);

WEFT_INLINE void weft_count_access(struct weft_conn *conn, const struct weft_access *access)
{
	conn->traffic.sent_messages++;
	if (access->form & WEFT_FETCHES)
		conn->traffic.received_bytes += access->size;
	else
		conn->traffic.sent_bytes += access->size;
}

WEFT_INLINE uint8_t *weft_only_part(struct weft_parts list)
{
	return list.count ? list.parts->iov_base : NULL;
}

/* False if the CPU cannot do it exactly beside other processes. */
WEFT_INLINE bool weft_direct_apply(const struct weft_access *access, uint8_t *target)
{
	if (!(access->form & WEFT_IS_ATOMIC)) {
		if (access->form & WEFT_FETCHES)
			weft_iov_fill(access->results.parts, access->results.count, target,
				      access->size);
		else
			weft_iov_pack(target, access->operands.parts, access->operands.count,
				      access->size);
		return true;
	}
	if ((access->operands.count | access->compares.count | access->results.count) > 1 ||
	    !weft_atomic_is_native(access->datatype, target))
		return false;
	weft_atomic_apply(access->datatype, access->operation, target,
			  weft_only_part(access->operands), weft_only_part(access->compares),
			  weft_only_part(access->results),
			  access->size / weft_atomic_size(access->datatype));
	return true;
}

WEFT_INLINE enum weft_way weft_direct_inside(struct weft_conn *conn,
					     const struct weft_access *access,
					     const struct weft_window *window,
					     struct weft_direct *direct)
{
	uint32_t needed = weft_rights_needed(access->form, access->operation);

	direct->denial = weft_range_check(access->ranges, window->start, window->size,
					  window->terms, needed);
	if (weft_unlikely(direct->denial))
		return WEFT_WAS_DENIED;
	direct->serial = window->serial;
	direct->address = window->address + (access->ranges->addr - window->start);
	direct->noticed =
		access->flags & FI_REMOTE_CQ_DATA || window->terms & needed * WEFT_NOTICE_READS;
	if (weft_unlikely(direct->noticed && conn->notes))
		return WEFT_NOT_YET;
	if (weft_unlikely(access->size >= WEFT_LARGE_ACCESS))
		return WEFT_BY_SHARE;

	uint8_t *target = weft_link_map(&conn->link, direct->address, access->size);
	if (weft_likely(target))
		return weft_direct_apply(access, target) ? WEFT_WAS_DIRECT : WEFT_BY_FRAMES;
	/* A round trip to a peer that polls is quicker than a system call. */
	if (access->form & WEFT_IS_ATOMIC || !conn->link.shm.in.pool->unattended)
		return WEFT_BY_FRAMES;

	struct weft_access copied = *access;
	return weft_direct_copy(conn, &copied, direct->address) ? WEFT_WAS_DIRECT : WEFT_BY_FRAMES;
}

/* On an open conn where no other access is under way. */
WEFT_INLINE enum weft_way weft_direct(struct weft_conn *conn, const struct weft_access *access,
				      struct weft_direct *direct)
{
	struct weft_link *link = &conn->link;
	struct weft_window window;

	if (!weft_link_is_local(link) || access->range_count != 1 ||
	    !(weft_link_heap_count(link) || link->shm.in.pool->unattended ||
	      access->size >= WEFT_LARGE_ACCESS))
		return WEFT_BY_FRAMES;
	if (weft_unlikely(!weft_link_enter_window(link, access->ranges->key, &window))) {
		direct->denial = WEFT_WRONG_KEY;
		return weft_link_sees_all_windows(link) ? WEFT_WAS_DENIED : WEFT_BY_FRAMES;
	}

	enum weft_way way = weft_direct_inside(conn, access, &window, direct);
	weft_link_leave(link);
	if (weft_unlikely(way != WEFT_WAS_DIRECT))
		return way;
	weft_count_access(conn, access);
	conn->traffic.direct_bytes += access->size;
	if (weft_unlikely(direct->noticed)) {
		struct weft_access made = *access;

		weft_direct_notice(conn, &made);
	}
	return way;
}
