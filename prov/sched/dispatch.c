/*
 * A task holds a device's elements or memory only from the moment that it joins the device's jobs,
 * and then waits for nothing but the jobs ahead. So nothing held can keep a parent from running.
 */
#include "sched/dispatch.h"

#include "sched/crew.h"
#include "sched/graph.h"
#include "sched/memory.h"
#include "sched/policy.h"
#include "sched/residency.h"

/* A device's queue is long enough to hide a thread's wake-up, and short enough for priorities. */
#define LEAST_DEPTH 2
#define GREATEST_DEPTH 1024
#define QUEUE_TIME (2 * WEFT_MILLISECOND)
#define PRESSED_QUEUE_SHARE 4
#define PROMOTIONS_PER_SCAN 4
#define LEAST_FAVOURED_BYTES (16 * WEFT_KIB)

enum {
	HOST_LANE,
	OPENCL_LANE,
	EITHER_LANE
};

static const weft_devices lane_devices[WEFT_LANES_PER_PRIORITY] = {
	[HOST_LANE] = WEFT_HOST_ONLY, [OPENCL_LANE] = ~WEFT_HOST_ONLY, [EITHER_LANE] = UINT32_MAX};

static weft_devices candidates_of(const struct weft_sched *sched, const struct weft_task *task)
{
	return task->device ? weft_device_bit(task->device)
			    : task->candidates & ~sched->broken ?: task->candidates;
}

static void enqueue(struct weft_sched *sched, struct weft_task *task, bool had_its_turn)
{
	weft_devices set = candidates_of(sched, task);
	unsigned kind = set == WEFT_HOST_ONLY  ? HOST_LANE
			: set & WEFT_HOST_ONLY ? EITHER_LANE
					       : OPENCL_LANE;

	task->lane = (FI_WEFT_TOP_PRIORITY - task->priority) * WEFT_LANES_PER_PRIORITY + kind;
	task->queued = true;
	task->number = had_its_turn ? task->number : ++sched->last_number;
	sched->busy_lanes |= 1U << task->lane;

	struct weft_lane *lane = &sched->lanes[task->lane];
	if (!lane->tasks)
		lane->jumps = 0;
	task->jumped = had_its_turn || (task->ahead && lane->jumps < sched->class->jumps);
	lane->jumps += task->jumped;
	if (task->jumped)
		DL_PREPEND(lane->tasks, task);
	else
		DL_APPEND(lane->tasks, task);
}

static void dequeue(struct weft_sched *sched, struct weft_task *task)
{
	struct weft_lane *lane = &sched->lanes[task->lane];

	DL_DELETE(lane->tasks, task);
	if (!lane->tasks)
		sched->busy_lanes &= ~(1U << task->lane);
	if (!task->jumped)
		lane->jumps = 0;
	task->queued = false;
	sched->turn++;
}

static bool needs_a_thread(const struct weft_task *task)
{
	return task->type != FI_WEFT_SYNC && task->type != FI_WEFT_FABRIC;
}

static void assign(struct weft_task *task, struct weft_device *device)
{
	task->device = device;
	task->expected_time = needs_a_thread(task) ? weft_expected_time(device, task) : 0;
	device->promised_time += task->expected_time;
}

void weft_dispatch_give(struct weft_sched *sched, struct weft_task *task)
{
	struct weft_device *device = task->device;

	device->promised_time -= task->expected_time;
	device->queued_time += task->expected_time;
	device->running++;
	device->pressure -= device->pressure > 0;
	if (weft_is_host(device))
		device->free_elements -= task->elements;
	weft_task_start(sched, task);
	weft_crew_give(&device->crew, task);
}

void weft_dispatch_withdraw(struct weft_sched *sched, struct weft_task *task)
{
	struct weft_device *device = task->device;

	if (task->queued)
		dequeue(sched, task);
	if (!device || !needs_a_thread(task))
		return;
	if (!task->started) {
		device->promised_time -= task->expected_time;
		return;
	}
	device->queued_time -= task->expected_time;
	device->running--;
	if (weft_is_host(device))
		device->free_elements += task->elements;
}

/* False if the placed task has failed, or has to wait after all. */
static bool gather(struct weft_sched *sched, struct weft_task *task)
{
	task->prepared = true;
	if (!weft_residency_gather(sched, task))
		return false;
	if (weft_task_may_run(task, task->device))
		return true;
	weft_residency_prefetch(sched, task);
	return false;
}

static void start_without_thread(struct weft_sched *sched, struct weft_task *task)
{
	weft_residency_commit(sched, task);
	weft_task_start(sched, task);
	if (task->type == FI_WEFT_SYNC) {
		weft_task_end(sched, task);
		return;
	}
	task->begun = sched->trace ? weft_now() : 0;
	weft_task_mail(sched, task);
}

void weft_dispatch_offer(struct weft_sched *sched, struct weft_task *task)
{
	weft_devices set = candidates_of(sched, task);

	if (set & (set - 1)) {
		enqueue(sched, task, false);
		return;
	}
	if (!task->device)
		assign(task, sched->devices[__builtin_ctz(set)]);
	if (!weft_task_may_run(task, task->device)) {
		if (!task->prepared)
			gather(sched, task);
	} else if (needs_a_thread(task)) {
		enqueue(sched, task, task->number);
	} else if (gather(sched, task)) {
		start_without_thread(sched, task);
	}
}

static bool place(struct weft_sched *sched, struct weft_task *task)
{
	if (task->blocked_in != sched->turn) {
		struct weft_choice choice =
			sched->placement->choose(sched, task, candidates_of(sched, task));

		if (choice.kind == WEFT_PLACE) {
			sched->last_placed = choice.device->index;
			assign(task, choice.device);
			return true;
		}
		task->awaited_device = choice.device;
		task->blocked_in = choice.kind == WEFT_BLOCK ? sched->turn : 0;
	}
	if (task->awaited_device)
		task->awaited_device->awaited_time +=
			weft_expected_time(task->awaited_device, task);
	return false;
}

/* True if the task has left its lane. */
static bool attempt(struct weft_sched *sched, struct weft_task *task)
{
	if (!(task->device ? weft_has_room(task->device, task) : place(sched, task)))
		return false;

	bool runs = gather(sched, task);
	int ret = runs && !weft_is_host(task->device) ? weft_memory_acquire(task->device, task) : 0;
	if (ret == -FI_EAGAIN)
		return false;
	dequeue(sched, task);
	if (ret) {
		weft_task_fail(sched, task, -ret, "the device has no memory for it");
	} else if (runs) {
		weft_residency_commit(sched, task);
		weft_dispatch_give(sched, task);
	}
	return true;
}

static bool takes_jobs(const struct weft_device *device)
{
	if (weft_is_host(device))
		return device->free_elements;
	if (device->cleaning || weft_is_withheld(device))
		return false;
	if (device->running < LEAST_DEPTH)
		return true;
	/* What the queue pins is no room for data that later tasks want. */
	if (device->pressure && device->pinned >= device->info.memory / PRESSED_QUEUE_SHARE)
		return false;
	return device->running < GREATEST_DEPTH && device->queued_time < QUEUE_TIME;
}

struct pass {
	struct weft_task *waiting[WEFT_PRIORITIES * WEFT_LANES_PER_PRIORITY * WEFT_WINDOW_LIMIT];
	size_t count;
};

static void age(const struct weft_sched *sched, const struct pass *pass,
		const struct weft_device *taken)
{
	for (size_t i = 0; i < pass->count; i++) {
		struct weft_task *task = pass->waiting[i];

		if (candidates_of(sched, task) & weft_device_bit(taken) &&
		    task->passed < sched->class->patience)
			task->passed++;
	}
}

/* An aged task closes the device that it waits for; under strict order, all that it could use. */
static weft_devices closed_by(const struct weft_sched *sched, const struct weft_task *task)
{
	const struct weft_device *device = task->device ?: task->awaited_device;

	if (task->passed < sched->class->patience)
		return 0;
	return device && sched->class->patience ? weft_device_bit(device)
						: candidates_of(sched, task);
}

static uint64_t bytes_at_hand(const struct weft_sched *sched, const struct weft_task *task)
{
	uint64_t most = 0;

	WEFT_EACH_DEVICE(device, sched, candidates_of(sched, task) & sched->open & ~WEFT_HOST_ONLY)
		most = weft_max(most, weft_locality_of(device, task).resident);
	return most;
}

/* Of `count` tasks from `first`, moves the one with most data at hand to that place. */
static struct weft_task *promote(struct weft_sched *sched, struct weft_task *first, unsigned count)
{
	struct weft_task *best = first, *task = first;
	uint64_t most = 0;

	for (; task && count--; task = task->next) {
		uint64_t bytes = bytes_at_hand(sched, task);

		if (bytes > most && bytes >= LEAST_FAVOURED_BYTES) {
			best = task;
			most = bytes;
		}
		if (task->passed >= sched->class->patience)
			break;
	}
	if (best == first)
		return first;
	for (task = first; task != best; task = task->next)
		task->passed++;
	DL_DELETE(sched->lanes[first->lane].tasks, best);
	DL_PREPEND_ELEM(sched->lanes[first->lane].tasks, first, best);
	return best;
}

static bool scan(struct weft_sched *sched, struct pass *pass, unsigned lane)
{
	weft_devices useful = lane_devices[lane % WEFT_LANES_PER_PRIORITY];
	struct weft_task *task = sched->lanes[lane].tasks;
	unsigned promotions = sched->placement->favours_resident && useful != WEFT_HOST_ONLY
				      ? PROMOTIONS_PER_SCAN
				      : 0;

	for (unsigned seen = 0; task && seen < sched->class->window && sched->open & useful;
	     seen++, task = task->next) {
		if (promotions && !task->jumped) {
			task = promote(sched, task, sched->class->window - seen);
			promotions--;
		}
		if (attempt(sched, task)) {
			age(sched, pass, task->device);
			return true;
		}
		pass->waiting[pass->count++] = task;
		sched->open &= ~closed_by(sched, task);
	}
	return false;
}

/* Of the highest priority's lanes, the one whose first task has waited longest. */
static unsigned next_lane(const struct weft_sched *sched, uint32_t lanes)
{
	unsigned best = __builtin_ctz(lanes);

	for (unsigned lane = best + 1; lane % WEFT_LANES_PER_PRIORITY; lane++)
		if (lanes & 1U << lane &&
		    sched->lanes[lane].tasks->number < sched->lanes[best].tasks->number)
			best = lane;
	return best;
}

bool weft_dispatch_pass(struct weft_sched *sched)
{
	struct pass pass;

	pass.count = 0;
	sched->open = 0;
	WEFT_EACH_DEVICE(device, sched, UINT32_MAX) {
		device->awaited_time = 0;
		sched->open |= takes_jobs(device) ? weft_device_bit(device) : 0;
	}
	for (uint32_t lanes = sched->busy_lanes; lanes && sched->open;) {
		unsigned lane = next_lane(sched, lanes);

		if (scan(sched, &pass, lane))
			return true;
		lanes &= ~(1U << lane);
	}
	return false;
}
