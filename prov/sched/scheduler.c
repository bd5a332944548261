/* Opening a scheduler, starting its devices when they are first needed, and closing it. */
#include "sched/crew.h"
#include "sched/graph.h"
#include "sched/opencl/devices.h"
#include "sched/policy.h"
#include "sched/sharing.h"
#include "sched/trace.h"

#include <dlfcn.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

/* Until one is measured: 10 GB/s. */
#define FIRST_TIME_PER_BYTE 0.1

struct weft_device *weft_device_add(struct weft_sched *sched, const struct fi_weft_device *info)
{
	struct weft_device *device = aligned_alloc(alignof(struct weft_device), sizeof(*device));

	if (!device)
		return NULL;
	*device = (struct weft_device){.free_elements = info->elements,
				       .index = sched->device_count,
				       .crew.wake = PTHREAD_COND_INITIALIZER,
				       .sched = sched,
				       .info = *info,
				       .time_per_byte = FIRST_TIME_PER_BYTE,
				       .shed_target = UINT64_MAX};
	sched->devices[sched->device_count++] = device;
	while (strcmp(sched->devices[device->model]->info.name, info->name) != 0 ||
	       sched->devices[device->model]->info.type != info->type)
		device->model++;
	return device;
}

static unsigned usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus)
		       ? weft_max(sysconf(_SC_NPROCESSORS_ONLN), 1)
		       : CPU_COUNT(&cpus);
}

static void release(struct weft_sched *sched)
{
	weft_trace_close(sched);
	for (unsigned i = 0; i < sched->device_count; i++)
		free(sched->devices[i]);
	weft_graph_fini(sched);
	free(sched);
}

int weft_sched_open(const struct weft_sched_settings *settings, struct weft_sched_owner *owner,
		    struct weft_sched **opened)
{
	const struct fi_weft_device host = {.name = "host",
					    .id = "host",
					    .type = FI_WEFT_HOST,
					    .elements =
						    (unsigned)settings->workers ?: usable_cpus()};
	struct weft_sched *sched = aligned_alloc(alignof(struct weft_sched), sizeof(*sched));

	if (!sched)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a scheduler");
	*sched = (struct weft_sched){.lock = PTHREAD_MUTEX_INITIALIZER,
				     .owner = owner,
				     .transferred = PTHREAD_COND_INITIALIZER,
				     .setup = PTHREAD_MUTEX_INITIALIZER,
				     .settings = *settings};
	weft_graph_init(sched);

	int ret = weft_policies_choose(sched) ?: weft_trace_open(sched);
	if (!ret && !weft_device_add(sched, &host))
		ret = weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a scheduler");
	if (ret)
		release(sched);
	else
		*opened = sched;
	return ret;
}

int weft_sched_check_unused(struct weft_sched *sched)
{
	weft_sched_lock(sched);

	size_t tasks = sched->task_count, objects = sched->object_count;
	weft_sched_unlock(sched);
	if (tasks || objects)
		return weft_refuse(FI_EBUSY, DOMAIN,
				   "the scheduler has %zu tasks and %zu buffers or kernels", tasks,
				   objects);
	return 0;
}

void weft_sched_close(struct weft_sched *sched)
{
	weft_sched_lock(sched);
	sched->stopping = true;
	weft_sched_unlock(sched);
	WEFT_EACH_DEVICE(device, sched, UINT32_MAX)
		weft_crew_join(device);
	weft_sharing_close(sched);
	WEFT_EACH_DEVICE(device, sched, ~WEFT_HOST_ONLY)
		weft_opencl_close(device);
	release(sched);
}

/* libfabric unloads the plugin at exit, when a worker may be in a function that never returns. */
static void stay_loaded(void)
{
	static const char landmark;
	Dl_info self;

	if (dladdr(&landmark, &self))
		(void)dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

int weft_sched_start_host(struct weft_sched *sched)
{
	struct weft_device *host = sched->devices[0];

	stay_loaded();
	pthread_mutex_lock(&sched->setup);
	int ret = weft_crew_start(host, host->info.elements, "weft-worker", weft_host_work);
	sched->host_started = !ret;
	pthread_mutex_unlock(&sched->setup);
	return ret;
}

int weft_sched_discover(struct weft_sched *sched)
{
	pthread_mutex_lock(&sched->setup);
	if (!sched->discovered)
		weft_opencl_discover(sched);
	sched->discovered = true;
	pthread_mutex_unlock(&sched->setup);
	return sched->device_count > 1
		       ? 0
		       : weft_refuse(FI_ENODEV, DOMAIN, "this machine has no OpenCL device");
}

int weft_sched_start_opencl(struct weft_sched *sched)
{
	int ret = weft_sched_discover(sched);

	if (ret)
		return ret;
	stay_loaded();
	pthread_mutex_lock(&sched->setup);
	ret = sched->sharing ? 0 : weft_sharing_open(sched);
	WEFT_EACH_DEVICE(device, sched, ~WEFT_HOST_ONLY)
		ret = ret ?: weft_crew_start(device, 1, "weft-opencl", weft_opencl_feed);
	sched->opencl_started = !ret;
	pthread_mutex_unlock(&sched->setup);
	return ret;
}

int weft_sched_device(struct weft_sched *sched, size_t index, struct fi_weft_device *device)
{
	if (index && (weft_sched_discover(sched) || index >= sched->device_count))
		return -FI_ENODEV;
	weft_sched_lock(sched);
	*device = sched->devices[index]->info;
	weft_sched_unlock(sched);
	return 0;
}

int weft_sched_stats(struct weft_sched *sched, size_t index, struct fi_weft_device_stats *stats)
{
	weft_sched_lock(sched);

	bool exists = index < sched->device_count;
	if (exists)
		*stats = sched->devices[index]->stats;
	if (exists && index && sched->opencl_started)
		stats->node_memory_held = weft_sharing_total(sched->devices[index]);
	weft_sched_unlock(sched);
	return exists ? 0 : -FI_ENODEV;
}
