/* The scheduler's own objects. Its one lock guards all that is not marked otherwise. */
#pragma once

#include "base/clock.h"
#include "base/log.h"
#include "base/pool.h"
#include "sched/opencl/library.h"
#include "sched/scheduler.h"
#include "sched/vector.h"

#include <bsd/sys/tree.h>
#include <pthread.h>
#include <rdma/fi_errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <utlist.h>

#define WEFT_DEVICE_LIMIT 32
#define WEFT_PRIORITIES (FI_WEFT_TOP_PRIORITY + 1)
/* A ready task is for the host, for OpenCL devices, or for either. */
#define WEFT_LANES_PER_PRIORITY 3

/* Bit n stands for device n. */
typedef uint32_t weft_devices;
#define WEFT_HOST_ONLY ((weft_devices)1)

struct weft_buffer_object;
struct weft_demand;
struct weft_replica;
struct weft_sharing;
struct weft_slab;

/* An argument. Those with a buffer are uses of it. */
struct weft_arg {
	struct weft_buffer_object *buffer;
	size_t offset, size; /* In the buffer; or else in the task's bytes. */
	struct weft_replica *replica;
	uint8_t kind;

	struct weft_demand *demand; /* While it is listed there, with its task's rank. */
	struct weft_arg *prev, *next;
	uint64_t rank;
};

static inline bool weft_arg_reads(const struct weft_arg *arg)
{
	return arg->kind == FI_WEFT_IN || arg->kind == FI_WEFT_INOUT;
}

static inline bool weft_arg_writes(const struct weft_arg *arg)
{
	return arg->buffer && arg->kind != FI_WEFT_IN;
}

/* A range of a buffer moves between replicas of one device. NULL stands for host memory. */
struct weft_step {
	struct weft_replica *from, *to;
	size_t offset, size;
	cl_event event;
};

struct weft_edge {
	struct weft_task *child;
	bool fatal;   /* A failure crosses it. Otherwise it only orders. */
	bool strict;  /* The child may not be queued behind the parent on its device. */
	bool started; /* The child has counted these two. */
	bool ahead;
};

/* What only a kernel's task needs. It opens the task's bytes. */
struct weft_launch {
	size_t global[3], local[3];
	unsigned dimensions;
	double items;
};

/* The scheduler's own task, which has only steps. */
#define WEFT_TRANSFER (FI_WEFT_FABRIC + 1)

struct weft_task {
	alignas(WEFT_CACHE_LINE) struct weft_task *prev;
	struct weft_task *next; /* In a lane or a device's jobs; or, singly, the mail. */
	struct weft_task *next_changed;
	int (*function)(void *const *args, void *context);
	void *context;
	struct weft_device *device;	/* Once it is placed. */
	uint32_t unstarted, unfinished; /* Parents. A threshold counts as unstarted alone. */
	uint8_t type, priority, lane;
	uint8_t behind; /* The device that has `ahead` of the unfinished parents queued. */
	bool changed : 1, queued : 1, jumped : 1, prepared : 1, started : 1, ended : 1;
	bool refused : 1, spread : 1, concluded : 1, retired : 1, mailed : 1, wants_entry : 1,
		cleans : 1;
	/* For the device's thread: it had failed before its launch; the device failed under it. */
	bool skipped, faulted;

	uint32_t ahead, elements;
	weft_devices candidates;
	uint16_t passed, attempts;
	int error, opencl_error;
	const char *cause;
	struct fid_cntr *counter;
	struct weft_ties *ties;
	struct weft_kernel *kernel;
	uint64_t expected_time;

	uint64_t rank;			    /* Its expected place in the order of starting. */
	uint64_t number;		    /* Its place among those queued. */
	uint64_t blocked_in;		    /* The turn in which the policy said to block. */
	struct weft_device *awaited_device; /* What the policy then had in mind, or NULL. */
	uint64_t begun;
	cl_event event;
	char *name; /* Only for the trace. */
	uint32_t leading_steps;

	/* The rest outlives a task, to serve the next in its slot. */
	struct weft_pooled pooled;
	uint64_t id;
	WEFT_VECTOR(struct weft_edge) children;
	WEFT_VECTOR(struct weft_arg) args;
	WEFT_VECTOR(struct weft_step) steps;
	WEFT_VECTOR(uint8_t) bytes;
	WEFT_VECTOR(uint64_t) failures; /* The slot's failed ids, rising. */
};

static inline const struct weft_launch *weft_launch_of(const struct weft_task *task)
{
	return (const struct weft_launch *)task->bytes.at;
}

/* Threads that wait for a device's jobs. */
struct weft_crew {
	struct weft_task *jobs;
	unsigned job_count;
	unsigned looking; /* Awake or woken, and about to look at the jobs. */
	unsigned sleeping, wakeups;
	bool spinning;
	pthread_cond_t wake;
	WEFT_VECTOR(pthread_t) threads;
	alignas(WEFT_CACHE_LINE) atomic_bool call; /* Ends the spinning. */
};

struct weft_device {
	unsigned running; /* Jobs given and not ended. */
	unsigned free_elements;
	uint8_t index;
	uint8_t model; /* The first device like it, whose measurements it shares. */
	/* Expected nanoseconds: of its jobs, of other tasks placed here, of those that block for
	 * it. */
	uint64_t queued_time, promised_time, awaited_time;
	uint64_t typical_time; /* Of a host function. */
	struct fi_weft_device_stats stats;
	struct weft_crew crew;
	struct weft_sched *sched;
	struct fi_weft_device info;

	double time_per_byte;
	struct weft_slab *slabs;
	struct weft_replica *idle_replicas; /* Unreferenced; the least recently used is first. */
	uint64_t pinned, alignment, largest_slab;
	unsigned pressure;    /* Counts down the jobs since it evicted data that is still wanted. */
	unsigned cleaning;    /* Write-backs that eviction waits for. */
	uint64_t shed_target; /* Memory above it is to go back to the ledger. */
	bool starved;	      /* It has asked the other processes for room. */
	bool yielding;	      /* Another process has asked first. */
	unsigned account;     /* Its number in the ledger. */
	uint64_t nudges_seen;

	/* Constant. */
	cl_device_id id;
	cl_context context;
	cl_command_queue queue;
};

struct weft_kernel_build {
	cl_program program;
	cl_kernel kernel; /* Only the device's thread sets its arguments. */
	size_t group_limit;
	/* For a model; on the host, of the functions that stand in for the kernel. */
	double time, items;
	unsigned runs;
};

struct weft_kernel {
	struct fid_weft_kernel fid;
	struct weft_sched *sched;
	size_t users;
	weft_devices built;
	char *name;
	cl_uint parameter_count;
	cl_kernel_arg_address_qualifier spaces[FI_WEFT_ARG_LIMIT]; /* 0 if unknown. */
	struct weft_kernel_build builds[WEFT_DEVICE_LIMIT];
};

struct weft_lane {
	struct weft_task *tasks;
	unsigned jumps; /* To its front, since a task that queued in turn has left. */
};

RB_HEAD(weft_buffers, weft_buffer_object);

struct weft_sched {
	alignas(WEFT_CACHE_LINE) pthread_mutex_t lock;
	struct weft_task *changed, **changed_end;
	uint64_t turn; /* Changes whenever a blocked task may have come free. */

	struct weft_task *mail, **mail_end;
	size_t task_count; /* Those of the user that hold a slot. */
	uint64_t last_number, last_rank;
	uint32_t busy_lanes;
	weft_devices open; /* In a pass: those that no task ahead has closed. */
	struct weft_pool tasks;
	struct weft_lane lanes[WEFT_PRIORITIES * WEFT_LANES_PER_PRIORITY];
	alignas(WEFT_CACHE_LINE) atomic_bool has_mail;
	alignas(WEFT_CACHE_LINE) _Atomic uint64_t streaming_until;

	alignas(WEFT_CACHE_LINE) struct weft_device *devices[WEFT_DEVICE_LIMIT];
	unsigned device_count;
	weft_devices broken;
	bool stopping;
	const struct weft_class *class;
	const struct weft_placement *placement;
	const struct weft_eviction *eviction;
	struct weft_sched_owner *owner;
	FILE *trace;
	atomic_bool host_started, opencl_started;

	alignas(WEFT_CACHE_LINE) unsigned last_placed;
	struct weft_buffers buffers;
	struct weft_replica *replicas;
	struct weft_demand *demands;
	uint64_t last_buffer_id;
	size_t object_count;
	pthread_cond_t transferred;

	pthread_mutex_t setup; /* Guards starting things. Take it first. */
	bool discovered;
	struct weft_sharing *sharing;
	struct weft_sched_settings settings;
};

void weft_sched_lock_miss(struct weft_sched *sched);

static inline void weft_sched_lock(struct weft_sched *sched)
{
	if (pthread_mutex_trylock(&sched->lock))
		weft_sched_lock_miss(sched);
}

static inline void weft_sched_unlock(struct weft_sched *sched)
{
	pthread_mutex_unlock(&sched->lock);
}

/* For the scheduler's threads, with no lock held. */
static inline void weft_sched_announce(struct weft_sched *sched)
{
	if (sched->has_mail)
		sched->owner->notify(sched->owner);
}

static inline weft_devices weft_device_bit(const struct weft_device *device)
{
	return (weft_devices)1 << device->index;
}

static inline bool weft_is_host(const struct weft_device *device)
{
	return !device->index;
}

/* It starts nothing until another process has acted. */
static inline bool weft_is_withheld(const struct weft_device *device)
{
	return device->starved || device->yielding;
}

#define WEFT_EACH_DEVICE(device, sched, set) \
	for (struct weft_device * (device) = weft_device_from(sched, set, 0); (device); \
	     (device) = weft_device_from(sched, set, (device)->index + 1))

/* The first of the set whose index is at least `index`, or NULL. */
static inline struct weft_device *weft_device_from(const struct weft_sched *sched, weft_devices set,
						   unsigned index)
{
	weft_devices rest = (uint64_t)set >> index << index;

	return rest && (unsigned)__builtin_ctz(rest) < sched->device_count
		       ? sched->devices[__builtin_ctz(rest)]
		       : NULL;
}

/* Appends a device, which the scheduler then owns. NULL without memory. */
struct weft_device *weft_device_add(struct weft_sched *sched, const struct fi_weft_device *info);
/* Each starts what the first task of its kind needs. Call them without the lock. */
int weft_sched_start_host(struct weft_sched *sched);
int weft_sched_start_opencl(struct weft_sched *sched);
/* -FI_ENODEV if there is no OpenCL device. */
int weft_sched_discover(struct weft_sched *sched);
