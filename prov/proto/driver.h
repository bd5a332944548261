/* The thread that makes progress for a domain with FI_PROGRESS_AUTO. It never spins. */
#pragma once

#include "proto/engine.h"

/* These two are called without the engine's lock. */
int weft_driver_open(struct weft_engine *engine, struct weft_driver **driver);
void weft_driver_close(struct weft_driver *driver);
/* At unload, for the domains left open. */
void weft_driver_stop_all(void);

int weft_driver_add(struct weft_driver *driver, struct weft_station *station);
void weft_driver_remove(struct weft_driver *driver, struct weft_station *station);
void weft_driver_wake(struct weft_driver *driver);
