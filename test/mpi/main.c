/* mpi_tests [NAME]: runs one suite, or one group of them (by default "messages"), on two or more
 * ranks. */
#include "harness.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct suite {
	const char *group;
	const char *name;
	const struct test_case *cases;
} suites[] = {
	{"messages", "point_to_point", point_to_point_cases},
	{"messages", "matching", matching_cases},
	{"messages", "probe", probe_cases},
	{"messages", "cancel", cancel_cases},
	{"messages", "ssend", ssend_cases},
	{"messages", "collectives", collective_cases},
	{"one_sided", "one_sided", one_sided_cases},
	{"threads", "threads", thread_cases},
};

MPI_Comm comm;
int rank, ranks, next, previous;

static const char *current_case = "start";

void fail_at(const char *file, int line, const char *format, ...)
{
	va_list arguments;
	char cause[256];

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	fprintf(stderr, "%s:%d: rank %d, %s: %s\n", file, line, rank, current_case, cause);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	abort();
}

void expect_equal_at(const char *file, int line, const char *what, long actual, long expected)
{
	if (actual != expected)
		fail_at(file, line, "%s is %ld, not %ld", what, actual, expected);
}

static void run_case(const struct suite *suite, const struct test_case *test)
{
	int left_over;

	current_case = test->name;
	if (rank == 0)
		printf("%s: %s\n", suite->name, test->name);
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	test->run();
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &left_over, MPI_STATUS_IGNORE);
	EXPECT(!left_over);
	MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "messages";
	/* Asking for threads changes the path that every message takes. */
	int thread_level = strcmp(name, "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
	int provided, passed = 0;

	setlinebuf(stdout);
	MPI_Init_thread(&argc, &argv, thread_level, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	EXPECT(provided >= thread_level);
	EXPECT(ranks >= 2);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;

	for (const struct suite *suite = suites; suite < suites + COUNT_OF(suites); suite++) {
		bool chosen = !strcmp(suite->name, name) || !strcmp(suite->group, name);

		for (int i = 0; chosen && suite->cases[i].name; i++, passed++)
			run_case(suite, &suite->cases[i]);
	}
	if (!passed)
		FAIL("there is no suite '%s'", name);

	long bytes = checked_bytes(), all_bytes;

	MPI_Reduce(&bytes, &all_bytes, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%ld payload bytes checked\n%d passed, 0 failed\n", all_bytes, passed);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
