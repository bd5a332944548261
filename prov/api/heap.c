/* The weft_heap extension: an allocator over memory that local peers map. */
#include "heap/heap.h"

#include "api/endpoint.h"
#include "base/survey.h"
#include "proto/direct.h"
#include "proto/heap.h"

#include <rdma/fi_ext_weft.h>

struct fi_weft_heap {
	struct weft_domain *domain;
	struct weft_lock lock; /* Guards the allocator, which threads may share in any domain. */
	struct weft_heap *allocator;
	struct weft_shared_heap memory;
	struct weft_exhibit exhibit;
};

static struct weft_heap_totals totals_of(struct fi_weft_heap *heap)
{
	weft_lock(&heap->lock);
	struct weft_heap_totals totals = weft_heap_totals(heap->allocator);
	weft_unlock(&heap->lock);
	return totals;
}

static void describe(const struct weft_exhibit *exhibit, struct weft_survey *survey)
{
	struct fi_weft_heap *heap = container_of(exhibit, struct fi_weft_heap, exhibit);
	struct weft_heap_totals totals = totals_of(heap);
	struct weft_sheet *sheet = &survey->sheet;

	weft_sheet_row(sheet, WEFT_TABLE_HEAPS);
	weft_sheet_number(sheet, "heap", WEFT_CELL_LABEL, exhibit->number);
	weft_sheet_number(sheet, "size", WEFT_CELL_AMOUNT, heap->memory.size);
	weft_sheet_number(sheet, "used", WEFT_CELL_AMOUNT, totals.used);
	weft_sheet_number(sheet, "largest_free", WEFT_CELL_AMOUNT, totals.largest_free);
}

static int heap_open(struct fid_domain *fid, size_t size, uint64_t flags,
		     struct fi_weft_heap **opened)
{
	if (!fid || fid->fid.fclass != FI_CLASS_DOMAIN || !opened || !size)
		return weft_refuse(FI_EINVAL, DOMAIN,
				   "a heap needs a domain, a size and a place for its handle");
	if (flags)
		return weft_refuse(FI_EBADFLAGS, DOMAIN, "a heap takes no flags");

	struct fi_weft_heap *heap = malloc(sizeof(*heap));
	int ret = heap ? weft_shared_heap_init(&heap->memory, size) : -FI_ENOMEM;
	if (ret)
		goto free_heap;
	ret = weft_heap_open((uintptr_t)heap->memory.base, heap->memory.size, &heap->allocator);
	if (ret)
		goto fini_memory;
	weft_lock_init(&heap->lock, true);
	heap->domain = weft_domain_of(&fid->fid);
	heap->domain->users++;
	weft_lock(&heap->domain->lock);
	weft_heap_add(&heap->domain->engine, &heap->memory);
	weft_unlock(&heap->domain->lock);
	weft_exhibit_show(&heap->exhibit, describe, &heap->domain->lock);
	*opened = heap;
	return 0;

fini_memory:
	weft_shared_heap_fini(&heap->memory);
free_heap:
	free(heap);
	return ret;
}

static int refuse_null(void)
{
	return weft_refuse(FI_EINVAL, DOMAIN, "the heap, or the place for the result, is missing");
}

static int heap_close(struct fi_weft_heap *heap)
{
	if (!heap)
		return refuse_null();
	weft_lock(&heap->domain->lock);
	int ret = weft_heap_remove(&heap->domain->engine, &heap->memory);
	weft_unlock(&heap->domain->lock);
	if (ret)
		return ret;
	weft_exhibit_withdraw(&heap->exhibit);
	weft_heap_close(heap->allocator);
	weft_shared_heap_fini(&heap->memory);
	heap->domain->users--;
	free(heap);
	return 0;
}

static int heap_alloc(struct fi_weft_heap *heap, size_t size, size_t align, void **block)
{
	uint64_t address;

	if (!heap || !block)
		return refuse_null();
	weft_lock(&heap->lock);
	int ret = weft_heap_alloc(heap->allocator, size, align, &address);
	weft_unlock(&heap->lock);
	if (!ret)
		*block = (uint8_t *)(uintptr_t)address;
	return ret;
}

static int heap_resize(struct fi_weft_heap *heap, void *block, size_t size)
{
	if (!heap)
		return refuse_null();
	weft_lock(&heap->lock);
	int ret = weft_heap_resize(heap->allocator, (uintptr_t)block, size);
	weft_unlock(&heap->lock);
	return ret;
}

static int heap_release(struct fi_weft_heap *heap, void *block)
{
	if (!heap)
		return refuse_null();
	weft_lock(&heap->lock);
	int ret = weft_heap_release(heap->allocator, (uintptr_t)block);
	weft_unlock(&heap->lock);
	return ret;
}

static int heap_allocated_size(struct fi_weft_heap *heap, const void *block, size_t *size)
{
	if (!heap || !size)
		return refuse_null();
	weft_lock(&heap->lock);
	int ret = weft_heap_allocated_size(heap->allocator, (uintptr_t)block, size);
	weft_unlock(&heap->lock);
	return ret;
}

static int heap_query(struct fi_weft_heap *heap, struct fi_weft_heap_info *info)
{
	if (!heap || !info)
		return refuse_null();

	struct weft_heap_totals totals = totals_of(heap);
	*info = (struct fi_weft_heap_info){heap->memory.base, heap->memory.size, totals.used,
					   totals.largest_free};
	return 0;
}

static int heap_peer_pointer(struct fid_ep *fid, fi_addr_t peer, uint64_t address, uint64_t key,
			     size_t size, void **pointer)
{
	if (!fid || !pointer)
		return refuse_null();

	struct weft_ep *ep = weft_ep_of(&fid->fid);
	uint8_t *mapped;
	if (!ep->sender->enabled)
		return weft_refuse_post(false, 0, 0);
	weft_lock(&ep->domain->lock);
	int ret = weft_direct_pointer(ep->sender->station, peer,
				      &(struct fi_rma_iov){address, size, key}, &mapped);
	weft_unlock(&ep->domain->lock);
	if (!ret)
		*pointer = mapped;
	return ret;
}

struct fi_weft_heap_ops weft_heap_ops = {
	.size = sizeof(struct fi_weft_heap_ops),
	.open = heap_open,
	.close = heap_close,
	.alloc = heap_alloc,
	.resize = heap_resize,
	.release = heap_release,
	.allocated_size = heap_allocated_size,
	.query = heap_query,
	.peer_pointer = heap_peer_pointer,
};
