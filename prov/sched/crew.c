/* Waking as few threads as there is work for. */
#include "sched/crew.h"

#include "base/system.h"

#include <sched.h>
#include <string.h>

/* One host worker spins this long, since waking it would cost more than a small task. */
#define SPIN_TIME (50 * WEFT_MICROSECOND)
#define SPINS_PER_YIELD 64
#define LOCK_TRIES 7

/* It backs off, so that the holder does a run of work while the state is in its cache. */
void weft_sched_lock_miss(struct weft_sched *sched)
{
	for (unsigned try = 0; try < LOCK_TRIES; try++) {
		for (unsigned spin = 0; spin < 4U << try; spin++)
			weft_relax();
		if (!pthread_mutex_trylock(&sched->lock))
			return;
	}
	pthread_mutex_lock(&sched->lock);
}

void weft_crew_give(struct weft_crew *crew, struct weft_task *job)
{
	DL_APPEND(crew->jobs, job);
	if (crew->spinning)
		atomic_store_explicit(&crew->call, true, memory_order_relaxed);
	if (++crew->job_count > crew->looking && crew->sleeping) {
		crew->sleeping--;
		crew->wakeups++;
		crew->looking++;
		pthread_cond_signal(&crew->wake);
	}
}

struct weft_task *weft_crew_take(struct weft_crew *crew)
{
	struct weft_task *job = crew->jobs;

	if (job) {
		DL_DELETE(crew->jobs, job);
		crew->job_count--;
	}
	return job;
}

static void spin(struct weft_sched *sched, struct weft_crew *crew)
{
	crew->spinning = true;
	atomic_store_explicit(&crew->call, false, memory_order_relaxed);
	weft_sched_unlock(sched);
	weft_sched_announce(sched);

	uint64_t end = weft_now() + SPIN_TIME;
	for (unsigned spins = 1; !atomic_load_explicit(&crew->call, memory_order_relaxed);
	     spins++) {
		weft_relax();
		if (spins % SPINS_PER_YIELD)
			continue;
		if (weft_now() > end)
			break;
		sched_yield();
	}
	weft_sched_lock(sched);
	crew->spinning = false;
}

bool weft_crew_await(struct weft_device *device)
{
	struct weft_sched *sched = device->sched;
	struct weft_crew *crew = &device->crew;

	if (!crew->jobs && weft_is_host(device) && !crew->spinning) {
		spin(sched, crew);
	} else if (!crew->jobs && sched->mail) {
		weft_sched_unlock(sched);
		weft_sched_announce(sched);
		weft_sched_lock(sched);
	}
	while (!crew->jobs && !sched->stopping) {
		crew->looking--;
		crew->sleeping++;
		while (!crew->wakeups && !sched->stopping)
			pthread_cond_wait(&crew->wake, &sched->lock);
		crew->wakeups--;
	}
	return crew->jobs;
}

int weft_crew_start(struct weft_device *device, unsigned count, const char *name,
		    void *(*run)(void *))
{
	struct weft_crew *crew = &device->crew;

	while (crew->threads.count < count) {
		int ret = weft_vector_reserve(&crew->threads, 1)
				  ? weft_thread_start(&crew->threads.at[crew->threads.count], name,
						      run, device)
				  : -FI_ENOMEM;

		if (ret)
			return weft_refuse(ret == -FI_EAGAIN ? FI_ENOMEM : -ret, DOMAIN,
					   "cannot start a worker: %s", strerror(-ret));
		crew->threads.count++;
	}
	return 0;
}

void weft_crew_join(struct weft_device *device)
{
	pthread_cond_broadcast(&device->crew.wake);
	WEFT_EACH(thread, device->crew.threads)
		pthread_join(*thread, NULL);
	free(device->crew.threads.at);
}
