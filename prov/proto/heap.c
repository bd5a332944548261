/* Making a heap's memory, and telling local peers of it. */
#include "proto/heap.h"

#include "base/log.h"
#include "base/memory_limit.h"
#include "link/shm/heaps.h"
#include "proto/output.h"
#include "proto/region.h"

#include <sys/mman.h>
#include <unistd.h>

static int map_aligned(struct weft_shared_heap *heap)
{
	size_t span = heap->size + WEFT_HEAP_ALIGNMENT;
	uint8_t *room =
		mmap(NULL, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (room == MAP_FAILED)
		return -errno;
	heap->base = (uint8_t *)weft_align_up((uintptr_t)room, WEFT_HEAP_ALIGNMENT);
	if (mmap(heap->base, heap->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, heap->fd,
		 0) == MAP_FAILED) {
		int ret = -errno;

		munmap(room, span);
		return ret;
	}
	munmap(room, heap->base - room);
	munmap(heap->base + heap->size, room + span - (heap->base + heap->size));
	return 0;
}

int weft_shared_heap_init(struct weft_shared_heap *heap, size_t size)
{
	int ret = weft_memory_check(size);

	if (ret)
		return ret;
	heap->size = weft_align_up(size, sysconf(_SC_PAGESIZE));
	heap->fd = weft_sealed_memfd("weft-heap", heap->size);
	ret = heap->fd < 0 ? heap->fd : map_aligned(heap);
	if (ret)
		goto close_fd;
	madvise(heap->base, heap->size, MADV_HUGEPAGE);
	if (!madvise(heap->base, heap->size, MADV_POPULATE_WRITE))
		return 0;

	ret = -FI_ENOMEM;
	munmap(heap->base, heap->size);
close_fd:
	if (heap->fd >= 0)
		close(heap->fd);
	weft_warn(DOMAIN, "cannot make a heap of %zu bytes: %s", size, strerror(-ret));
	return ret;
}

void weft_shared_heap_fini(struct weft_shared_heap *heap)
{
	munmap(heap->base, heap->size);
	close(heap->fd);
}

static void show(struct weft_station *station, const struct weft_shared_heap *heap)
{
	weft_port_list_heap(&station->port, heap->serial, heap->base, heap->size, heap->fd);
}

void weft_heaps_show(struct weft_station *station)
{
	struct weft_shared_heap *heap;

	DL_FOREACH(station->engine->heaps, heap)
		show(station, heap);
}

void weft_heap_add(struct weft_engine *engine, struct weft_shared_heap *heap)
{
	struct weft_station *station;

	heap->serial = ++engine->last_serial;
	DL_APPEND(engine->heaps, heap);
	DL_FOREACH(engine->stations, station)
		show(station, heap);
}

static bool holds_region(const struct weft_engine *engine, const struct weft_shared_heap *heap)
{
	for (const struct weft_region *region = engine->regions; region; region = region->hh.next) {
		for (size_t i = 0; i < region->memory.count; i++) {
			if ((uintptr_t)region->memory.parts[i].iov_base - (uintptr_t)heap->base <
			    heap->size)
				return true;
		}
	}
	return false;
}

int weft_heap_remove(struct weft_engine *engine, struct weft_shared_heap *heap)
{
	struct weft_station *station;
	struct weft_conn *conn;

	if (holds_region(engine, heap))
		return weft_refuse(FI_EBUSY, DOMAIN, "a region in the heap is still registered");
	DL_DELETE(engine->heaps, heap);
	DL_FOREACH(engine->stations, station) {
		weft_port_delist_heap(&station->port, heap->serial);
		DL_FOREACH(station->conns, conn) {
			if (weft_link_is_local(&conn->link) && weft_note_begin(conn, 0))
				weft_note_end(conn, (struct weft_frame){.kind = WEFT_HEAP_CLOSED});
		}
	}
	return 0;
}
