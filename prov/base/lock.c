/* Granting a lock's bias, and taking it away. */
#include "base/lock.h"

#include "base/barrier.h"

#include <sched.h>
#include <stddef.h>

/* It doubles whenever a bias is taken away, so that threads which take turns stop paying for it. */
#define FIRST_STREAK 256U
#define LONGEST_STREAK (1U << 22)
#define POLITE_TURNS 64

void weft_lock_init(struct weft_lock *lock, bool needed)
{
	*lock = (struct weft_lock){.needed = needed,
				   .mutex = PTHREAD_MUTEX_INITIALIZER,
				   .streak_for_bias = FIRST_STREAK};
}

static void revoke_bias(struct weft_lock *lock)
{
	/* After the barrier, its thread either sees this or is seen inside. */
	atomic_store(&lock->bias, NULL);
	weft_barrier_everywhere();
	while (atomic_load_explicit(&lock->granted->inside, memory_order_acquire))
		sched_yield();
	if (lock->streak_for_bias < LONGEST_STREAK)
		lock->streak_for_bias *= 2;
}

static void grant_bias(struct weft_lock *lock, uintptr_t thread)
{
	for (struct weft_bias *bias = lock->biases; bias < lock->biases + WEFT_LOCK_BIASES;
	     bias++) {
		if (!bias->thread)
			bias->thread = thread;
		if (bias->thread == thread) {
			lock->granted = bias;
			/* Release: any thread may look at whose bias it is. */
			atomic_store_explicit(&lock->bias, bias, memory_order_release);
			return;
		}
	}
}

void weft_lock_miss(struct weft_lock *lock, bool politely)
{
	uintptr_t thread = weft_this_thread();

	for (int turn = 0; politely && turn < POLITE_TURNS &&
			   atomic_load_explicit(&lock->waiters, memory_order_relaxed);
	     turn++)
		sched_yield();
	if (pthread_mutex_trylock(&lock->mutex)) {
		atomic_fetch_add_explicit(&lock->waiters, 1, memory_order_relaxed);
		pthread_mutex_lock(&lock->mutex);
		atomic_fetch_sub_explicit(&lock->waiters, 1, memory_order_relaxed);
	}
	if (atomic_load_explicit(&lock->bias, memory_order_relaxed))
		revoke_bias(lock);
	lock->by_mutex = true;
	lock->streak = lock->last_thread == thread ? lock->streak + 1 : 0;
	lock->last_thread = thread;
	if (lock->streak >= lock->streak_for_bias && weft_barriers_reach_us())
		grant_bias(lock, thread);
}
