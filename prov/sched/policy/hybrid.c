/* Of the devices with room, the one whose share of the data most exceeds its share of the load. */
#include "sched/dispatch.h"
#include "sched/policy.h"
#include "sched/residency.h"

#define LOAD_WEIGHT 0.25

static struct weft_choice choose(const struct weft_sched *sched, struct weft_task *task,
				 weft_devices candidates)
{
	struct weft_device *best = NULL;
	double best_score = 0, all_load = 1;

	WEFT_EACH_DEVICE(device, sched, candidates)
		all_load += weft_backlog(device);
	WEFT_EACH_DEVICE(device, sched, candidates) {
		struct weft_locality locality = weft_locality_of(device, task);
		double score = (double)locality.resident / weft_max(locality.total, 1) -
			       LOAD_WEIGHT * weft_backlog(device) / all_load;

		if ((!best || score > best_score) && weft_has_room(device, task)) {
			best = device;
			best_score = score;
		}
	}
	return weft_place_or_block(best);
}

const struct weft_placement weft_hybrid = {.choose = choose};
