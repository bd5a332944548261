/* The engine's stations, and who polls them. */
#include "proto/engine.h"

#include "proto/driver.h"
#include "proto/heap.h"
#include "proto/region.h"
#include "proto/station.h"

#include <unistd.h>

#define PAUSE_MICROSECONDS 50

int weft_engine_init(struct weft_engine *engine, struct weft_lock *lock, bool auto_progress)
{
	*engine = (struct weft_engine){
		.lock = lock, .ops = WEFT_POOL_INIT(struct weft_op, pooled, WEFT_QUEUE_LIMIT)};
	return auto_progress ? weft_driver_open(engine, &engine->driver) : 0;
}

void weft_engine_fini(struct weft_engine *engine)
{
	if (engine->driver)
		weft_driver_close(engine->driver);
	weft_pool_fini(&engine->ops);
	weft_spares_clear(&engine->spares);
}

/* The number of uses that result, or -FI_ENOMEM. */
static int add_use(struct weft_feed **feeds, struct weft_wait *wait)
{
	struct weft_feed *feed;

	DL_SEARCH_SCALAR(*feeds, feed, wait, wait);
	if (!feed) {
		feed = calloc(1, sizeof(*feed));
		if (!feed)
			return -FI_ENOMEM;
		feed->wait = wait;
		DL_APPEND(*feeds, feed);
	}
	return ++feed->uses;
}

/* True if that was the last. */
static bool drop_use(struct weft_feed **feeds, struct weft_wait *wait)
{
	struct weft_feed *feed;

	DL_SEARCH_SCALAR(*feeds, feed, wait, wait);
	if (!feed || --feed->uses)
		return false;
	DL_DELETE(*feeds, feed);
	free(feed);
	return true;
}

int weft_station_feed(struct weft_station *station, struct weft_wait *wait)
{
	int uses = station->retired ? 0 : add_use(&station->feeds, wait);

	if (uses != 1)
		return uses < 0 ? uses : 0;

	int ret = weft_wait_add_source(wait, &station->source);
	if (ret)
		drop_use(&station->feeds, wait);
	return ret;
}

void weft_station_unfeed(struct weft_station *station, struct weft_wait *wait)
{
	if (drop_use(&station->feeds, wait))
		weft_wait_remove_source(wait, &station->source);
}

static void unfeed_before(struct weft_engine *engine, struct weft_wait *wait,
			  const struct weft_station *end)
{
	for (struct weft_station *station = engine->stations; station != end;
	     station = station->next)
		weft_station_unfeed(station, wait);
	drop_use(&engine->feeds, wait);
}

int weft_engine_feed(struct weft_engine *engine, struct weft_wait *wait)
{
	int ret = add_use(&engine->feeds, wait);
	struct weft_station *station;

	if (ret < 0)
		return ret;
	DL_FOREACH(engine->stations, station) {
		ret = weft_station_feed(station, wait);
		if (ret) {
			unfeed_before(engine, wait, station);
			return ret;
		}
	}
	return 0;
}

void weft_engine_unfeed(struct weft_engine *engine, struct weft_wait *wait)
{
	unfeed_before(engine, wait, NULL);
}

int weft_engine_add_station(struct weft_engine *engine, struct weft_station *station)
{
	int ret = engine->driver ? weft_driver_add(engine->driver, station) : 0;
	struct weft_feed *feed;

	DL_FOREACH(engine->feeds, feed) {
		for (unsigned use = 0; use < feed->uses && !ret; use++)
			ret = weft_station_feed(station, feed->wait);
	}
	if (ret) {
		weft_engine_retire_station(station);
		return ret;
	}
	DL_APPEND(engine->stations, station);
	weft_heaps_show(station);
	weft_regions_show(station);
	return 0;
}

void weft_engine_retire_station(struct weft_station *station)
{
	struct weft_feed *feed, *next;

	station->retired = true;
	DL_FOREACH_SAFE(station->feeds, feed, next) {
		weft_wait_remove_source(feed->wait, &station->source);
		free(feed);
	}
	station->feeds = NULL;
	if (station->engine->driver)
		weft_driver_remove(station->engine->driver, station);
}

bool weft_engine_progress(struct weft_engine *engine)
{
	struct weft_station *station;
	bool worked = false;

	DL_FOREACH(engine->stations, station)
		worked |= !station->retired && weft_station_progress(station);
	return worked;
}

void weft_engine_pause(struct weft_engine *engine)
{
	weft_unlock(engine->lock);
	usleep(PAUSE_MICROSECONDS);
	weft_lock(engine->lock);
}
