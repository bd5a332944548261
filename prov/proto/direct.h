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
WEFT_INLINE bool weft_direct_apply(struct weft_engine *engine, const struct weft_access *access,
				   uint8_t *target)
{
	weft_order_accesses();
	if (!access->form) {
		engine->unfenced = true;
		weft_iov_pack(target, access->operands.parts, access->operands.count, access->size);
		return true;
	}
	/* A write that was reported done may still be buffered, and a load would pass it. */
	if (engine->unfenced)
		atomic_thread_fence(memory_order_seq_cst);
	engine->unfenced = false;
	if (!(access->form & WEFT_IS_ATOMIC)) {
		weft_iov_fill(access->results.parts, access->results.count, target, access->size);
		return true;
	}
	return (access->operands.count | access->compares.count | access->results.count) <= 1 &&
	       weft_atomic_apply_native(access->datatype, access->operation, target,
					weft_only_part(access->operands),
					weft_only_part(access->compares),
					weft_only_part(access->results), access->size);
}

/* On an open conn where no other access is under way. */
enum weft_way weft_direct(struct weft_conn *conn, const struct weft_access *access,
			  struct weft_direct *direct);

WEFT_INLINE bool weft_direct_is_noticed(const struct weft_access *access, uint32_t terms)
{
	return access->flags & FI_REMOTE_CQ_DATA ||
	       terms & weft_rights_needed(access->form, access->operation) * WEFT_NOTICE_READS;
}

/* The same where it takes only loads and stores: in the heap that the conn last reached. */
WEFT_INLINE bool weft_direct_again(struct weft_conn *conn, const struct weft_access *access)
{
	const struct weft_mapped_window *last = &conn->last_window;
	uint32_t terms;

	if (!last->base || access->range_count != 1 || access->ranges->key != last->window.key ||
	    access->size >= WEFT_LARGE_ACCESS)
		return false;

	bool done = weft_link_reenter_window(&conn->link, &last->window, &terms) &&
		    !weft_range_check(access->ranges, last->window.start, last->window.size, terms,
				      weft_rights_needed(access->form, access->operation)) &&
		    !weft_direct_is_noticed(access, terms) &&
		    weft_direct_apply(conn->station->engine, access,
				      last->base + (access->ranges->addr - last->window.start));
	weft_link_leave(&conn->link);
	if (weft_likely(done)) {
		weft_count_access(conn, access);
		conn->link.direct_bytes += access->size;
	}
	return done;
}
