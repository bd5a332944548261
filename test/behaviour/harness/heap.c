/* Opening heaps. */
#include "heap.h"

#include "expect.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps a buffer's offset in its heap from being 0, which would hide a wrong translation. */
#define LEAD_SIZE 4160

const struct fi_weft_heap_ops *heap_ops;

void open_heap_ops(struct fid_domain *domain)
{
	expect_ok(fi_open_ops(&domain->fid, FI_WEFT_HEAP_OPS, 0, (void **)&heap_ops, NULL));
}

struct fi_weft_heap *open_heap(struct fid_domain *domain, size_t size)
{
	struct fi_weft_heap *heap;

	open_heap_ops(domain);
	expect_ok(heap_ops->open(domain, size, 0, &heap));
	return heap;
}

void *allocate_in(struct fid_domain *domain, size_t size, struct fi_weft_heap **heap)
{
	void *memory;

	*heap = domain ? open_heap(domain, LEAD_SIZE + size) : NULL;
	if (!domain)
		return allocate(size, 1);
	expect_ok(heap_ops->alloc(*heap, LEAD_SIZE, 0, &memory));
	expect_ok(heap_ops->alloc(*heap, size, 0, &memory));
	return memory;
}

void free_in(struct fi_weft_heap *heap, void *memory)
{
	if (heap)
		expect_ok(heap_ops->close(heap));
	else
		free(memory);
}

size_t count_mappings(const char *name)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[PATH_MAX];
	size_t count = 0;

	expect(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, name) != NULL;
	fclose(maps);
	return count;
}
