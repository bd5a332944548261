/* The memory that holds a worker's payloads. */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_ext_weft.h>

struct memory {
	uint8_t *bytes;
	struct fi_weft_heap_ops *heap_ops;
	struct fi_weft_heap *heap;
};

/* From a Weft heap in `heap_domain`, or from malloc if that is NULL. */
void memory_init(struct memory *memory, size_t size, struct fid_domain *heap_domain);
void memory_fini(struct memory *memory);
