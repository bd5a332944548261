/* The device that is expected to finish the task first, even if it has no room yet. */
#include "sched/dispatch.h"
#include "sched/policy.h"
#include "sched/residency.h"

/* Leaving a parent's device takes a thread to see it end, and another to be woken. */
#define HANDOVER_TIME (100 * WEFT_MICROSECOND)

static double finish_time(const struct weft_device *device, const struct weft_task *task)
{
	const struct weft_sched *sched = device->sched;
	/* The host has no link of its own; its data crosses those of the others. */
	double time_per_byte = sched->devices[device->model ?: 1]->time_per_byte;
	uint64_t start = weft_backlog(device);

	if (task->ahead && task->behind != device->index)
		start = weft_max(start, weft_backlog(sched->devices[task->behind])) + HANDOVER_TIME;
	return start + weft_locality_of(device, task).moves * time_per_byte +
	       weft_expected_time(device, task);
}

static struct weft_choice choose(const struct weft_sched *sched, struct weft_task *task,
				 weft_devices candidates)
{
	struct weft_device *best = NULL;
	double least = 0;

	WEFT_EACH_DEVICE(device, sched, candidates) {
		/* It looks idle, but nothing says how long the other process will take. */
		if (weft_is_withheld(device))
			continue;

		double time = finish_time(device, task);

		if (!best || time < least) {
			best = device;
			least = time;
		}
	}
	return (struct weft_choice){best && weft_has_room(best, task) ? WEFT_PLACE : WEFT_BLOCK,
				    best};
}

const struct weft_placement weft_earliest = {.choose = choose, .favours_resident = true};
