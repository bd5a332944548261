/*
 * mpi_bench TESTS SIZES [TIME]: times MPI latency, streams and allreduce, and prints CSV.
 * Ranks 0 and 1 run the point-to-point tests, which mirror those of weft_bench.
 */
#include <mpi.h>
#include <stdio.h>
#include <strings.h>

#include "cpu.h"
#include "fail.h"
#include "parse.h"
#include "payload.h"
#include "timing.h"

#define MAX_MPI_SIZE ((size_t)1 << 30)

enum {
	TAG_DATA,
	TAG_SIGNAL,
	HALVES = 2,
};

struct process {
	int rank;
	int ranks;
	struct payloads payloads;
	double *terms;
	double *sums;
	int term_count;
};

struct test {
	const char *name;
	/* Sets up buffers for the size, and returns the number of messages in an iteration. */
	size_t (*prepare)(struct process *process, size_t size);
	void (*run)(struct process *process, uint64_t iterations);
	void (*verify)(const struct process *process);
};

static void make_payloads(struct process *process, size_t size, size_t slots)
{
	size_t memory_size = payloads_memory_size(size, slots, 0);

	payloads_init(&process->payloads, allocate(1, memory_size), memory_size, process->rank != 0,
		      0);
	payloads_arrange(&process->payloads, size, slots);
}

static size_t prepare_latency(struct process *process, size_t size)
{
	make_payloads(process, size, 1);
	return 2;
}

static void run_latency(struct process *process, uint64_t iterations)
{
	const struct payloads *payloads = &process->payloads;
	int size = (int)payloads->size;
	int rank = process->rank;

	if (rank > 1)
		return;
	payloads_spoil(payloads, iterations);
	while (iterations--) {
		if (rank == 0)
			MPI_Send(payloads->outgoing, size, MPI_BYTE, 1, TAG_DATA, MPI_COMM_WORLD);
		MPI_Recv(payloads->incoming, size, MPI_BYTE, !rank, TAG_DATA, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
		if (rank == 1)
			MPI_Send(payloads->outgoing, size, MPI_BYTE, 0, TAG_DATA, MPI_COMM_WORLD);
	}
}

static void verify_latency(const struct process *process)
{
	if (process->rank <= 1)
		payloads_verify(&process->payloads);
}

static size_t prepare_stream(struct process *process, size_t size)
{
	make_payloads(process, size, payloads_window_slots(size, DEFAULT_WINDOW));
	return process->payloads.slots;
}

/* Each signal says that half of the window is posted; the last two, that all has arrived. */
static void run_stream(struct process *process, uint64_t iterations)
{
	const struct payloads *payloads = &process->payloads;
	int count = (int)payloads->slots / HALVES;
	int size = (int)payloads->size;
	MPI_Request requests[DEFAULT_WINDOW];

	if (process->rank > 1)
		return;
	payloads_spoil(payloads, iterations);
	for (uint64_t step = 0; step < HALVES * (iterations + 1); step++) {
		int first = (int)(step % HALVES) * count;
		int end = step < HALVES * iterations ? first + count : first;

		if (step >= HALVES)
			MPI_Waitall(count, &requests[first], MPI_STATUSES_IGNORE);
		if (process->rank == 0) {
			MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_SIGNAL, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
			for (int slot = first; slot < end; slot++)
				MPI_Isend(payload_to_send(payloads, slot), size, MPI_BYTE, 1,
					  TAG_DATA, MPI_COMM_WORLD, &requests[slot]);
		} else {
			for (int slot = first; slot < end; slot++)
				MPI_Irecv(payload_to_receive(payloads, slot), size, MPI_BYTE, 0,
					  TAG_DATA, MPI_COMM_WORLD, &requests[slot]);
			MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_SIGNAL, MPI_COMM_WORLD);
		}
	}
}

static void verify_stream(const struct process *process)
{
	if (process->rank == 1)
		payloads_verify(&process->payloads);
}

/* The size is rounded up to whole doubles. */
static size_t prepare_allreduce(struct process *process, size_t size)
{
	process->term_count = (int)((size + sizeof(double) - 1) / sizeof(double));
	process->terms = allocate(process->term_count, sizeof(double));
	process->sums = allocate(process->term_count, sizeof(double));
	for (int i = 0; i < process->term_count; i++)
		process->terms[i] = (process->rank + 1.0) * (i + 1);
	return 1;
}

static void run_allreduce(struct process *process, uint64_t iterations)
{
	while (iterations--)
		MPI_Allreduce(process->terms, process->sums, process->term_count, MPI_DOUBLE,
			      MPI_SUM, MPI_COMM_WORLD);
}

static void verify_allreduce(const struct process *process)
{
	double rank_sum = process->ranks * (process->ranks + 1.0) / 2;

	for (int i = 0; i < process->term_count; i++)
		if (process->sums[i] != rank_sum * (i + 1))
			fail("wrong sum: element %d is %g, not %g", i, process->sums[i],
			     rank_sum * (i + 1));
}

static const struct test tests[] = {
	{"latency", prepare_latency, run_latency, verify_latency},
	{"bandwidth", prepare_stream, run_stream, verify_stream},
	{"allreduce", prepare_allreduce, run_allreduce, verify_allreduce},
};

static const struct test *find_test(const char *name)
{
	for (size_t i = 0; i < ARRAY_LENGTH(tests); i++)
		if (!strcasecmp(name, tests[i].name))
			return &tests[i];
	fail_usage("TESTS: '%s' is not latency, bandwidth or allreduce", name);
}

static void measure(const struct test *test, size_t size, double budget)
{
	struct pacer pacer = pacer_start(budget);
	struct process process = {0};
	double elapsed;

	MPI_Comm_rank(MPI_COMM_WORLD, &process.rank);
	MPI_Comm_size(MPI_COMM_WORLD, &process.ranks);
	if (process.ranks < 2)
		fail_usage("at least two ranks are needed");

	size_t messages = test->prepare(&process, size);

	do {
		MPI_Barrier(MPI_COMM_WORLD);

		double start = clock_seconds();

		test->run(&process, pacer.iterations);
		elapsed = clock_seconds() - start;
		/* With rank 0's time, every rank's pacer takes the same decision. */
		MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	} while (!pacer_finished(&pacer, elapsed));
	test->verify(&process);

	messages *= pacer.iterations;
	if (process.rank == 0)
		printf("%s,%zu,%.2f,%zu\n", test->name, size, 1e9 * elapsed / (double)messages,
		       messages);
	free(process.payloads.memory);
	free(process.terms);
	free(process.sums);
}

int main(int argc, char **argv)
{
	const struct test *chosen[LIST_CAPACITY];
	struct number_list sizes;
	struct word_list names;
	int ranks;
	int rank;

	if (argc < 3 || argc > 4)
		fail_usage("usage: mpi_bench TESTS SIZES [TIME], such as "
			   "mpi_bench latency,bandwidth,allreduce 8,1k-1m 50ms");
	parse_words("TESTS", argv[1], &names);
	for (size_t i = 0; i < names.count; i++)
		chosen[i] = find_test(names.words[i]);
	parse_numbers("SIZES", argv[2], 1, MAX_MPI_SIZE, &sizes);

	double budget = argc == 4 ? parse_seconds("TIME", argv[3]) : DEFAULT_BUDGET_SECONDS;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if ((unsigned)ranks <= allowed_cpu_count())
		pin_to_cpu(rank);
	if (rank == 0)
		puts("test,size,ns_per_message,messages");
	for (size_t test = 0; test < names.count; test++)
		for (size_t i = 0; i < sizes.count; i++)
			measure(chosen[test], sizes.values[i], budget);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
