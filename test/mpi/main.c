/* mpi_tests [SUITE...]: runs the named suites on two or more ranks. By default it runs all that
 * need no threads, because asking for threads changes the path that every message takes. */
#include "harness.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct suite {
	const char *name;
	const struct test_case *cases;
	int thread_level;
	bool chosen;
} suites[] = {
	{"point_to_point", point_to_point_cases, .thread_level = MPI_THREAD_SINGLE},
	{"matching", matching_cases, .thread_level = MPI_THREAD_SINGLE},
	{"probe", probe_cases, .thread_level = MPI_THREAD_SINGLE},
	{"cancel", cancel_cases, .thread_level = MPI_THREAD_SINGLE},
	{"ssend", ssend_cases, .thread_level = MPI_THREAD_SINGLE},
	{"collectives", collective_cases, .thread_level = MPI_THREAD_SINGLE},
	{"threads", thread_cases, .thread_level = MPI_THREAD_MULTIPLE},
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

static struct suite *find_suite(const char *name)
{
	for (int i = 0; i < COUNT_OF(suites); i++) {
		if (!strcmp(suites[i].name, name))
			return &suites[i];
	}
	errx(EXIT_FAILURE, "there is no suite '%s'", name);
}

/* Returns the thread level that the chosen suites need. */
static int choose_suites(int count, char **names)
{
	int thread_level = MPI_THREAD_SINGLE;

	for (int i = 0; i < COUNT_OF(suites); i++)
		suites[i].chosen = count == 0 && suites[i].thread_level == MPI_THREAD_SINGLE;
	for (int i = 0; i < count; i++) {
		struct suite *suite = find_suite(names[i]);

		suite->chosen = true;
		if (suite->thread_level > thread_level)
			thread_level = suite->thread_level;
	}
	return thread_level;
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
	int thread_level = choose_suites(argc - 1, argv + 1);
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
		for (int i = 0; suite->chosen && suite->cases[i].name; i++, passed++)
			run_case(suite, &suite->cases[i]);
	}

	long bytes = checked_bytes(), all_bytes;

	MPI_Reduce(&bytes, &all_bytes, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%ld payload bytes checked\n%d passed, 0 failed\n", all_bytes, passed);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
