/* The weft_heap extension, and buffers that are either in a heap or in private memory. */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_ext_weft.h>

/* Set by either call below. */
extern const struct fi_weft_heap_ops *heap_ops;

void open_heap_ops(struct fid_domain *domain);
struct fi_weft_heap *open_heap(struct fid_domain *domain, size_t size);

/* Zeroed memory: in a heap of its own in that domain, or for NULL, private and with no heap. */
void *allocate_in(struct fid_domain *domain, size_t size, struct fi_weft_heap **heap);
void free_in(struct fi_weft_heap *heap, void *memory);

/* Those of this process whose name has this in it. */
size_t count_mappings(const char *name);
