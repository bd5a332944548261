/* The table of regions, and the windows that show them to local peers. */
#include "proto/region.h"

#include "base/log.h"
#include "link/shm/windows.h"
#include "proto/station.h"

#include <inttypes.h>

#define CLOSE_TIMEOUT WEFT_SECOND

struct weft_region *weft_region_find(struct weft_engine *engine, uint64_t key)
{
	struct weft_region *region = engine->recent_region;

	if (!region || region->key != key) {
		HASH_FIND(hh, engine->regions, &key, sizeof(key), region);
		engine->recent_region = region;
	}
	return region;
}

bool weft_region_admits(const struct weft_region *region, const struct weft_station *station)
{
	const struct weft_auth_key *needed = region->auth_key, *key = &station->settings.auth_key;

	return !needed ||
	       (needed->size == key->size && !memcmp(needed->bytes, key->bytes, key->size));
}

static struct weft_window window_of(const struct weft_station *station,
				    const struct weft_region *region)
{
	uint32_t terms = region->rights | (region->counter ? WEFT_NOTICE_WRITES : 0);

	for (size_t i = 0; i < station->receiver_count; i++) {
		struct weft_counter *const *counters = station->receivers[i].outlet.counters;

		terms |= (counters[WEFT_READ_EVENT] ? WEFT_NOTICE_READS : 0) |
			 (counters[WEFT_WRITE_EVENT] ? WEFT_NOTICE_WRITES : 0);
	}

	bool shown = region->memory.count == 1 && weft_region_admits(region, station);
	return (struct weft_window){.serial = shown ? region->serial : 0,
				    .key = region->key,
				    .start = region->start,
				    .size = region->size,
				    .address = (uintptr_t)region->memory.parts[0].iov_base,
				    .terms = terms};
}

static void for_each_port(struct weft_engine *engine, const struct weft_region *region,
			  void (*apply)(struct weft_port *port, const struct weft_window *window))
{
	struct weft_station *station;

	DL_FOREACH(engine->stations, station) {
		struct weft_window window = window_of(station, region);

		apply(&station->port, &window);
	}
}

void weft_regions_show(struct weft_station *station)
{
	for (struct weft_region *region = station->engine->regions; region;
	     region = region->hh.next) {
		struct weft_window window = window_of(station, region);

		if (!region->closing)
			weft_port_show_window(&station->port, &window);
	}
}

void weft_regions_update(struct weft_engine *engine, const struct weft_region *region)
{
	if (region) {
		for_each_port(engine, region, weft_port_change_window);
		return;
	}
	for (region = engine->regions; region; region = region->hh.next)
		for_each_port(engine, region, weft_port_change_window);
}

int weft_region_add(struct weft_engine *engine, struct weft_region *region)
{
	if (weft_region_find(engine, region->key))
		return weft_refuse(FI_ENOKEY, MR, "another region has the key %" PRIu64,
				   region->key);
	HASH_ADD(hh, engine->regions, key, sizeof(region->key), region);
	if (!region->hh.tbl)
		return weft_refuse(FI_ENOMEM, MR, "no memory for another key");
	region->serial = ++engine->last_serial;
	for_each_port(engine, region, weft_port_show_window);
	return 0;
}

static bool is_in_use(struct weft_engine *engine, const struct weft_region *region)
{
	struct weft_station *station;

	DL_FOREACH(engine->stations, station) {
		if (weft_port_has_visitor(&station->port, region->serial))
			return true;
	}
	return region->users;
}

int weft_region_remove(struct weft_engine *engine, struct weft_region *region)
{
	region->closing = true;
	for_each_port(engine, region, weft_port_hide_window);
	for (uint64_t deadline = 0; is_in_use(engine, region);) {
		if (!deadline) {
			deadline = weft_now() + CLOSE_TIMEOUT;
		} else if (weft_now() > deadline) {
			region->closing = false;
			for_each_port(engine, region, weft_port_show_window);
			return weft_refuse(FI_EBUSY, MR,
					   "a peer has stalled inside the region with key %" PRIu64,
					   region->key);
		}
		if (!weft_engine_progress(engine))
			weft_engine_pause(engine);
	}
	HASH_DEL(engine->regions, region);
	engine->recent_region = NULL;
	return 0;
}
