/* shmem_bench bound|unbound TIME: PE 0 times operations on PE 1, which waits in a barrier. */
#include <shmem.h>
#include <string.h>

#include "cpu.h"
#include "fail.h"
#include "parse.h"
#include "timing.h"

/* Symmetric. `count` is what PE 1's word must hold. */
static long word, count;

static void put(void)
{
	shmem_long_p(&word, ++count, 1);
	shmem_quiet();
}

static void require_count(long value)
{
	if (value != count)
		fail("PE 1 holds %ld, not %ld", value, count);
}

static void get(void)
{
	require_count(shmem_long_g(&word, 1));
}

static void fetch_add(void)
{
	require_count(shmem_long_atomic_fetch_add(&word, 1, 1));
	count++;
}

static void measure(const char *name, void (*operation)(void), double budget)
{
	struct pacer pacer = pacer_start(budget);
	double elapsed;

	do {
		double start = clock_seconds();

		for (uint64_t i = 0; i < pacer.iterations; i++)
			operation();
		elapsed = clock_seconds() - start;
	} while (!pacer_finished(&pacer, elapsed));
	get();
	print_csv_line(name, sizeof(word), elapsed, pacer.iterations);
}

int main(int argc, char **argv)
{
	const char *rank = getenv("PMI_RANK");

	if (argc != 3 || !rank)
		fail_usage("usage: mpiexec -n 2 shmem_bench bound|unbound TIME");

	double budget = parse_seconds("TIME", argv[2]);

	/* First, so that the provider's threads are bound too. */
	if (!strcmp(argv[1], "bound"))
		pin_to_cpu(parse_number("PMI_RANK", rank, 0, 1));
	shmem_init();
	if (shmem_n_pes() != 2)
		fail_usage("two PEs are needed");
	if (shmem_my_pe() == 0) {
		measure("put", put, budget);
		measure("get", get, budget);
		measure("fetch-add", fetch_add, budget);
	}
	shmem_barrier_all();
	shmem_finalize();
	return EXIT_SUCCESS;
}
