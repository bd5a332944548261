/* The pool grows with the traffic, so that a peer that holds buffers starves no other. */
#include "link/verbs/slots.h"

#include "base/clock.h"
#include "link/verbs/wire.h"

#include <errno.h>
#include <sys/mman.h>
#include <utlist.h>

#define CHUNK_SLOTS 16
#define RETRY_TIME WEFT_SECOND

struct weft_slot_chunk {
	uint8_t bytes[CHUNK_SLOTS][WEFT_VERBS_MESSAGE_LIMIT];
	struct weft_slot slots[CHUNK_SLOTS];
	struct ibv_mr *mr;
	struct weft_slot_chunk *next;
};

static bool grow(struct weft_slots *slots)
{
	struct weft_slot_chunk *chunk = mmap(NULL, sizeof(*chunk), PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (chunk == MAP_FAILED)
		return false;
	/* A fork would copy these pages, or on an old kernel part them from the device. */
	madvise(chunk, sizeof(*chunk), MADV_DONTFORK);
	do
		chunk->mr = ibv_reg_mr(slots->device->pd, chunk->bytes, sizeof(chunk->bytes),
				       IBV_ACCESS_LOCAL_WRITE);
	while (!chunk->mr && errno == ENOMEM &&
	       weft_rcache_shrink(slots->device->cache, sizeof(chunk->bytes)));
	if (!chunk->mr) {
		munmap(chunk, sizeof(*chunk));
		return false;
	}
	for (int i = 0; i < CHUNK_SLOTS; i++) {
		chunk->slots[i].bytes = chunk->bytes[i];
		chunk->slots[i].lkey = chunk->mr->lkey;
		weft_slots_put(slots, &chunk->slots[i]);
	}
	LL_PREPEND(slots->chunks, chunk);
	return true;
}

struct weft_slot *weft_slots_get(struct weft_slots *slots)
{
	if (!slots->free && weft_now() >= slots->stunted_until && !grow(slots))
		slots->stunted_until = weft_now() + RETRY_TIME;

	struct weft_slot *slot = slots->free;

	if (slot)
		slots->free = slot->next;
	return slot;
}

void weft_slots_put(struct weft_slots *slots, struct weft_slot *slot)
{
	LL_PREPEND(slots->free, slot);
}

void weft_slots_fini(struct weft_slots *slots)
{
	struct weft_slot_chunk *chunk, *next;

	LL_FOREACH_SAFE(slots->chunks, chunk, next) {
		ibv_dereg_mr(chunk->mr);
		munmap(chunk, sizeof(*chunk));
	}
}
