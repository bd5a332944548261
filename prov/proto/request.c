/* Saving a request for later. */
#include "proto/request.h"

#include <stdlib.h>

static void save_list(struct weft_parts *list, struct iovec *room)
{
	if (list->count)
		memcpy(room, list->parts, list->count * sizeof(*room));
	list->parts = room;
}

static void save_bytes(struct weft_parts *list, struct iovec *room, uint8_t *bytes, size_t size)
{
	weft_iov_gather(bytes, list->parts, list->count, 0, size);
	*room = (struct iovec){bytes, size};
	*list = (struct weft_parts){room, 1};
}

struct weft_saved_access *weft_access_save(const struct weft_access *access)
{
	size_t size = access->flags & FI_INJECT
			      ? weft_operand_size(access->form, access->operation, access->size)
			      : 0;
	struct weft_saved_access *saved =
		malloc(sizeof(*saved) + (access->form & WEFT_COMPARES ? 2 * size : size));

	if (!saved)
		return NULL;
	saved->access = *access;
	saved->access.ranges = saved->ranges;
	saved->by_frames = false;
	for (size_t i = 0; i < access->range_count; i++)
		saved->ranges[i] = access->ranges[i];
	save_list(&saved->access.operands, saved->parts[0]);
	save_list(&saved->access.compares, saved->parts[1]);
	save_list(&saved->access.results, saved->parts[2]);
	if (size)
		save_bytes(&saved->access.operands, saved->parts[0], saved->bytes, size);
	if (size && access->form & WEFT_COMPARES)
		save_bytes(&saved->access.compares, saved->parts[1], saved->bytes + size, size);
	return saved;
}
