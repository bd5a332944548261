/*
 * Memory that one user's processes share by name, with no owner.
 *
 * A newcomer receives a sealed memfd and the listening socket itself from any member. So the name
 * stays bound exactly as long as some member holds the memory, whoever leaves or dies, and binding
 * it is the one way to become the creator. Names belong to the network namespace.
 */
#pragma once

#include "base/service.h"

#include <pthread.h>
#include <stddef.h>

struct weft_commons_header;

struct weft_commons {
	void *state;  /* Starts as zeros, aligned to a cache line. */
	size_t size;  /* As its creator asked. */
	bool created; /* By this call of weft_commons_join. */

	struct weft_commons_header *header;
	struct weft_watch listener, memory;
	unsigned epoch;
};

/*
 * `kind` names the layout of the state, version included; `name` is any text. Creates `size` bytes
 * if nobody is a member, or gives -FI_ENOENT if `size` is 0. -FI_ETIMEDOUT if every member is
 * stopped; -FI_EACCES if another user holds the name. Call neither under the service lock.
 */
int weft_commons_join(struct weft_commons *commons, const char *kind, const char *name,
		      size_t size);
void weft_commons_leave(struct weft_commons *commons);

/* Excludes all members' threads. A holder may die anywhere, so order the stores made under it. */
void weft_commons_lock(struct weft_commons *commons);
void weft_commons_unlock(struct weft_commons *commons);

/* A further mutex for the state, robust like that one. Returns as pthread_mutex_init does. */
int weft_commons_mutex_init(pthread_mutex_t *mutex);
