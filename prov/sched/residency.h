/*
 * Where each byte is valid. The record changes when work is queued, not when it is done: a device
 * runs its jobs in order, and whoever needs host memory waits for the span's filler.
 */
#pragma once

#include "sched/state.h"

/* Starts the write-backs that the placed task needs, and makes it wait. False if it has failed. */
bool weft_residency_gather(struct weft_sched *sched, struct weft_task *task);
/* Uploads what it can of the inputs of a placed task. It holds nothing for the task. */
void weft_residency_prefetch(struct weft_sched *sched, const struct weft_task *task);
/* For a task that has just gathered and has its replicas: plans its steps, records its writes. */
void weft_residency_commit(struct weft_sched *sched, struct weft_task *task);
/* Lets go of all that the task names. */
void weft_residency_release(struct weft_task *task);

/* Bytes of a task's inputs. */
struct weft_locality {
	uint64_t resident;
	uint64_t moves; /* Those that would move; twice if by way of the host. */
	uint64_t total;
};

struct weft_locality weft_locality_of(const struct weft_device *device,
				      const struct weft_task *task);

bool weft_replica_is_empty(const struct weft_replica *replica);
bool weft_replica_is_sole_copy(const struct weft_replica *replica);
/* These two start write-backs, and are false without memory. */
bool weft_residency_clean(struct weft_replica *replica);
bool weft_residency_write_back(struct weft_buffer_object *buffer);
/* The replica holds nothing any more. */
void weft_residency_forget(const struct weft_replica *replica);
