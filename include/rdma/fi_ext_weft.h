/* Weft's extensions to libfabric. Each is a table of calls that fi_open_ops returns. */
#ifndef FI_EXT_WEFT_H
#define FI_EXT_WEFT_H

#include <rdma/fabric.h>
#include <rdma/fi_trigger.h>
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

/*
 * The scheduler: kernels, host functions and fabric operations in one graph. See fi_weft_sched(3).
 *
 *     fi_open_ops(&domain->fid, FI_WEFT_SCHED_OPS, 0, (void **)&ops, NULL);
 */
#define FI_WEFT_SCHED_OPS "weft_sched"

#define FI_WEFT_CLASS_SCHED ((size_t)0xd7000001)
#define FI_WEFT_CLASS_KERNEL ((size_t)0xd7000002)
#define FI_WEFT_CLASS_BUFFER ((size_t)0xd7000003)

/* Each is closed with fi_close. */
struct fid_weft_sched {
	struct fid fid;
};

struct fid_weft_kernel {
	struct fid fid;
};

struct fid_weft_buffer {
	struct fid fid;
};

/* Where tasks complete: one of the two, or both. */
struct fi_weft_sched_attr {
	struct fid_cq *cq;
	struct fid_cntr *cntr;
	uint64_t flags; /* FI_SELECTIVE_COMPLETION, or 0. */
};

/* Device types. */
#define FI_WEFT_HOST (1U << 0)
#define FI_WEFT_OPENCL (1U << 1)

struct fi_weft_device {
	char name[128];
	char id[128]; /* The same in every process of the node. */
	unsigned type;
	unsigned elements; /* Worker threads, or compute units. */
	uint64_t memory;   /* The bytes that tasks may use; 0 for the host. */
};

struct fi_weft_device_stats {
	uint64_t tasks, busy_ns;
	uint64_t bytes_in, bytes_out; /* From and to host memory. */
	uint64_t hits, misses;	      /* Inputs that were on the device already, and the others. */
	uint64_t evictions;
	uint64_t memory_held, node_memory_held; /* By this scheduler, and by all of its ledger. */
};

struct fi_weft_kernel_attr {
	const char *source; /* OpenCL C. */
	const char *name;
	const char *options; /* For the compiler, or NULL. */
	char *log;	     /* Receives the build log, or NULL. */
	size_t log_size;
};

struct fi_weft_buffer_attr {
	void *base; /* Host memory. If it is NULL, zeroed memory is allocated and stored here. */
	size_t size;
	const char *name; /* Processes that give the same name share the memory. Or NULL. */
};

enum fi_weft_arg_kind {
	FI_WEFT_VALUE, /* `size` bytes at `value`, copied by submit. */
	FI_WEFT_IN,    /* `size` bytes at `offset` of `buffer`; all the rest for size 0. */
	FI_WEFT_OUT,   /* The same, and the task writes every one. */
	FI_WEFT_INOUT,
	FI_WEFT_SCRATCH, /* `size` bytes of the device's memory, for this task alone. */
	FI_WEFT_LOCAL,	 /* `size` bytes of OpenCL's local memory. */
};

struct fi_weft_arg {
	enum fi_weft_arg_kind kind;
	struct fid_weft_buffer *buffer;
	size_t offset, size;
	const void *value;
};

enum fi_weft_task_type {
	FI_WEFT_COMPUTE, /* `kernel` or `function`; with both, whichever device is chosen. */
	FI_WEFT_COPY,	 /* From the first argument to the second. */
	FI_WEFT_SYNC,	 /* Makes host memory current, as for a function that does nothing. */
	FI_WEFT_FABRIC,	 /* The operation of `work`. */
};

#define FI_WEFT_ARG_LIMIT 32
#define FI_WEFT_TOP_PRIORITY 7
/* For cancel. */
#define FI_WEFT_EVERY_TASK UINT64_MAX

/* Zero what is not needed. Nothing that it points to is read after submit but buffers' data. */
struct fi_weft_task {
	enum fi_weft_task_type type;
	struct fid_weft_kernel *kernel;
	size_t global[3], local[3];
	/* args[i] points to the memory of argument i. It returns 0 or -FI_E*. */
	int (*function)(void *const *args, void *context);
	const struct fi_deferred_work *work; /* Only op_type and op are used. */
	const struct fi_weft_arg *args;
	size_t arg_count;

	/* It also waits for earlier tasks whose ranges conflict with its own. */
	const uint64_t *after; /* Ids; 0 stands for no task. */
	size_t after_count;
	const struct fi_trigger_threshold *thresholds;
	size_t threshold_count;

	unsigned device_types; /* 0 for any that can run it. */
	unsigned elements;     /* 0 for 1. */
	unsigned priority;     /* Higher goes first. */

	void *context;
	struct fid_cntr *cntr; /* Counts it in place of the scheduler's. */
	uint64_t flags;	       /* FI_COMPLETION, or 0. */
	const char *name;      /* For the trace. */
};

enum fi_weft_task_state {
	FI_WEFT_TASK_NONE,	  /* Id 0: not submitted. */
	FI_WEFT_TASK_WAIT,	  /* A parent has not started, or a threshold is not reached. */
	FI_WEFT_TASK_SCHED_READY, /* All have started: it may be placed, and its inputs fetched. */
	FI_WEFT_TASK_EXEC_READY,  /* All are done: it may run, or is running. */
	FI_WEFT_TASK_DONE,	  /* Finished, failed or cancelled. */
};

/* Each call returns 0 or -FI_E*. */
struct fi_weft_sched_ops {
	size_t size;
	int (*open)(struct fid_domain *domain, const struct fi_weft_sched_attr *attr,
		    struct fid_weft_sched **sched, void *context);
	/* Device 0 is the host. -FI_ENODEV past the last. */
	int (*device)(struct fid_weft_sched *sched, size_t index, struct fi_weft_device *device);
	int (*kernel)(struct fid_weft_sched *sched, const struct fi_weft_kernel_attr *attr,
		      struct fid_weft_kernel **kernel);
	int (*buffer)(struct fid_weft_sched *sched, struct fi_weft_buffer_attr *attr,
		      struct fid_weft_buffer **buffer);
	/* `id` may be NULL. */
	int (*submit)(struct fid_weft_sched *sched, const struct fi_weft_task *task, uint64_t *id);
	int (*cancel)(struct fid_weft_sched *sched, uint64_t id);
	int (*state)(struct fid_weft_sched *sched, uint64_t id, enum fi_weft_task_state *state);
	int (*stats)(struct fid_weft_sched *sched, size_t index,
		     struct fi_weft_device_stats *stats);
};

#ifdef __cplusplus
}
#endif

#endif
