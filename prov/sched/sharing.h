/* The scheduler's side of the ledger, and the thread that answers other processes. */
#pragma once

#include "sched/state.h"

/* Without the lock. Closing is harmless if it was never opened. */
int weft_sharing_open(struct weft_sched *sched);
void weft_sharing_close(struct weft_sched *sched);

/* As weft_ledger_take, and within this process's own cap. */
uint64_t weft_sharing_take(struct weft_device *device, uint64_t unit, uint64_t most,
			   uint64_t spare);
void weft_sharing_give(struct weft_device *device, uint64_t bytes);
/* For a device that holds nothing. It takes no job until the others may have made room. */
void weft_sharing_ask(struct weft_device *device, uint64_t bytes);
uint64_t weft_sharing_total(const struct weft_device *device);
