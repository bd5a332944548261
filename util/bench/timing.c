/* Reads the clock and calibrates iteration counts. */
#include "timing.h"

#include <stdio.h>
#include <time.h>

enum {
	GROWTH = 4,
	/* A batch that took this fraction of the budget predicts the rest well enough. */
	PREDICTIVE_FRACTION = 16,
};

static double read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double clock_seconds(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

double cpu_seconds(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

struct pacer pacer_start(double budget)
{
	return (struct pacer){.budget = budget, .iterations = 1};
}

bool pacer_finished(struct pacer *pacer, double elapsed)
{
	/* A warm-up batch that was slow by accident must not pass for the measurement. */
	if (pacer->sized_for_budget && elapsed >= pacer->budget / 2)
		return true;

	pacer->sized_for_budget = elapsed >= pacer->budget / PREDICTIVE_FRACTION;
	if (pacer->sized_for_budget)
		pacer->iterations =
			(uint64_t)((double)pacer->iterations * pacer->budget / elapsed) + 1;
	else
		pacer->iterations *= GROWTH;
	return false;
}

void print_csv_line(const char *test, size_t size, double seconds, size_t messages)
{
	printf("%s,%zu,%.2f,%zu\n", test, size, 1e9 * seconds / (double)messages, messages);
}
