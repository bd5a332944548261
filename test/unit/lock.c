/* The lock, and its bias towards a thread that keeps taking it. */
#include "base/lock.h"
#include "base/barrier.h"
#include "unit.h"

#include <sched.h>

#define THREADS (WEFT_LOCK_BIASES + 2)
#define ROUNDS 150

static struct weft_lock lock;
static unsigned long guarded;
static atomic_bool entered;
static atomic_uint biased_rounds;

static bool is_mine(void)
{
	const struct weft_bias *bias = lock.bias;

	return bias && bias->thread == weft_this_thread();
}

/* Returns how often it took the lock. */
static unsigned take_until_biased(unsigned most)
{
	unsigned taken = 0;

	for (; taken < most && !is_mine(); taken++) {
		weft_lock(&lock);
		guarded++;
		weft_unlock(&lock);
	}
	return taken;
}

static void *enter_once(void *argument)
{
	weft_lock(&lock);
	entered = true;
	weft_unlock(&lock);
	return argument;
}

START_TEST(a_biased_holder_keeps_others_out_and_loses_its_bias)
{
	pthread_t other;

	weft_lock_init(&lock, true);

	unsigned first_streak = take_until_biased(1 << 16);
	weft_lock(&lock);
	ck_assert(is_mine() && !lock.by_mutex);
	ck_assert(!pthread_create(&other, NULL, enter_once, NULL));
	while (lock.bias)
		sched_yield();
	for (int i = 0; i < 1000; i++)
		sched_yield();
	ck_assert(!entered);
	weft_unlock(&lock);
	pthread_join(other, NULL);
	ck_assert(entered);

	ck_assert_uint_gt(take_until_biased(1 << 16), first_streak);
	ck_assert(is_mine());
}
END_TEST

/* Each round earns a bias if it can, and then gives way while inside, to have it taken away. */
static void *contend(void *count)
{
	unsigned long *taken = count;

	for (int round = 0; round < ROUNDS; round++) {
		*taken += take_until_biased(100) + 1;
		if (round % 2)
			weft_lock(&lock);
		else
			weft_lock_politely(&lock);

		unsigned long before = guarded;
		biased_rounds += !lock.by_mutex;
		lock.streak_for_bias = 4;
		sched_yield();
		guarded = before + 1;
		weft_unlock(&lock);
	}
	return NULL;
}

START_TEST(no_update_is_lost_while_the_bias_changes_hands)
{
	unsigned long counts[THREADS] = {0}, total = 0;
	pthread_t threads[THREADS];

	weft_lock_init(&lock, true);
	lock.streak_for_bias = 4;
	for (int i = 0; i < THREADS; i++)
		ck_assert(!pthread_create(&threads[i], NULL, contend, &counts[i]));
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		total += counts[i];
	}
	ck_assert_uint_eq(guarded, total);
	ck_assert_uint_gt(biased_rounds, 0);
}
END_TEST

/* As in a process that has had threads, where it goes on in the background. */
static void enrol(void)
{
	pthread_t other;

	weft_lock_init(&lock, true);
	ck_assert_int_eq(pthread_create(&other, NULL, enter_once, NULL), 0);
	pthread_join(other, NULL);
	entered = false;
	weft_barriers_enrol();
	weft_barriers_finish_enrolling();
	ck_assert(weft_barriers_reach_us());
}

void lock_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "lock");

	tcase_add_checked_fixture(tests, enrol, NULL);
	tcase_add_test(tests, a_biased_holder_keeps_others_out_and_loses_its_bias);
	tcase_add_test(tests, no_update_is_lost_while_the_bias_changes_hands);
}
