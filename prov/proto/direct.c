/* Finding the way to a local peer's memory, and telling the peer of an access. */
#include "proto/direct.h"

#include "base/log.h"
#include "proto/output.h"

static_assert(WEFT_MAY_READ * WEFT_NOTICE_READS == WEFT_NOTICE_READS &&
		      WEFT_MAY_WRITE * WEFT_NOTICE_READS == WEFT_NOTICE_WRITES,
	      "rights scale to notices");

static bool copy_by_kernel(struct weft_conn *conn, const struct weft_access *access,
			   uint64_t address)
{
	const struct weft_iov theirs = {1, {{(uint8_t *)(uintptr_t)address, access->size}}};
	struct weft_parts buffer = weft_access_buffer(access);
	struct weft_iov ours;

	weft_iov_slice(&ours, buffer.parts, buffer.count, 0, access->size);
	return weft_link_copy(&conn->link, &ours, &theirs,
			      access->form & WEFT_FETCHES ? WEFT_PULL : WEFT_PUSH);
}

void weft_direct_notice(struct weft_conn *conn, const struct weft_access *access)
{
	struct weft_frame frame = {.size = weft_access_header_size(1), .kind = WEFT_NOTICE};
	uint8_t *body = weft_note_begin(conn, frame.size);

	if (!body)
		return;
	frame.flags =
		weft_access_pack(access, 0, weft_station_context(conn->station, access->to), body);
	weft_note_end(conn, frame);
}

static void remember(struct weft_conn *conn, const struct weft_window *window)
{
	/* Coming back takes no fence, so the owner must be able to impose one. */
	if (weft_shm_drop_fences(&conn->link.shm))
		conn->last_window = (struct weft_mapped_window){
			*window, weft_link_map(&conn->link, window->address, window->size)};
}

static enum weft_way access_inside(struct weft_conn *conn, const struct weft_access *access,
				   const struct weft_window *window, struct weft_direct *direct)
{
	uint32_t needed = weft_rights_needed(access->form, access->operation);

	direct->denial = weft_range_check(access->ranges, window->start, window->size,
					  window->terms, needed);
	if (weft_unlikely(direct->denial))
		return WEFT_WAS_DENIED;
	direct->serial = window->serial;
	direct->address = window->address + (access->ranges->addr - window->start);
	direct->noticed = weft_direct_is_noticed(access, window->terms);
	if (weft_unlikely(direct->noticed && conn->notes))
		return WEFT_NOT_YET;
	if (weft_unlikely(access->size >= WEFT_LARGE_ACCESS))
		return WEFT_BY_SHARE;

	uint8_t *target = weft_link_map(&conn->link, direct->address, access->size);
	if (target) {
		remember(conn, window);
		return weft_direct_apply(conn->station->engine, access, target) ? WEFT_WAS_DIRECT
										: WEFT_BY_FRAMES;
	}
	/* A round trip to a peer that polls is quicker than a system call. */
	if (access->form & WEFT_IS_ATOMIC || !conn->link.shm.in.pool->unattended)
		return WEFT_BY_FRAMES;
	return copy_by_kernel(conn, access, direct->address) ? WEFT_WAS_DIRECT : WEFT_BY_FRAMES;
}

enum weft_way weft_direct(struct weft_conn *conn, const struct weft_access *access,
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

	enum weft_way way = access_inside(conn, access, &window, direct);
	weft_link_leave(link);
	if (weft_unlikely(way != WEFT_WAS_DIRECT))
		return way;
	weft_count_access(conn, access);
	conn->link.direct_bytes += access->size;
	if (direct->noticed)
		weft_direct_notice(conn, access);
	return way;
}

static int map_range(struct weft_link *link, const struct fi_rma_iov *range, uint8_t **pointer)
{
	struct weft_window window;

	if (link->shm.in.lane->closed)
		return -FI_EAGAIN;
	if (!weft_link_enter_window(link, range->key, &window))
		return weft_link_sees_all_windows(link) ? -FI_EACCES : -FI_ENODATA;
	weft_link_leave(link);
	if (weft_range_check(range, window.start, window.size, window.terms,
			     WEFT_MAY_READ | WEFT_MAY_WRITE))
		return -FI_EACCES;
	*pointer = weft_link_map(link, window.address + (range->addr - window.start), range->len);
	return *pointer ? 0 : -FI_ENODATA;
}

int weft_direct_pointer(struct weft_station *station, fi_addr_t peer,
			const struct fi_rma_iov *range, uint8_t **pointer)
{
	struct weft_conn *conn;
	int ret = weft_conn_reach(station, peer, &conn);

	if (ret)
		return ret;
	if (!weft_link_is_local(&conn->link))
		return weft_refuse(FI_ENODATA, EP_DATA,
				   "the peer is not reached through shared memory");
	ret = conn->link.open ? map_range(&conn->link, range, pointer) : -FI_EAGAIN;
	if (ret == -FI_EACCES)
		weft_info(EP_DATA,
			  "the peer has no region with that key, range and both remote rights");
	else if (ret == -FI_ENODATA)
		weft_info(EP_DATA, "the range is not in a heap that this process can map");
	return ret;
}
