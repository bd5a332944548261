/* Device memory: slabs that the ledger pays for, and the replicas that a heap places in them. */
#pragma once

#include "sched/state.h"

#include <uthash.h>

struct weft_replica_key {
	uint64_t buffer, device, offset, size;
};

/* Room on a device for a range of a buffer. The spans say which of its bytes are valid. */
struct weft_replica {
	struct weft_buffer_object *buffer;
	size_t offset, size;
	struct weft_device *device;
	cl_mem memory;
	size_t references;
	struct weft_slab *slab;
	uint64_t address;
	struct weft_replica *prev, *next; /* Among the device's idle ones. */
	struct weft_replica *prev_of_buffer, *next_of_buffer;
	struct weft_replica_key key;
	UT_hash_handle hh;
};

struct weft_replica *weft_replica_find(const struct weft_device *device,
				       const struct weft_arg *arg);
void weft_replica_get(struct weft_replica *replica);
/* `spent`: it is to be evicted first. */
void weft_replica_put(struct weft_replica *replica, bool spent);
/* Frees an unreferenced one, whatever it holds. */
void weft_replica_drop(struct weft_replica *replica);

/* The memory that the task's replicas take there; UINT64_MAX if one is too large for a slab. */
uint64_t weft_footprint(const struct weft_device *device, const struct weft_task *task);
/* Whether it would fit beside what the device's jobs hold. */
bool weft_memory_may_fit(const struct weft_device *device, const struct weft_task *task);

/*
 * Gives each of the task's uses a referenced replica, evicting for them, or gives none. After
 * -FI_EAGAIN a later turn may succeed.
 */
int weft_memory_acquire(struct weft_device *device, struct weft_task *task);
/* A referenced replica if that evicts nothing, or NULL. */
struct weft_replica *weft_memory_borrow(struct weft_device *device, const struct weft_arg *arg);

/* Returns the empty slabs. */
void weft_memory_trim(struct weft_device *device);
/* Evicts towards the device's shed_target, as far as it can now. */
void weft_memory_shed(struct weft_device *device);
