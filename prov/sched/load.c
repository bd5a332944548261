/* How long work takes on a device, and whether it should be given more. */
#include "sched/dispatch.h"
#include "sched/memory.h"

#define UNMEASURED_TIME WEFT_MILLISECOND
#define LAUNCH_TIME (2 * WEFT_MICROSECOND)
#define LONGEST_TIME (3600 * WEFT_SECOND)
#define SAMPLE_WEIGHT 0.25
/* A shorter transfer tells of latency, not of bandwidth. */
#define LEAST_TIMED_STEP (16 * WEFT_KIB)

static double blend(double average, double sample)
{
	return average + (sample - average) * SAMPLE_WEIGHT;
}

bool weft_has_room(const struct weft_device *device, const struct weft_task *task)
{
	if (!(device->sched->open & weft_device_bit(device)))
		return false;
	if (weft_is_host(device))
		return task->elements <= device->free_elements;
	return weft_memory_may_fit(device, task);
}

uint64_t weft_backlog(const struct weft_device *device)
{
	uint64_t time = device->queued_time + device->promised_time + device->awaited_time;

	return weft_is_host(device) ? time / device->info.elements : time;
}

/* A first run may include compiling, so it is never believed. */
static bool is_measured(const struct weft_kernel_build *build)
{
	return build->runs > 1;
}

uint64_t weft_expected_time(const struct weft_device *device, const struct weft_task *task)
{
	if (!task->kernel)
		return weft_is_host(device) ? device->typical_time : LAUNCH_TIME;

	/* One that has not been tried is taken to be as good as the best, and so gets its turn. */
	const struct weft_kernel_build *builds = task->kernel->builds;
	weft_devices known =
		is_measured(&builds[device->model]) ? weft_device_bit(device) : task->candidates;
	double least = 0;

	WEFT_EACH_DEVICE(other, device->sched, known) {
		const struct weft_kernel_build *build = &builds[other->model];

		if (!is_measured(build))
			continue;

		double time =
			LAUNCH_TIME + build->time * weft_launch_of(task)->items / build->items;
		least = least && least < time ? least : time;
	}
	if (!least)
		return UNMEASURED_TIME;
	return least < LONGEST_TIME ? (uint64_t)least : LONGEST_TIME;
}

void weft_note_run(struct weft_device *device, const struct weft_task *task, uint64_t time)
{
	device->stats.tasks++;
	device->stats.busy_ns += time;
	if (!task->kernel) {
		device->typical_time = (3 * device->typical_time + time) / 4;
		return;
	}

	struct weft_kernel_build *build = &task->kernel->builds[device->model];
	double items = weft_launch_of(task)->items;
	if (is_measured(build)) {
		build->time = blend(build->time, time);
		build->items = blend(build->items, items);
	} else {
		build->time = time;
		build->items = items;
		build->runs++;
	}
}

void weft_note_step(struct weft_device *device, const struct weft_step *step, uint64_t time)
{
	struct weft_device *model = device->sched->devices[device->model];

	device->stats.busy_ns += time;
	if (step->from && step->to)
		return;
	*(step->to ? &device->stats.bytes_in : &device->stats.bytes_out) += step->size;
	if (step->size >= LEAST_TIMED_STEP)
		model->time_per_byte = blend(model->time_per_byte, (double)time / step->size);
}
