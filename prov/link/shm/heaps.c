/* Listing our heaps, and mapping a peer's. */
#include "link/shm/heaps.h"

#include "base/log.h"
#include "base/system.h"
#include "link/port.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct weft_shm_heap *find_heap(struct weft_port *port, uint64_t serial)
{
	struct weft_shm_header *header = port->shm.pool.header;

	for (size_t slot = 0; header && slot < WEFT_SHM_HEAPS; slot++) {
		if (header->heaps[slot].serial == serial)
			return &header->heaps[slot];
	}
	return NULL;
}

void weft_port_list_heap(struct weft_port *port, uint64_t serial, const uint8_t *base, size_t size,
			 int fd)
{
	struct weft_shm_header *header = port->shm.pool.header;
	struct weft_shm_heap *heap = find_heap(port, 0);
	struct stat status;

	if (!heap || fstat(fd, &status))
		return;
	/* A peer that sees one of these fields also sees that the slot's last heap has gone. */
	atomic_thread_fence(memory_order_release);
	weft_store_relaxed(heap->address, (uintptr_t)base);
	weft_store_relaxed(heap->size, size);
	weft_store_relaxed(heap->inode, status.st_ino);
	weft_store_relaxed(heap->fd, fd);
	/* Release: one that sees the serial sees the fields. */
	atomic_store_explicit(&heap->serial, serial, memory_order_release);
	header->heap_count = weft_max(header->heap_count, heap - header->heaps + 1);
}

void weft_port_delist_heap(struct weft_port *port, uint64_t serial)
{
	struct weft_shm_heap *heap = find_heap(port, serial);

	if (heap)
		heap->serial = 0;
}

static void unmap(struct weft_shm_mapping *mapping)
{
	if (mapping->base)
		munmap(mapping->base, mapping->size);
	*mapping = (struct weft_shm_mapping){0};
}

/* The descriptor may have been reused for something that even opening would disturb. */
static int open_heap(pid_t pid, const struct weft_shm_heap *heap)
{
	char path[64];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, heap->fd);

	int handle = weft_new_fd(open(path, O_PATH | O_CLOEXEC)), fd = -ESTALE;
	if (handle < 0)
		return handle;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &status) && S_ISREG(status.st_mode) && status.st_ino == heap->inode)
		fd = weft_new_fd(open(path, O_RDWR | O_CLOEXEC));
	close(handle);
	return fd;
}

static int map(struct weft_link *link, const struct weft_shm_heap *heap,
	       struct weft_shm_mapping *mapping)
{
	uint64_t size = heap->size;
	int fd = open_heap(link->shm.pid, heap), ret = -ESTALE;

	if (fd < 0)
		return fd;
	if (weft_sealed_size(fd) == (ssize_t)size) {
		mapping->base = weft_map_shared(fd, size);
		ret = mapping->base ? 0 : -errno;
	}
	close(fd);
	mapping->address = heap->address;
	mapping->size = ret ? 0 : size;
	return ret;
}

bool weft_shm_map_heap(struct weft_link *link, size_t slot)
{
	const struct weft_shm_heap *heap = &link->shm.in.pool->heaps[slot];

	if (!link->shm.mappings)
		link->shm.mappings = calloc(WEFT_SHM_HEAPS, sizeof(struct weft_shm_mapping));
	if (!link->shm.mappings)
		return false;

	struct weft_shm_mapping *mapping = &link->shm.mappings[slot];
	unmap(mapping);
	/* These reads are sequentially consistent, so the serial's two vouch for the fields'. */
	mapping->serial = heap->serial;
	if (!mapping->serial)
		return false;

	int ret = map(link, heap, mapping);
	if (ret)
		weft_info(EP_DATA,
			  "cannot map a heap of %s, so it is reached like other memory: %s",
			  weft_socket_text(&link->identity.socket).text, strerror(-ret));
	if (heap->serial != mapping->serial)
		unmap(mapping);
	return mapping->base;
}

void weft_shm_unmap_closed_heaps(struct weft_link *link)
{
	for (size_t slot = 0; link->shm.mappings && slot < WEFT_SHM_HEAPS; slot++) {
		if (link->shm.mappings[slot].serial != link->shm.in.pool->heaps[slot].serial)
			unmap(&link->shm.mappings[slot]);
	}
}

void weft_shm_unmap_heaps(struct weft_link *link)
{
	for (size_t slot = 0; link->shm.mappings && slot < WEFT_SHM_HEAPS; slot++)
		unmap(&link->shm.mappings[slot]);
	free(link->shm.mappings);
	link->shm.mappings = NULL;
}
