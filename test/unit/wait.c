/* Sleeping on a queue and its sources. */
#include "queue/wait.h"

#include "base/clock.h"
#include "control.h"

#include <sys/eventfd.h>
#include <unistd.h>

#define TURNS 500
#define PLAYERS 3

static struct weft_lock lock;
static struct weft_wait queue_wait;
static int turn; /* Under the lock. */
static bool source_busy;
static eventfd_t gathered;

static bool source_progress(struct weft_source *source, const struct weft_cq *reader)
{
	eventfd_t count;

	(void)reader;
	if (eventfd_read(source->fd, &count))
		return false;
	gathered += count;
	return true;
}

static bool source_arm(struct weft_source *source)
{
	(void)source;
	return !source_busy;
}

static struct weft_source source = {source_progress, source_arm, -1};

static void start(enum fi_wait_obj kind)
{
	weft_lock_init(&lock, true);
	ck_assert_int_eq(weft_wait_init(&queue_wait, &lock, kind), 0);
	source.fd = eventfd(0, EFD_NONBLOCK);
	ck_assert_int_eq(weft_wait_add_source(&queue_wait, &source), 0);
}

static void await_sleeper(void)
{
	while (!queue_wait.sleepers)
		usleep(100);
}

static bool take_turn(int own)
{
	weft_lock(&lock);
	bool mine = turn == own;
	if (mine) {
		turn++;
		weft_wait_wake(&queue_wait);
	}
	weft_unlock(&lock);
	return mine;
}

static void *play(void *first_turn)
{
	for (int own = *(int *)first_turn; own < TURNS * PLAYERS; own += PLAYERS) {
		struct weft_waiter waiter;

		weft_waiter_init(&waiter, &queue_wait, -1);
		/* Without the spin, every turn races against going to sleep. */
		while (!take_turn(own)) {
			waiter.spin_end = 0;
			weft_waiter_pause(&waiter);
		}
		weft_waiter_fini(&waiter);
	}
	return NULL;
}

START_TEST(no_wake_up_is_lost)
{
	pthread_t threads[PLAYERS];
	int first_turns[PLAYERS];

	start(FI_WAIT_NONE);
	for (int i = 0; i < PLAYERS; i++) {
		first_turns[i] = i;
		ck_assert_int_eq(pthread_create(&threads[i], NULL, play, &first_turns[i]), 0);
	}
	for (int i = 0; i < PLAYERS; i++)
		pthread_join(threads[i], NULL);
	ck_assert_int_eq(turn, TURNS * PLAYERS);
	weft_wait_fini(&queue_wait);
}
END_TEST

static void *feed_source(void *unused)
{
	await_sleeper();
	eventfd_write(source.fd, 5);
	return unused;
}

START_TEST(a_source_wakes_a_sleeper)
{
	struct weft_waiter waiter;
	pthread_t thread;

	start(FI_WAIT_NONE);
	ck_assert_int_eq(pthread_create(&thread, NULL, feed_source, NULL), 0);
	weft_waiter_init(&waiter, &queue_wait, -1);
	do
		weft_wait_progress(&queue_wait);
	while (!gathered && weft_waiter_pause(&waiter));
	weft_waiter_fini(&waiter);
	pthread_join(thread, NULL);
	ck_assert_uint_eq(gathered, 5);
	weft_wait_fini(&queue_wait);
}
END_TEST

START_TEST(a_wait_lasts_its_timeout)
{
	struct weft_waiter waiter;
	uint64_t began = weft_now();

	start(FI_WAIT_FD);
	weft_waiter_init(&waiter, &queue_wait, 20);
	while (weft_waiter_pause(&waiter))
		weft_wait_progress(&queue_wait);
	weft_waiter_fini(&waiter);
	ck_assert_uint_ge(weft_now() - began, 20 * WEFT_MILLISECOND);

	weft_waiter_init(&waiter, &queue_wait, 0);
	ck_assert(!weft_waiter_pause(&waiter));
	weft_waiter_fini(&waiter);
	weft_wait_fini(&queue_wait);
}
END_TEST

START_TEST(the_descriptor_follows_wakes_and_sources)
{
	int fd;

	start(FI_WAIT_UNSPEC);
	ck_assert_int_eq(weft_wait_control(&queue_wait, FI_GETWAIT, &fd), 0);
	ck_assert_int_eq(weft_wait_arm(&queue_wait), 0);
	ck_assert(!is_readable(fd));
	weft_wait_wake(&queue_wait);
	ck_assert(is_readable(fd));

	source_busy = true;
	ck_assert_int_eq(weft_wait_arm(&queue_wait), -FI_EAGAIN);
	eventfd_write(source.fd, 1);
	ck_assert(is_readable(fd));
	weft_wait_remove_source(&queue_wait, &source);
	ck_assert_int_eq(weft_wait_arm(&queue_wait), 0);
	ck_assert(!is_readable(fd));
	weft_wait_fini(&queue_wait);
}
END_TEST

START_TEST(other_wait_objects_have_no_descriptor)
{
	int fd;

	ck_assert_int_eq(weft_wait_init(&queue_wait, &lock, FI_WAIT_MUTEX_COND), -FI_ENOSYS);
	start(FI_WAIT_NONE);
	ck_assert_int_eq(weft_wait_control(&queue_wait, FI_GETWAIT, &fd), -FI_ENODATA);
	ck_assert_int_eq(weft_wait_arm(&queue_wait), -FI_EINVAL);
	weft_wait_fini(&queue_wait);
}
END_TEST

void wait_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "wait");

	tcase_add_test(tests, no_wake_up_is_lost);
	tcase_add_test(tests, a_source_wakes_a_sleeper);
	tcase_add_test(tests, a_wait_lasts_its_timeout);
	tcase_add_test(tests, the_descriptor_follows_wakes_and_sources);
	tcase_add_test(tests, other_wait_objects_have_no_descriptor);
}
