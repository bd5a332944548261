/* A trace in Chrome's trace-event format. Times are those of weft_now. */
#pragma once

#include "sched/state.h"

/* Both do nothing unless the settings ask for a trace. */
int weft_trace_open(struct weft_sched *sched);
void weft_trace_close(struct weft_sched *sched);

/* These run under the lock, and the first two in the thread whose row they are drawn in. */
void weft_trace_run(const struct weft_device *device, const struct weft_task *task, uint64_t begun,
		    uint64_t time);
void weft_trace_step(const struct weft_device *device, const struct weft_step *step, uint64_t begun,
		     uint64_t time);
void weft_trace_external(const struct weft_sched *sched, const struct weft_task *task);
