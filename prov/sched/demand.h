/* When the tasks that have not started are expected to read each range on a device. */
#pragma once

#include "sched/state.h"

#define WEFT_NEVER UINT64_MAX

/* Ranks a task that has the rank of its last parent. It is only advice, so it cannot fail. */
void weft_demand_add(struct weft_sched *sched, struct weft_task *task);
/* It may be called again. */
void weft_demand_remove(struct weft_sched *sched, struct weft_task *task);
/* The rank of the next task that could read what it holds, or WEFT_NEVER. */
uint64_t weft_demand_next(const struct weft_replica *replica);
