/* Handing jobs to a device's threads. All but the last two run under the scheduler's lock. */
#pragma once

#include "sched/state.h"

void weft_crew_give(struct weft_crew *crew, struct weft_task *job);
/* The first job, or NULL. */
struct weft_task *weft_crew_take(struct weft_crew *crew);
/* For a thread counted in `looking`: waits until there is a job. False when it is time to stop. */
bool weft_crew_await(struct weft_device *device);

/* Tops the threads up to `count`. Each is given the device. */
int weft_crew_start(struct weft_device *device, unsigned count, const char *name,
		    void *(*run)(void *));
/* Once the scheduler is stopping. */
void weft_crew_join(struct weft_device *device);

/* What the threads run: host.c and opencl/feeder.c. */
void *weft_host_work(void *device);
void *weft_opencl_feed(void *device);
