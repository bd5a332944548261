/* The life of a task. A change only lists the task; weft_sched_advance then follows it up. */
#pragma once

#include "sched/state.h"

/* An id is a generation and a slot. Half the slots are kept for the scheduler's own tasks. */
#define WEFT_SLOT_BITS 23
#define WEFT_TASK_LIMIT ((size_t)1 << (WEFT_SLOT_BITS - 1))

void weft_graph_init(struct weft_sched *sched);
void weft_graph_fini(struct weft_sched *sched);

/* NULL without memory. */
struct weft_task *weft_task_open(struct weft_sched *sched, uint8_t type);
/* The task, while others may still have to wait for it. */
struct weft_task *weft_task_find(const struct weft_sched *sched, uint64_t id);
bool weft_task_existed(const struct weft_sched *sched, uint64_t id);
bool weft_task_has_failed(const struct weft_sched *sched, uint64_t id);

/* Makes `edge.child` wait for that task, which may be 0 or long gone. False without memory. */
bool weft_task_follow(struct weft_sched *sched, uint64_t parent, struct weft_edge edge);

void weft_task_touch(struct weft_sched *sched, struct weft_task *task);
void weft_task_start(struct weft_sched *sched, struct weft_task *task);
void weft_task_end(struct weft_sched *sched, struct weft_task *task);
/* One that has started still has to end. The first cause is kept. */
void weft_task_fail(struct weft_sched *sched, struct weft_task *task, int error, const char *cause);
void weft_task_mail(struct weft_sched *sched, struct weft_task *task);

static inline void weft_task_lacks_memory(struct weft_sched *sched, struct weft_task *task)
{
	weft_task_fail(sched, task, FI_ENOMEM, "no host memory to track its data");
}

/* Whether each parent is done, or else ahead of it in the device's queue. */
static inline bool weft_task_may_run(const struct weft_task *task, const struct weft_device *device)
{
	return !task->unfinished ||
	       (task->ahead == task->unfinished && task->behind == device->index);
}

/* Runs the graph until nothing more can start. */
void weft_sched_advance(struct weft_sched *sched);
