/* Describing each device, under a name that other processes will give it too. */
#include "sched/opencl/devices.h"

#include <CL/cl_ext.h>
#include <sodium.h>
#include <string.h>

#define PLATFORM_LIMIT 16
#define HEAP_ALIGNMENT 16

#define QUERY(id, what, field) (!weft_cl.GetDeviceInfo(id, what, sizeof(field), &(field), NULL))

/* Launchers renumber devices, so the number among its namesakes is the last resort. */
static void identify(const struct weft_sched *sched, cl_device_id id, struct fi_weft_device *info)
{
	uint8_t uuid[CL_UUID_SIZE_KHR];
	char hex[2 * sizeof(uuid) + 1];
	cl_device_pci_bus_info_khr pci;
	unsigned namesakes = 0;

	WEFT_EACH_DEVICE(other, sched, ~WEFT_HOST_ONLY)
		namesakes += !strcmp(other->info.name, info->name);
	if (QUERY(id, CL_DEVICE_UUID_KHR, uuid) && !sodium_is_zero(uuid, sizeof(uuid)))
		snprintf(info->id, sizeof(info->id), "uuid:%s",
			 sodium_bin2hex(hex, sizeof(hex), uuid, sizeof(uuid)));
	else if (QUERY(id, CL_DEVICE_PCI_BUS_INFO_KHR, pci))
		snprintf(info->id, sizeof(info->id), "pci:%04x:%02x:%02x.%x", pci.pci_domain,
			 pci.pci_bus, pci.pci_device, pci.pci_function);
	else
		snprintf(info->id, sizeof(info->id), "%u:%.100s", namesakes, info->name);
}

/* A device that two drivers offer would have two queues and one memory. */
static bool is_known(const struct weft_sched *sched, const struct fi_weft_device *info)
{
	WEFT_EACH_DEVICE(other, sched, ~WEFT_HOST_ONLY) {
		if (!strcmp(other->info.id, info->id))
			return true;
	}
	return false;
}

static bool add(struct weft_sched *sched, cl_device_id id)
{
	struct fi_weft_device info = {.type = FI_WEFT_OPENCL};
	cl_ulong memory, largest;
	cl_uint alignment_bits;
	char name[1024];

	if (!QUERY(id, CL_DEVICE_NAME, name) ||
	    !QUERY(id, CL_DEVICE_MAX_COMPUTE_UNITS, info.elements) ||
	    !QUERY(id, CL_DEVICE_GLOBAL_MEM_SIZE, memory) ||
	    !QUERY(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest) ||
	    !QUERY(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, alignment_bits))
		return false;
	memccpy(info.name, name, '\0', sizeof(info.name) - 1);
	identify(sched, id, &info);
	if (is_known(sched, &info))
		return true;
	/* By default, some is left for the driver and for kernels' code. */
	info.memory = sched->settings.memory ? weft_min(sched->settings.memory, memory)
					     : memory - memory / 8;

	cl_context context = weft_cl.CreateContext(NULL, 1, &id, NULL, NULL, NULL);
	if (!context)
		return false;

	cl_command_queue queue =
		weft_cl.CreateCommandQueue(context, id, CL_QUEUE_PROFILING_ENABLE, NULL);
	weft_sched_lock(sched);
	struct weft_device *device = queue ? weft_device_add(sched, &info) : NULL;
	if (device) {
		device->id = id;
		device->context = context;
		device->queue = queue;
		device->alignment = weft_max(alignment_bits / 8, HEAP_ALIGNMENT);
		device->largest_slab = largest;
	}
	weft_sched_unlock(sched);
	if (device)
		return true;
	if (queue)
		weft_cl.ReleaseCommandQueue(queue);
	weft_cl.ReleaseContext(context);
	return false;
}

void weft_opencl_discover(struct weft_sched *sched)
{
	cl_platform_id platforms[PLATFORM_LIMIT];
	cl_device_id ids[WEFT_DEVICE_LIMIT];
	cl_uint platform_count, count;

	if (!weft_opencl_load() ||
	    weft_cl.GetPlatformIDs(PLATFORM_LIMIT, platforms, &platform_count))
		return;
	for (cl_uint platform = 0; platform < weft_min(platform_count, PLATFORM_LIMIT);
	     platform++) {
		if (weft_cl.GetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, WEFT_DEVICE_LIMIT,
					 ids, &count))
			continue;
		for (cl_uint i = 0; i < weft_min(count, WEFT_DEVICE_LIMIT); i++)
			if (sched->device_count == WEFT_DEVICE_LIMIT || !add(sched, ids[i]))
				weft_warn(DOMAIN, "leaving out device %u of OpenCL platform %u", i,
					  platform);
	}
}

void weft_opencl_close(struct weft_device *device)
{
	weft_cl.ReleaseCommandQueue(device->queue);
	weft_cl.ReleaseContext(device->context);
}
