/* What the endpoints of one domain share. Everything in this layer runs under its lock. */
#pragma once

#include "base/pool.h"
#include "base/spares.h"
#include "queue/idle.h"
#include "queue/trigger.h"
#include "queue/wait.h"

struct weft_deferred;
struct weft_driver;
struct weft_region;
struct weft_shared_heap;
struct weft_station;

/* A queue that polls a station, or all of them, on behalf of `uses` bindings. */
struct weft_feed {
	struct weft_feed *prev, *next;
	struct weft_wait *wait;
	unsigned uses;
};

struct weft_engine {
	struct weft_lock *lock;
	struct weft_idle idle;
	bool unfenced; /* The last direct access was a write. */
	struct weft_pool ops;
	struct weft_spares spares; /* For unexpected messages. */
	struct weft_agenda agenda;
	struct weft_deferred *deferred;
	struct weft_station *stations;
	struct weft_feed *feeds;
	struct weft_region *regions, *recent_region;
	struct weft_shared_heap *heaps;
	uint64_t last_serial;	    /* Of regions and heaps. */
	struct weft_driver *driver; /* Under FI_PROGRESS_AUTO. */
};

int weft_engine_init(struct weft_engine *engine, struct weft_lock *lock, bool auto_progress);
/* Without the lock. */
void weft_engine_fini(struct weft_engine *engine);

/* Makes `wait` poll a station; or each station of the engine, now and to come. */
int weft_station_feed(struct weft_station *station, struct weft_wait *wait);
void weft_station_unfeed(struct weft_station *station, struct weft_wait *wait);
int weft_engine_feed(struct weft_engine *engine, struct weft_wait *wait);
void weft_engine_unfeed(struct weft_engine *engine, struct weft_wait *wait);

int weft_engine_add_station(struct weft_engine *engine, struct weft_station *station);
/* Ends all polling of a station. It stays listed, since peers may still be in our memory. */
void weft_engine_retire_station(struct weft_station *station);

bool weft_engine_progress(struct weft_engine *engine);
/* Lets other threads have the lock for a moment. */
void weft_engine_pause(struct weft_engine *engine);
