/* An open device, with the protection domain and the cache that all of a process's ports share. */
#pragma once

#include "base/service.h"
#include "base/settings.h"
#include "base/survey.h"
#include "rcache/rcache.h"

#include <infiniband/verbs.h>
#include <sys/uio.h>

/* The context of each queue: what an asynchronous event said went wrong with it, or NULL. */
struct weft_verbs_alarm {
	const char *cause; /* Guarded by the service lock. */
};

struct weft_verbs_device {
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct ibv_pd *pd;
	bool lends; /* It can show a peer some of the user's memory, and no more. */
	struct weft_rcache_backend backend;
	struct weft_rcache *cache;
	struct weft_exhibit exhibit;

	/* Guarded by the service lock. */
	unsigned users, epoch;
	bool report;
	struct weft_verbs_alarm alarm;
	struct weft_watch events;
	struct weft_verbs_device *next;
};

/* Both under the service lock. Get takes over `context`, and sets errno if it returns NULL. */
struct weft_verbs_device *weft_verbs_device_get(struct ibv_context *context,
						const struct weft_settings *settings);
void weft_verbs_device_put(struct weft_verbs_device *device);

/* Registers the first `size` bytes of `part`, and the rest if that is cached. NULL on failure. */
struct weft_pinned *weft_verbs_pin(struct weft_verbs_device *device, const struct iovec *part,
				   size_t size);
/* Harmless on NULL, which it leaves in `pinned`. */
void weft_verbs_unpin(struct weft_verbs_device *device, struct weft_pinned **pinned);

static inline struct ibv_mr *weft_verbs_mr(const struct weft_pinned *pinned)
{
	return pinned->handle;
}
