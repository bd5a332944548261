/*
 * mpi_bench TESTS SIZES [TIME [VARIATIONS]]: times MPI, and prints CSV. The tests and variations
 * mirror those of weft_bench. All ranks take part in incast and allreduce; else only 0 and 1.
 */
#include <mpi.h>
#include <strings.h>

#include "cpu.h"
#include "fail.h"
#include "parse.h"
#include "payload.h"
#include "timing.h"

#define MAX_MPI_SIZE ((size_t)1 << 30)
#define MPI_VARIATIONS (VARY_COLD | VARY_UNALIGNED | VARY_WILDCARDS | VARY_THREAD_SAFE)

enum {
	TAG_DATA,
	TAG_SIGNAL,
	HALVES = 2,
};

struct process {
	int rank;
	int ranks;
	unsigned variations;
	struct payloads payloads;
	double *terms;
	double *sums;
	int term_count;
	MPI_Win window;
	uint64_t accumulations;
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
	size_t memory_size = payloads_memory_size(size, slots, process->variations);

	payloads_init(&process->payloads, allocate(1, memory_size), memory_size, process->rank != 0,
		      process->variations);
	payloads_arrange(&process->payloads, size, slots);
}

static int source_of(const struct process *process)
{
	return process->variations & VARY_WILDCARDS ? MPI_ANY_SOURCE : !process->rank;
}

static int data_tag(const struct process *process)
{
	return process->variations & VARY_WILDCARDS ? MPI_ANY_TAG : TAG_DATA;
}

static void next_buffers(struct payloads *payloads)
{
	if (payloads->variations & VARY_COLD) {
		payloads_next_outgoing_set(payloads);
		payloads_next_incoming_set(payloads);
	}
}

static size_t prepare_latency(struct process *process, size_t size)
{
	make_payloads(process, size, 1);
	return 2;
}

static void run_latency(struct process *process, uint64_t iterations)
{
	struct payloads *payloads = &process->payloads;
	int size = (int)payloads->size;
	int rank = process->rank;

	if (rank > 1)
		return;
	payloads_spoil(payloads, iterations);
	while (iterations--) {
		next_buffers(payloads);
		if (rank == 0)
			MPI_Send(payloads->outgoing, size, MPI_BYTE, 1, TAG_DATA, MPI_COMM_WORLD);
		MPI_Recv(payloads->incoming, size, MPI_BYTE, source_of(process), data_tag(process),
			 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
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
	struct payloads *payloads = &process->payloads;
	int count = (int)payloads->slots / HALVES;
	int size = (int)payloads->size;
	MPI_Request requests[DEFAULT_WINDOW];

	if (process->rank > 1)
		return;
	payloads_spoil(payloads, iterations);
	for (uint64_t step = 0; step < HALVES * (iterations + 1); step++) {
		int first = (int)(step % HALVES) * count;
		int end = step < HALVES * iterations ? first + count : first;

		if (!first && end)
			next_buffers(payloads);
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
				MPI_Irecv(payload_to_receive(payloads, slot), size, MPI_BYTE,
					  source_of(process), data_tag(process), MPI_COMM_WORLD,
					  &requests[slot]);
			MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_SIGNAL, MPI_COMM_WORLD);
		}
	}
}

static void verify_stream(const struct process *process)
{
	if (process->rank == 1)
		payloads_verify(&process->payloads);
}

static size_t prepare_incast(struct process *process, size_t size)
{
	make_payloads(process, size, 1);
	return process->ranks - 1;
}

static void run_incast(struct process *process, uint64_t iterations)
{
	struct payloads *payloads = &process->payloads;
	uint64_t count = process->rank ? iterations : iterations * (process->ranks - 1);
	int size = (int)payloads->size;

	payloads_spoil(payloads, count);
	while (count--) {
		next_buffers(payloads);
		if (process->rank)
			MPI_Send(payloads->outgoing, size, MPI_BYTE, 0, TAG_DATA, MPI_COMM_WORLD);
		else
			MPI_Recv(payloads->incoming, size, MPI_BYTE, MPI_ANY_SOURCE, TAG_DATA,
				 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void verify_incast(const struct process *process)
{
	if (process->rank == 0)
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

static void verify_sums(const struct process *process, double factor)
{
	for (int i = 0; i < process->term_count; i++)
		if (process->sums[i] != factor * (i + 1))
			fail("wrong sum: element %d is %g, not %g", i, process->sums[i],
			     factor * (i + 1));
}

static void verify_allreduce(const struct process *process)
{
	verify_sums(process, process->ranks * (process->ranks + 1.0) / 2);
}

static size_t prepare_accumulate(struct process *process, size_t size)
{
	prepare_allreduce(process, size);
	MPI_Win_create(process->sums, (MPI_Aint)(process->term_count * sizeof(double)),
		       sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &process->window);
	return 1;
}

/* The target makes progress in the broadcast that follows each batch. */
static void run_accumulate(struct process *process, uint64_t iterations)
{
	process->accumulations += iterations;
	if (process->rank)
		return;
	MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, process->window);
	while (iterations--) {
		MPI_Accumulate(process->terms, process->term_count, MPI_DOUBLE, 1, 0,
			       process->term_count, MPI_DOUBLE, MPI_SUM, process->window);
		MPI_Win_flush(1, process->window);
	}
	MPI_Win_unlock(1, process->window);
}

static void verify_accumulate(const struct process *process)
{
	verify_sums(process, process->rank == 1 ? (double)process->accumulations : 0);
}

static const struct test tests[] = {
	{"latency", prepare_latency, run_latency, verify_latency},
	{"bandwidth", prepare_stream, run_stream, verify_stream},
	{"incast", prepare_incast, run_incast, verify_incast},
	{"allreduce", prepare_allreduce, run_allreduce, verify_allreduce},
	{"accumulate", prepare_accumulate, run_accumulate, verify_accumulate},
};

static const struct test *find_test(const char *name)
{
	for (size_t i = 0; i < ARRAY_LENGTH(tests); i++)
		if (!strcasecmp(name, tests[i].name))
			return &tests[i];
	fail_usage("TESTS: '%s' is not latency, bandwidth, incast, allreduce or accumulate", name);
}

static unsigned parse_variations(char *text)
{
	struct word_list names;
	unsigned flags = 0;

	parse_words("VARIATIONS", text, &names);
	for (size_t name = 0; name < names.count; name++) {
		unsigned flag = 0;

		for (size_t i = 0; i < variation_count; i++)
			if (!strcasecmp(names.words[name], variations[i].name))
				flag = variations[i].flag & MPI_VARIATIONS;
		if (!flag)
			fail_usage(
				"VARIATIONS: '%s' is not cold, unaligned, wildcards or thread-safe",
				names.words[name]);
		flags |= flag;
	}
	return flags;
}

static void print_figure(const struct process *process, const char *test, size_t size,
			 double seconds, size_t messages)
{
	if (process->rank == 0)
		print_csv_line(test, size, seconds, messages);
}

static void measure(struct process process, const struct test *test, size_t size, double budget)
{
	struct pacer pacer = pacer_start(budget);
	size_t messages = test->prepare(&process, size);
	double elapsed;

	do {
		MPI_Barrier(MPI_COMM_WORLD);

		double start = clock_seconds();

		test->run(&process, pacer.iterations);
		elapsed = clock_seconds() - start;
		/* With rank 0's time, every rank's pacer takes the same decision. */
		MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	} while (!pacer_finished(&pacer, elapsed));
	if (process.window != MPI_WIN_NULL)
		MPI_Win_free(&process.window);
	test->verify(&process);
	print_figure(&process, test->name, size, elapsed, messages * pacer.iterations);
	free(process.payloads.memory);
	free(process.terms);
	free(process.sums);
}

/* Every run reports how long MPI_Init took, and the round trip after it. */
static void start_up(struct process *process)
{
	int level =
		process->variations & VARY_THREAD_SAFE ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
	double start = clock_seconds();
	int provided;

	MPI_Init_thread(NULL, NULL, level, &provided);

	double initialized = clock_seconds();

	MPI_Comm_rank(MPI_COMM_WORLD, &process->rank);
	MPI_Comm_size(MPI_COMM_WORLD, &process->ranks);
	if (process->ranks < 2)
		fail_usage("at least two ranks are needed");
	if (provided < level)
		fail("this MPI has no MPI_THREAD_MULTIPLE");
	if ((unsigned)process->ranks <= allowed_cpu_count())
		pin_to_cpu(process->rank);
	print_figure(process, "startup", 0, initialized - start, 1);

	struct process first = {.rank = process->rank};

	prepare_latency(&first, sizeof(uint64_t));
	start = clock_seconds();
	run_latency(&first, 1);
	print_figure(process, "first", sizeof(uint64_t), clock_seconds() - start, 1);
	verify_latency(&first);
	free(first.payloads.memory);
}

int main(int argc, char **argv)
{
	const struct test *chosen[LIST_CAPACITY];
	struct process process = {.window = MPI_WIN_NULL};
	struct number_list sizes;
	struct word_list names;

	if (argc < 3 || argc > 5)
		fail_usage("usage: mpi_bench TESTS SIZES [TIME [VARIATIONS]], such as "
			   "mpi_bench latency,bandwidth,allreduce 8,1k-1m 50ms");
	parse_words("TESTS", argv[1], &names);
	for (size_t i = 0; i < names.count; i++)
		chosen[i] = find_test(names.words[i]);
	parse_numbers("SIZES", argv[2], 1, MAX_MPI_SIZE, &sizes);

	double budget = argc > 3 ? parse_seconds("TIME", argv[3]) : DEFAULT_BUDGET_SECONDS;

	if (argc > 4)
		process.variations = parse_variations(argv[4]);
	start_up(&process);
	for (size_t test = 0; test < names.count; test++)
		for (size_t i = 0; i < sizes.count; i++)
			measure(process, chosen[test], sizes.values[i], budget);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
