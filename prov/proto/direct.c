/* A direct access by the kernel, and telling the target of one. */
#include "proto/direct.h"

#include "base/log.h"
#include "proto/output.h"

static_assert(WEFT_MAY_READ * WEFT_NOTICE_READS == WEFT_NOTICE_READS &&
		      WEFT_MAY_WRITE * WEFT_NOTICE_READS == WEFT_NOTICE_WRITES,
	      "rights scale to notices");

bool weft_direct_copy(struct weft_conn *conn, const struct weft_access *access, uint64_t address)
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

static int map_range(struct weft_link *link, const struct fi_rma_iov *range, uint8_t **pointer)
{
	struct weft_window window;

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
