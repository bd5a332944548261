/* Where tasks are kept, and finding them by id. */
#pragma once

#include "sched/state.h"

/* An id is a generation and a slot. Half the slots are kept for the scheduler's own tasks. */
#define WEFT_SLOT_BITS 23
#define WEFT_SLOT_COUNT ((uint64_t)1 << WEFT_SLOT_BITS)
#define WEFT_TASK_LIMIT ((size_t)1 << (WEFT_SLOT_BITS - 1))

void weft_graph_init(struct weft_sched *sched);
void weft_graph_fini(struct weft_sched *sched);

/* NULL without memory. */
struct weft_task *weft_task_open(struct weft_sched *sched, uint8_t type);
void weft_task_close(struct weft_sched *sched, struct weft_task *task);
/* Whichever task has had that id's slot last, or NULL. */
struct weft_task *weft_slot_of(const struct weft_sched *sched, uint64_t id);
/* The task, while others may still have to wait for it. */
struct weft_task *weft_task_find(const struct weft_sched *sched, uint64_t id);
bool weft_task_existed(const struct weft_sched *sched, uint64_t id);
bool weft_task_has_failed(const struct weft_sched *sched, uint64_t id);
