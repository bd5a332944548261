/* Opening a device once per process, registering through its cache, and hearing its events. */
#include "link/verbs/device.h"

#include "base/log.h"
#include "base/system.h"
#include "link/verbs/verbs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

/*
 * No remote rights: a cached region outlives and outgrows the operation that asked for it. The
 * kernel wants memory writable to let a window be bound to it, so one kind serves both directions.
 */
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

/* Guarded by the service lock. */
static struct weft_verbs_device *devices;

static int reg(struct weft_rcache_backend *backend, struct weft_range pages, unsigned access,
	       void **handle)
{
	struct weft_verbs_device *device = container_of(backend, struct weft_verbs_device, backend);

	if (weft_range_size(pages) > device->limits.max_mr_size)
		return -FI_E2BIG;
	*handle = ibv_reg_mr(device->pd, (void *)pages.start, weft_range_size(pages), access);
	if (*handle)
		return 0;
	/* EPERM is what a limit of zero on locked memory gives. */
	return errno == EPERM ? -FI_ENOMEM : -errno;
}

static void dereg(struct weft_rcache_backend *backend, void *handle)
{
	int error = ibv_dereg_mr(handle);

	(void)backend;
	if (error)
		weft_warn(MR, "cannot deregister memory: %s", strerror(error));
}

/* NULL for events that need no action: a port that goes down shows in the completions. */
static struct weft_verbs_alarm *alarm_for(struct weft_verbs_device *device,
					  const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		return event->element.qp->qp_context;
	case IBV_EVENT_CQ_ERR:
		return event->element.cq->cq_context;
	case IBV_EVENT_SRQ_ERR:
		return event->element.srq->srq_context;
	case IBV_EVENT_DEVICE_FATAL:
		return &device->alarm;
	default:
		return NULL;
	}
}

static void events_ready(struct weft_watch *watch, uint32_t events)
{
	struct weft_verbs_device *device = container_of(watch, struct weft_verbs_device, events);
	struct ibv_async_event event;

	(void)events;
	while (!ibv_get_async_event(device->context, &event)) {
		struct weft_verbs_alarm *alarm = alarm_for(device, &event);

		if (alarm)
			alarm->cause = ibv_event_type_str(event.event_type);
		ibv_ack_async_event(&event);
	}
	/* The device has been removed, and its descriptor stays readable. */
	if (errno == EIO)
		weft_watch_change(watch, 0);
}

static int watch_events(struct weft_verbs_device *device)
{
	int fd = fcntl(device->context->async_fd, F_SETFL, O_NONBLOCK)
			 ? -errno
			 : weft_new_fd(fcntl(device->context->async_fd, F_DUPFD_CLOEXEC, 0));

	return fd < 0 ? fd : weft_watch_open(&device->events, fd, EPOLLIN, events_ready);
}

static void print_report(const struct weft_verbs_device *device)
{
	struct weft_rcache_counters counters = weft_rcache_counters(device->cache);

	weft_print("report pid=%d rcache device=%s gets=%" PRIu64 " misses=%" PRIu64
		   " regs=%" PRIu64 " unmap_invalidates=%" PRIu64 " evictions=%" PRIu64,
		   getpid(), device->context->device->name, counters.gets, counters.misses,
		   counters.regs, counters.unmap_invalidates, counters.evictions);
}

static void describe(const struct weft_exhibit *exhibit, struct weft_survey *survey)
{
	const struct weft_verbs_device *device =
		container_of(exhibit, struct weft_verbs_device, exhibit);
	struct weft_rcache_counters counters = weft_rcache_counters(device->cache);
	struct weft_sheet *sheet = &survey->sheet;

	weft_sheet_row(sheet, WEFT_TABLE_CACHES);
	weft_sheet_text(sheet, "device", device->context->device->name);
	weft_sheet_number(sheet, "regions", WEFT_CELL_AMOUNT, counters.regs - counters.deregs);
	weft_sheet_number(sheet, "fast_hits", WEFT_CELL_TOTAL, counters.hits_fast);
	weft_sheet_number(sheet, "slow_hits", WEFT_CELL_TOTAL, counters.hits_slow);
	weft_sheet_number(sheet, "misses", WEFT_CELL_TOTAL, counters.misses);
	weft_sheet_number(sheet, "merges", WEFT_CELL_TOTAL, counters.merges);
	weft_sheet_number(sheet, "evictions", WEFT_CELL_TOTAL, counters.evictions);
	weft_sheet_number(sheet, "unmaps", WEFT_CELL_TOTAL, counters.unmaps);
	weft_sheet_number(sheet, "invalidations", WEFT_CELL_TOTAL, counters.unmap_invalidates);
}

static void device_close(struct weft_verbs_device *device)
{
	weft_exhibit_withdraw(&device->exhibit);
	weft_watch_close(&device->events);
	if (device->cache)
		weft_rcache_close(device->cache);
	if (device->pd)
		ibv_dealloc_pd(device->pd);
	ibv_close_device(device->context);
	free(device);
}

static int device_init(struct weft_verbs_device *device, const struct weft_settings *settings)
{
	struct weft_rcache_config config = {.backend = &device->backend,
					    .max_regions = settings->cache_regions,
					    .max_bytes = settings->cache_bytes};
	int ret = -ibv_query_device(device->context, &device->limits);

	if (ret)
		return ret;
	/* Before Linux 5.12, a fork leaves the device with the pages that the child keeps. */
	device->lends = device->limits.device_cap_flags &
				(IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B) &&
			ibv_is_fork_initialized() != IBV_FORK_DISABLED;
	device->pd = ibv_alloc_pd(device->context);
	if (!device->pd)
		return -errno;
	ret = weft_rcache_open(&config, &device->cache);
	return ret ? ret : watch_events(device);
}

/* A forked child inherits the list, but none of the devices on it. */
static bool is_ours(const struct weft_verbs_device *device)
{
	return device->epoch == weft_service_epoch();
}

struct weft_verbs_device *weft_verbs_device_get(struct ibv_context *context,
						const struct weft_settings *settings)
{
	struct weft_verbs_device *device;

	LL_FOREACH(devices, device) {
		if (is_ours(device) &&
		    !strcmp(device->context->device->name, context->device->name)) {
			ibv_close_device(context);
			device->users++;
			return device;
		}
	}
	device = malloc(sizeof(*device));
	if (!device) {
		ibv_close_device(context);
		errno = ENOMEM;
		return NULL;
	}
	*device = (struct weft_verbs_device){.context = context,
					     .backend = {reg, dereg},
					     .users = 1,
					     .epoch = weft_service_epoch(),
					     .events.fd = -1,
					     .report = settings->report};

	int ret = device_init(device, settings);

	if (ret) {
		device_close(device);
		errno = -ret;
		return NULL;
	}
	LL_PREPEND(devices, device);
	weft_exhibit_show(&device->exhibit, describe, NULL);
	return device;
}

void weft_verbs_device_put(struct weft_verbs_device *device)
{
	if (--device->users)
		return;
	LL_DELETE(devices, device);
	if (device->report)
		print_report(device);
	device_close(device);
}

struct weft_pinned *weft_verbs_pin(struct weft_verbs_device *device, const struct iovec *part,
				   size_t size)
{
	struct weft_pinned *pinned;

	return weft_rcache_get(device->cache, part->iov_base, size, part->iov_len, ACCESS, &pinned)
		       ? NULL
		       : pinned;
}

void weft_verbs_unpin(struct weft_verbs_device *device, struct weft_pinned **pinned)
{
	if (*pinned)
		weft_rcache_put(device->cache, *pinned);
	*pinned = NULL;
}

void weft_verbs_prepare(const struct iovec *parts, size_t count)
{
	if (weft_iov_size(parts, count) <= WEFT_VERBS_COPY_LIMIT)
		return;
	weft_service_lock();

	/* The latest: a process has more than one only if its endpoints' settings differ. */
	struct weft_verbs_device *device =
		devices && is_ours(devices) && devices->lends ? devices : NULL;

	if (device)
		device->users++;
	weft_service_unlock();
	if (!device)
		return;
	for (const struct iovec *part = parts; part < parts + count; part++) {
		struct weft_pinned *pinned = part->iov_len > WEFT_VERBS_COPY_LIMIT
						     ? weft_verbs_pin(device, part, 1)
						     : NULL;

		weft_verbs_unpin(device, &pinned);
	}
	weft_service_lock();
	weft_verbs_device_put(device);
	weft_service_unlock();
}
