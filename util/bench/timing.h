/* The clock, and the choice of an iteration count that fills a time budget. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DEFAULT_BUDGET_SECONDS 0.05

/* Batches grow until one fills the budget. That one is the measurement; the rest are warm-up. */
struct pacer {
	double budget;
	uint64_t iterations;
	bool sized_for_budget;
};

double clock_seconds(void);

/* Used by all the threads of this process. */
double cpu_seconds(void);

struct pacer pacer_start(double budget);

/* Takes the time of a batch. True if it was the measurement; else sets the next batch's length. */
bool pacer_finished(struct pacer *pacer, double elapsed);

/* For the MPI and SHMEM programs: the test, the size, nanoseconds a message, and the messages. */
void print_csv_line(const char *test, size_t size, double seconds, size_t messages);
