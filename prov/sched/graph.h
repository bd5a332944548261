/* The life of a task. A change only lists the task; weft_sched_advance then follows it up. */
#pragma once

#include "sched/slots.h"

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
