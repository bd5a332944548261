/* From ready tasks to devices: the lanes that they queue in, and the devices' load. */
#pragma once

#include "sched/state.h"

/* For a task whose parents have all started. It may be offered again. */
void weft_dispatch_offer(struct weft_sched *sched, struct weft_task *task);
/* True if one task has left its lane. */
bool weft_dispatch_pass(struct weft_sched *sched);
/* Starts a placed task as a job of its device. */
void weft_dispatch_give(struct weft_sched *sched, struct weft_task *task);
/* Takes back what a task has of a lane or a device. */
void weft_dispatch_withdraw(struct weft_sched *sched, struct weft_task *task);

/* For policies, during a pass. */
bool weft_has_room(const struct weft_device *device, const struct weft_task *task);
uint64_t weft_backlog(const struct weft_device *device);
uint64_t weft_expected_time(const struct weft_device *device, const struct weft_task *task);

/* A task has run there in this many nanoseconds. */
void weft_note_run(struct weft_device *device, const struct weft_task *task, uint64_t time);
void weft_note_step(struct weft_device *device, const struct weft_step *step, uint64_t time);
