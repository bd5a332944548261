/* A two-level segregated fit: a list of free blocks per size class, and bitmaps to find them. */
#include "heap/heap.h"

#include "base/log.h"
#include "heap/blocks.h"

#include <inttypes.h>
#include <stdlib.h>

#define GRANULE 16
/* Each power of two is a row of 64 classes, so a class spans at most 1.6% of its sizes. */
#define ROW_BITS 6
#define ROW_CLASSES (1U << ROW_BITS)
#define ROWS 56 /* the last stays empty, so that the class after any real one exists */
#define NO_CLASS (ROWS * ROW_CLASSES)
/* Free blocks tried for a close fit before settling for one that is sure to be large enough. */
#define QUICK_TRIES 4

struct weft_heap {
	struct weft_blocks blocks;
	uint64_t size, used;
	uint64_t filled_rows, filled_classes[ROWS];
	uint32_t first_free[NO_CLASS];
};

WEFT_INLINE unsigned highest_bit(uint64_t bits)
{
	return 63 - __builtin_clzll(bits);
}

WEFT_INLINE unsigned class_of(uint64_t size)
{
	uint64_t granules = size / GRANULE;
	unsigned shift = highest_bit(granules | ROW_CLASSES) - ROW_BITS;

	return shift * ROW_CLASSES + (granules >> shift);
}

/* The first class at or after `from` that has a free block, or NO_CLASS. */
WEFT_INLINE unsigned filled_class_from(const struct weft_heap *heap, unsigned from)
{
	unsigned row = from / ROW_CLASSES;
	uint64_t classes = heap->filled_classes[row] >> from % ROW_CLASSES;

	if (classes)
		return from + __builtin_ctzll(classes);

	uint64_t rows = heap->filled_rows & UINT64_MAX << (row + 1);
	if (weft_unlikely(!rows))
		return NO_CLASS;
	row = __builtin_ctzll(rows);
	return row * ROW_CLASSES + __builtin_ctzll(heap->filled_classes[row]);
}

WEFT_INLINE void list_free(struct weft_heap *heap, uint32_t id)
{
	struct weft_block *at = heap->blocks.at;
	unsigned size_class = class_of(at[id].size), row = size_class / ROW_CLASSES;
	uint32_t next = heap->first_free[size_class];

	at[id].next = next;
	at[id].previous = WEFT_NO_BLOCK;
	at[next].previous = id;
	heap->first_free[size_class] = id;
	heap->filled_classes[row] |= UINT64_C(1) << size_class % ROW_CLASSES;
	heap->filled_rows |= UINT64_C(1) << row;
}

/* A free block's size may change only between this and list_free. */
WEFT_INLINE void unlist_free(struct weft_heap *heap, uint32_t id)
{
	struct weft_block *at = heap->blocks.at;
	unsigned size_class = class_of(at[id].size), row = size_class / ROW_CLASSES;
	uint32_t next = at[id].next, previous = at[id].previous;

	/* Written to need no branch: none of these conditions can be predicted. */
	uint32_t *links[] = {&at[previous].next, &heap->first_free[size_class]};
	*links[!previous] = next;
	at[next].previous = previous;
	heap->filled_classes[row] ^= (uint64_t) !(previous | next) << size_class % ROW_CLASSES;
	heap->filled_rows ^= (uint64_t)!heap->filled_classes[row] << row;
}

/* Cuts an unlisted block after `size` bytes, and returns the upper part, also unlisted. */
WEFT_INLINE uint32_t split(struct weft_heap *heap, uint32_t id, uint64_t size)
{
	struct weft_block *at = heap->blocks.at;
	uint32_t upper = weft_blocks_get(&heap->blocks);

	at[upper].address = at[id].address + size;
	at[upper].size = at[id].size - size;
	at[upper].below = id;
	at[upper].above = at[id].above;
	at[at[id].above].below = upper;
	at[id].above = upper;
	at[id].size = size;
	return upper;
}

/* Adds to a block the one above it. Both are unlisted. */
WEFT_INLINE void join(struct weft_heap *heap, uint32_t id)
{
	struct weft_block *at = heap->blocks.at;
	uint32_t upper = at[id].above;

	at[id].size += at[upper].size;
	at[id].above = at[upper].above;
	at[at[id].above].below = id;
	/* A spare record must not pass for a taken one when the address table is rebuilt. */
	at[upper].previous = WEFT_NO_BLOCK;
	weft_blocks_put(&heap->blocks, upper);
}

WEFT_INLINE void absorb_free_above(struct weft_heap *heap, uint32_t id)
{
	uint32_t above = heap->blocks.at[id].above;

	if (weft_block_is_free(&heap->blocks.at[above])) {
		unlist_free(heap, above);
		join(heap, id);
	}
}

/* Frees what an unlisted block has beyond `size`. The block above it is not free. */
WEFT_INLINE void trim(struct weft_heap *heap, uint32_t id, uint64_t size)
{
	if (heap->blocks.at[id].size > size)
		list_free(heap, split(heap, id, size));
}

WEFT_INLINE uint64_t gap_before(uint64_t address, uint64_t align)
{
	return -address & (align - 1);
}

WEFT_INLINE bool holds(const struct weft_block *block, uint64_t size, uint64_t align)
{
	return block->size >= size && block->size - size >= gap_before(block->address, align);
}

/* Tries free blocks by rising class, from the request's own. */
WEFT_INLINE uint32_t scan(const struct weft_heap *heap, uint64_t size, uint64_t align,
			  uint32_t tries)
{
	const struct weft_block *at = heap->blocks.at;

	for (unsigned size_class = filled_class_from(heap, class_of(size)); size_class != NO_CLASS;
	     size_class = filled_class_from(heap, size_class + 1))
		for (uint32_t id = heap->first_free[size_class]; id; id = at[id].next) {
			if (weft_likely(holds(&at[id], size, align)))
				return id;
			if (!--tries)
				return WEFT_NO_BLOCK;
		}
	return WEFT_NO_BLOCK;
}

/* Takes a block from a class in which all fit at any address; failing that, tries every one. */
static WEFT_NOINLINE uint32_t find_free_miss(const struct weft_heap *heap, uint64_t size,
					     uint64_t align)
{
	uint64_t with_widest_gap;

	if (!__builtin_add_overflow(size, align - GRANULE, &with_widest_gap)) {
		unsigned size_class =
			filled_class_from(heap, class_of(with_widest_gap - GRANULE) + 1);

		if (size_class != NO_CLASS)
			return heap->first_free[size_class];
	}
	return scan(heap, size, align, UINT32_MAX);
}

WEFT_INLINE uint32_t find_free(const struct weft_heap *heap, uint64_t size, uint64_t align)
{
	uint32_t id = scan(heap, size, align, QUICK_TRIES);

	return weft_likely(id) ? id : find_free_miss(heap, size, align);
}

static WEFT_NOINLINE int refuse_size(const struct weft_heap *heap, uint64_t size)
{
	if (!size)
		return weft_refuse(FI_EINVAL, DOMAIN, "a heap block cannot have size 0");
	return weft_refuse(FI_ENOMEM, DOMAIN, "%" PRIu64 " bytes exceed the heap's %" PRIu64, size,
			   heap->size);
}

static WEFT_NOINLINE int refuse_address(uint64_t address)
{
	return weft_refuse(FI_EINVAL, DOMAIN, "no allocated heap block starts at %#" PRIx64,
			   address);
}

/* Checks and rounds the size of a request, and reserves the records that it may need. */
WEFT_INLINE int prepare(struct weft_heap *heap, uint64_t *size)
{
	if (weft_unlikely(!*size || *size > heap->size))
		return refuse_size(heap, *size);
	*size += gap_before(*size, GRANULE);
	return weft_blocks_reserve(&heap->blocks);
}

int weft_heap_open(uint64_t base, uint64_t size, struct weft_heap **heap)
{
	uint64_t gap = gap_before(base, GRANULE);

	if (size < gap + GRANULE || size - 1 > UINT64_MAX - base)
		return weft_refuse(FI_EINVAL, DOMAIN,
				   "a heap of %" PRIu64 " bytes at %#" PRIx64 " %s", size, base,
				   size < gap + GRANULE ? "holds no block" : "wraps around");

	struct weft_heap *opened = calloc(1, sizeof(*opened));
	if (!opened)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a heap's index");

	int error = weft_blocks_init(&opened->blocks);
	if (error) {
		free(opened);
		return error;
	}
	opened->size = (size - gap) / GRANULE * GRANULE;

	uint32_t id = weft_blocks_get(&opened->blocks);
	opened->blocks.at[id] = (struct weft_block){.address = base + gap,
						    .size = opened->size,
						    .below = WEFT_EDGE_BLOCK,
						    .above = WEFT_EDGE_BLOCK};
	list_free(opened, id);
	*heap = opened;
	return 0;
}

void weft_heap_close(struct weft_heap *heap)
{
	weft_blocks_fini(&heap->blocks);
	free(heap);
}

int weft_heap_alloc(struct weft_heap *heap, uint64_t size, uint64_t align, uint64_t *address)
{
	if (weft_unlikely(align & (align - 1)))
		return weft_refuse(FI_EINVAL, DOMAIN, "alignment %" PRIu64 " is no power of two",
				   align);
	if (align < GRANULE)
		align = GRANULE;

	int error = prepare(heap, &size);
	if (weft_unlikely(error))
		return error;

	uint32_t id = find_free(heap, size, align);
	if (weft_unlikely(!id))
		return weft_refuse(FI_ENOMEM, DOMAIN,
				   "no free heap block holds %" PRIu64 " bytes aligned to %" PRIu64
				   "; %" PRIu64 " are free in all",
				   size, align, heap->size - heap->used);
	unlist_free(heap, id);

	uint64_t gap = gap_before(heap->blocks.at[id].address, align);
	if (gap) {
		uint32_t aligned = split(heap, id, gap);

		list_free(heap, id);
		id = aligned;
	}
	trim(heap, id, size);
	weft_blocks_mark_taken(&heap->blocks, id);
	heap->used += size;
	*address = heap->blocks.at[id].address;
	return 0;
}

int weft_heap_resize(struct weft_heap *heap, uint64_t address, uint64_t size)
{
	uint32_t id = *weft_blocks_find(&heap->blocks, address);
	int error = id ? prepare(heap, &size) : refuse_address(address);

	if (error)
		return error;

	const struct weft_block *block = &heap->blocks.at[id];
	const struct weft_block *above = &heap->blocks.at[block->above];
	uint64_t room = block->size + (weft_block_is_free(above) ? above->size : 0);

	if (size > room)
		return weft_refuse(FI_ENOMEM, DOMAIN,
				   "the heap block at %#" PRIx64 " has room for %" PRIu64
				   " bytes, not %" PRIu64,
				   address, room, size);
	heap->used = heap->used - block->size + size;
	absorb_free_above(heap, id);
	trim(heap, id, size);
	return 0;
}

int weft_heap_release(struct weft_heap *heap, uint64_t address)
{
	struct weft_block *at = heap->blocks.at;
	uint32_t *link = weft_blocks_find(&heap->blocks, address);
	uint32_t id = *link;

	if (weft_unlikely(!id))
		return refuse_address(address);
	*link = at[id].next;
	heap->used -= at[id].size;
	absorb_free_above(heap, id);
	if (weft_block_is_free(&at[at[id].below])) {
		id = at[id].below;
		unlist_free(heap, id);
		join(heap, id);
	}
	list_free(heap, id);
	return 0;
}

int weft_heap_allocated_size(const struct weft_heap *heap, uint64_t address, uint64_t *size)
{
	uint32_t id = *weft_blocks_find(&heap->blocks, address);

	if (!id)
		return refuse_address(address);
	*size = heap->blocks.at[id].size;
	return 0;
}

static uint64_t largest_free(const struct weft_heap *heap)
{
	if (!heap->filled_rows)
		return 0;

	const struct weft_block *at = heap->blocks.at;
	unsigned row = highest_bit(heap->filled_rows);
	unsigned size_class = row * ROW_CLASSES + highest_bit(heap->filled_classes[row]);
	uint64_t largest = 0;

	for (uint32_t id = heap->first_free[size_class]; id; id = at[id].next)
		if (at[id].size > largest)
			largest = at[id].size;
	return largest;
}

struct weft_heap_totals weft_heap_totals(const struct weft_heap *heap)
{
	return (struct weft_heap_totals){.used = heap->used,
					 .free = heap->size - heap->used,
					 .largest_free = largest_free(heap)};
}
