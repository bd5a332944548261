/* Finding the OpenCL devices. Each has a context and one in-order queue. */
#pragma once

#include "sched/state.h"

/* Adds those that work. Call it without the lock. */
void weft_opencl_discover(struct weft_sched *sched);
void weft_opencl_close(struct weft_device *device);
