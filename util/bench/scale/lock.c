/* One thread times each of its posts, while another polls the same endpoint without pause. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "../cpu.h"
#include "scale.h"

/* Long enough for the poller to take the lock many times in a row. */
#define GAP_SECONDS 20e-6

struct contest {
	struct endpoint member;
	size_t count;
	double *times;
};

struct control {
	unsigned cpu;
	double end, longest;
};

static void *poll_for_all(void *argument)
{
	struct contest *contest = argument;

	pin_to_cpu(1);
	for (uint64_t i = 0; i < contest->count; i++)
		if (member_receive_word(&contest->member, 0) != i)
			fail("lock: a message is out of order");
	return NULL;
}

static void *post_all(void *argument)
{
	struct contest *contest = argument;
	struct endpoint *member = &contest->member;

	pin_to_cpu(0);
	for (uint64_t i = 0; i < contest->count;) {
		double start = clock_seconds();
		ssize_t status = fi_tinject(member->ep, &i, sizeof(i), member->peer, 0);

		contest->times[i] = fmax(contest->times[i], clock_seconds() - start);
		if (status != -FI_EAGAIN)
			require_success("fi_tinject", status);
		i += !status;
		while (clock_seconds() < start + GAP_SECONDS)
			continue;
	}
	return NULL;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* The longest that the machine keeps a thread which only reads the clock from running. */
static void *find_longest_pause(void *argument)
{
	struct control *control = argument;

	pin_to_cpu(control->cpu);
	for (double now = clock_seconds(), last; now < control->end;) {
		last = now;
		now = clock_seconds();
		control->longest = fmax(control->longest, now - last);
	}
	return NULL;
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	int error = pthread_create(&thread, NULL, run, argument);

	if (error)
		fail("cannot start a thread: %s", strerror(error));
	return thread;
}

/* A post waits as long as either thread is off its CPU, whatever the lock. */
static double run_control(double seconds)
{
	double end = clock_seconds() + seconds;
	struct control controls[] = {{.cpu = 0, .end = end}, {.cpu = 1, .end = end}};
	pthread_t first = start_thread(find_longest_pause, &controls[0]);

	pthread_join(start_thread(find_longest_pause, &controls[1]), NULL);
	pthread_join(first, NULL);
	return fmax(controls[0].longest, controls[1].longest);
}

void scale_lock(size_t count, const char *link)
{
	struct contest contest = {.count = count, .times = allocate(count, sizeof(double))};
	struct endpoint *member = &contest.member;
	double *times = contest.times;

	member_open(member, link, VARY_THREAD_SAFE);
	member_stop_sleeping(member);

	struct address own = endpoint_address(member);

	endpoint_connect(member, &own);
	member_send(member, member->peer, 1, 0);

	double start = clock_seconds();
	pthread_t poller = start_thread(poll_for_all, &contest);

	pthread_join(start_thread(post_all, &contest), NULL);
	pthread_join(poller, NULL);
	endpoint_fini(member);

	double longest_pause = run_control(clock_seconds() - start);

	qsort(times, count, sizeof(*times), by_value);
	scale_report("median post", times[count / 2] * 1e6, "us", NO_TARGET);
	scale_report("99.99th percentile", times[count - 1 - count / 10000] * 1e6, "us", NO_TARGET);
	scale_report("slowest post", times[count - 1] * 1e6, "us", 1000);
	scale_report("longest pause with no provider", longest_pause * 1e6, "us", NO_TARGET);
	free(times);
}
