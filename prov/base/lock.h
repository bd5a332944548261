/*
 * A mutex that costs one branch where the threading model needs none. Otherwise a thread that keeps
 * taking it gets a bias, and enters with plain stores until another thread wants in: an atomic
 * instruction would wait for the store to the peer's ring, and so halve the message rate.
 */
#pragma once

#include "base/compiler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WEFT_LOCK_BIASES 4

/* Never reassigned, since its thread may write to it long after losing the bias. */
struct weft_bias {
	uintptr_t thread;
	atomic_bool inside;
};

struct weft_lock {
	bool needed;
	bool by_mutex;			  /* How its holder entered. */
	_Atomic(struct weft_bias *) bias; /* Or NULL. */
	struct weft_bias *granted;	  /* The latest. */
	struct weft_bias biases[WEFT_LOCK_BIASES];

	atomic_uint waiters;
	pthread_mutex_t mutex; /* Guards the rest, and changes to the bias. */
	uintptr_t last_thread;
	unsigned streak, streak_for_bias;
};

void weft_lock_init(struct weft_lock *lock, bool needed);
void weft_lock_miss(struct weft_lock *lock, bool politely);

WEFT_INLINE uintptr_t weft_this_thread(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

WEFT_INLINE bool weft_lock_by_bias(struct weft_lock *lock)
{
	struct weft_bias *bias = atomic_load_explicit(&lock->bias, memory_order_acquire);

	if (weft_unlikely(!bias || bias->thread != weft_this_thread()))
		return false;
	atomic_store_explicit(&bias->inside, true, memory_order_relaxed);
	/* The store precedes the load; whoever takes the bias away makes that so with a barrier. */
	atomic_signal_fence(memory_order_seq_cst);
	if (weft_likely(atomic_load_explicit(&lock->bias, memory_order_acquire) == bias))
		return true;
	atomic_store_explicit(&bias->inside, false, memory_order_release);
	return false;
}

WEFT_INLINE void weft_lock(struct weft_lock *lock)
{
	if (lock->needed && !weft_lock_by_bias(lock))
		weft_lock_miss(lock, false);
}

/* For calls made in a loop, which would retake a plain mutex before its waiter has woken. */
WEFT_INLINE void weft_lock_politely(struct weft_lock *lock)
{
	if (lock->needed && !weft_lock_by_bias(lock))
		weft_lock_miss(lock, true);
}

WEFT_INLINE void weft_unlock(struct weft_lock *lock)
{
	if (!lock->needed)
		return;
	if (weft_likely(!lock->by_mutex)) {
		/* Release: whoever takes the bias away sees what we did inside. */
		atomic_store_explicit(&lock->granted->inside, false, memory_order_release);
	} else {
		lock->by_mutex = false;
		pthread_mutex_unlock(&lock->mutex);
	}
}
