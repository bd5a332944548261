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

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Returns the longest time that the thread lost meanwhile, which is none of the provider's doing.
 */
static double spin_until(double end)
{
	double longest = 0, now = clock_seconds();

	while (now < end) {
		double last = now;

		now = clock_seconds();
		longest = fmax(longest, now - last);
	}
	return longest;
}

void scale_lock(size_t count)
{
	struct contest contest = {.count = count};
	struct endpoint *member = &contest.member;
	double *times = allocate(count, sizeof(*times)), longest_pause = 0;
	pthread_t poller;

	member_open(member, "shm", VARY_THREAD_SAFE);
	member->variations &= ~VARY_BLOCKING;

	struct address own = endpoint_address(member);

	endpoint_connect(member, &own);
	member_send(member, member->peer, 1, 0);

	int error = pthread_create(&poller, NULL, poll_for_all, &contest);
	if (error)
		fail("cannot start a thread: %s", strerror(error));
	pin_to_cpu(0);
	for (uint64_t i = 0; i < count;) {
		double start = clock_seconds();
		ssize_t status = fi_tinject(member->ep, &i, sizeof(i), member->peer, 0);

		times[i] = clock_seconds() - start;
		if (status != -FI_EAGAIN)
			require_success("fi_tinject", status);
		i += !status;
		longest_pause = fmax(longest_pause, spin_until(start + GAP_SECONDS));
	}
	pthread_join(poller, NULL);
	endpoint_fini(member);

	qsort(times, count, sizeof(*times), by_value);
	scale_report("median post", times[count / 2] * 1e6, "us", NO_TARGET);
	scale_report("99.9th percentile", times[count - 1 - count / 1000] * 1e6, "us", NO_TARGET);
	scale_report("slowest post", times[count - 1] * 1e6, "us", 1000);
	scale_report("longest pause between posts", longest_pause * 1e6, "us", NO_TARGET);
	free(times);
}
