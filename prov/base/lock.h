/* A mutex that costs one branch where the threading model needs none, and that pollers share. */
#pragma once

#include "base/compiler.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

struct weft_lock {
	bool needed;
	atomic_uint waiters;
	pthread_mutex_t mutex;
};

static inline void weft_lock_init(struct weft_lock *lock, bool needed)
{
	*lock = (struct weft_lock){.needed = needed, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

WEFT_INLINE void weft_lock(struct weft_lock *lock)
{
	if (!lock->needed || !pthread_mutex_trylock(&lock->mutex))
		return;
	atomic_fetch_add_explicit(&lock->waiters, 1, memory_order_relaxed);
	pthread_mutex_lock(&lock->mutex);
	atomic_fetch_sub_explicit(&lock->waiters, 1, memory_order_relaxed);
}

/* For calls made in a loop, which would retake a plain mutex before its waiter has woken. */
WEFT_INLINE void weft_lock_politely(struct weft_lock *lock)
{
	if (!lock->needed)
		return;
	for (int turn = 0; turn < 64 && atomic_load_explicit(&lock->waiters, memory_order_relaxed);
	     turn++)
		sched_yield();
	weft_lock(lock);
}

WEFT_INLINE void weft_unlock(struct weft_lock *lock)
{
	if (lock->needed)
		pthread_mutex_unlock(&lock->mutex);
}
