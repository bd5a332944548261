/* A process that asks holds nothing, and the others drain for the oldest request, so none
 * deadlocks. */
#include "sched/sharing.h"

#include "base/system.h"
#include "sched/graph.h"
#include "sched/ledger.h"
#include "sched/memory.h"

#include <semaphore.h>
#include <string.h>

/* A death rings no bell, so whoever waits for another process looks this often. */
#define LOOK_INTERVAL (50 * WEFT_MILLISECOND)

struct weft_sharing {
	struct weft_ledger ledger;
	struct weft_sched *sched;
	pthread_t thread;
	sem_t joined;
	int status;
	bool closing;
};

static struct weft_ledger *ledger_of(const struct weft_device *device)
{
	return &device->sched->sharing->ledger;
}

uint64_t weft_sharing_take(struct weft_device *device, uint64_t unit, uint64_t most, uint64_t spare)
{
	uint64_t allowed = device->info.memory - device->stats.memory_held;

	if (allowed < unit + spare)
		return 0;
	return weft_ledger_take(ledger_of(device), device->account, unit,
				weft_min(most, (allowed - spare) / unit), spare);
}

void weft_sharing_give(struct weft_device *device, uint64_t bytes)
{
	weft_ledger_give(ledger_of(device), device->account, bytes);
}

void weft_sharing_ask(struct weft_device *device, uint64_t bytes)
{
	device->starved = true;
	weft_ledger_ask(ledger_of(device), device->account, bytes);
}

uint64_t weft_sharing_total(const struct weft_device *device)
{
	return weft_ledger_look(ledger_of(device), device->account).total;
}

static void answer_others(struct weft_device *device)
{
	struct weft_ledger_view view = weft_ledger_look(ledger_of(device), device->account);
	uint64_t held = device->stats.memory_held;

	if (view.owed)
		device->shed_target = held - weft_min(held, view.owed);
	else if (view.nudges != device->nudges_seen)
		device->shed_target = view.fair_share;
	else if (device->yielding)
		device->shed_target = UINT64_MAX;
	device->nudges_seen = view.nudges;
	device->yielding = view.owed;
	weft_memory_shed(device);
}

/* True if some device still waits for another process. */
static bool review(struct weft_sched *sched)
{
	weft_devices retried = 0;
	bool waits = false;

	WEFT_EACH_DEVICE(device, sched, ~WEFT_HOST_ONLY) {
		answer_others(device);
		if (device->starved && !device->yielding) {
			device->starved = false;
			retried |= weft_device_bit(device);
		}
	}
	sched->turn++;
	weft_sched_advance(sched);
	WEFT_EACH_DEVICE(device, sched, ~WEFT_HOST_ONLY) {
		if (retried & weft_device_bit(device) && !device->starved)
			weft_ledger_ask(ledger_of(device), device->account, 0);
		waits |= weft_is_withheld(device);
	}
	return waits;
}

static int open_accounts(struct weft_sharing *sharing)
{
	WEFT_EACH_DEVICE(device, sharing->sched, ~WEFT_HOST_ONLY) {
		uint64_t capacity = device->info.memory;
		int account = weft_ledger_account(&sharing->ledger, device->info.id, &capacity);

		if (account < 0)
			return account;
		device->account = account;
		device->info.memory = weft_min(device->info.memory, capacity);
	}
	sharing->sched->sharing = sharing;
	return 0;
}

static void keep(struct weft_sharing *sharing)
{
	struct weft_sched *sched = sharing->sched;

	for (bool closing = false; !closing;) {
		uint32_t rings = weft_ledger_rings(&sharing->ledger);

		weft_sched_lock(sched);
		bool waits = review(sched);
		closing = sharing->closing;
		weft_sched_unlock(sched);
		weft_sched_announce(sched);
		if (!closing)
			weft_ledger_wait(&sharing->ledger, rings, waits ? LOOK_INTERVAL : 0);
	}
}

static void *take_part(void *argument)
{
	struct weft_sharing *sharing = argument;
	int ret = weft_ledger_join(&sharing->ledger, sharing->sched->settings.ledger);
	bool joined = !ret;

	weft_sched_lock(sharing->sched);
	ret = sharing->status = ret ?: open_accounts(sharing);
	weft_sched_unlock(sharing->sched);
	sem_post(&sharing->joined);
	if (!ret)
		keep(sharing);
	if (joined)
		weft_ledger_leave(&sharing->ledger);
	return NULL;
}

int weft_sharing_open(struct weft_sched *sched)
{
	struct weft_sharing *sharing = calloc(1, sizeof(*sharing));

	if (!sharing)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory to join the ledger");
	sharing->sched = sched;
	sem_init(&sharing->joined, 0, 0);

	int ret = weft_thread_start(&sharing->thread, "weft-ledger", take_part, sharing);
	if (ret) {
		free(sharing);
		return weft_refuse(FI_ENOMEM, DOMAIN, "cannot start a thread: %s", strerror(-ret));
	}
	while (sem_wait(&sharing->joined))
		continue;
	ret = sharing->status;
	if (ret) {
		pthread_join(sharing->thread, NULL);
		free(sharing);
	}
	return ret;
}

void weft_sharing_close(struct weft_sched *sched)
{
	struct weft_sharing *sharing = sched->sharing;

	if (!sharing)
		return;
	weft_sched_lock(sched);
	WEFT_EACH_DEVICE(device, sched, ~WEFT_HOST_ONLY)
		weft_memory_trim(device);
	sharing->closing = true;
	weft_ledger_ring(&sharing->ledger);
	weft_sched_unlock(sched);
	pthread_join(sharing->thread, NULL);
	free(sharing);
}
