/* Weft's extensions to libfabric. Each is a table of calls that fi_open_ops returns. */
#ifndef FI_EXT_WEFT_H
#define FI_EXT_WEFT_H

#include <rdma/fabric.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Heaps: memory that local peers map, so that transfers to and from it are loads and stores.
 *
 *     fi_open_ops(&domain->fid, FI_WEFT_HEAP_OPS, 0, (void **)&ops, NULL);
 */
#define FI_WEFT_HEAP_OPS "weft_heap"

struct fi_weft_heap;

struct fi_weft_heap_info {
	void *base;
	size_t size, used, largest_free;
};

/* Each call returns 0 or -FI_E*. */
struct fi_weft_heap_ops {
	size_t size;
	int (*open)(struct fid_domain *domain, size_t bytes, uint64_t flags,
		    struct fi_weft_heap **heap);
	int (*close)(struct fi_weft_heap *heap);
	/* `align` is a power of two, or 0 for 16. */
	int (*alloc)(struct fi_weft_heap *heap, size_t bytes, size_t align, void **ptr);
	int (*resize)(struct fi_weft_heap *heap, void *ptr, size_t bytes);
	int (*release)(struct fi_weft_heap *heap, void *ptr);
	int (*allocated_size)(struct fi_weft_heap *heap, const void *ptr, size_t *bytes);
	int (*query)(struct fi_weft_heap *heap, struct fi_weft_heap_info *info);
	/*
	 * Where `bytes` of a local peer's region lie in this process; `addr` and `key` are as for
	 * fi_write. -FI_EAGAIN while connecting; -FI_ENODATA unless they are in a heap on this
	 * node.
	 */
	int (*peer_pointer)(struct fid_ep *ep, fi_addr_t peer, uint64_t addr, uint64_t key,
			    size_t bytes, void **ptr);
};

/*
 * Statistics: the tables of weft_stat(1), for one domain. Any thread may ask at any time.
 *
 *     fi_open_ops(&domain->fid, FI_WEFT_STATS_OPS, 0, (void **)&ops, NULL);
 */
#define FI_WEFT_STATS_OPS "weft_stats"
#define FI_WEFT_STATS_JSON (UINT64_C(1) << 0)

/* Each call returns 0 or -FI_E*. */
struct fi_weft_stats_ops {
	size_t size;
	/*
	 * Adds up a column over the rows that hold the text `word`, or over all for NULL:
	 * sum(domain, "links", "shm", "sent_bytes", &bytes). -FI_ENODATA if no such row has it.
	 */
	int (*sum)(struct fid_domain *domain, const char *table, const char *word,
		   const char *column, uint64_t *value);
	/* Writes every table, with at most `listed` entries from each queue. */
	int (*dump)(struct fid_domain *domain, int fd, size_t listed, uint64_t flags);
};

#ifdef __cplusplus
}
#endif

#endif
