/* Calibrates, times and checks each point, in step with the other worker. */
#include "worker.h"

#include "timing.h"

static void barrier(struct worker *worker)
{
	worker_swap_notes(worker, (struct note){0});
}

/* Side 0 decides how long the next batch is; 0 means that there is none. */
static uint64_t agree_on_iterations(struct worker *worker, uint64_t proposal)
{
	struct note answer = worker_swap_notes(worker, (struct note){.iterations = proposal});

	return worker->side == 0 ? proposal : answer.iterations;
}

struct batch {
	uint64_t messages;
	double seconds;
	double cpu_seconds;
};

static struct batch run_batch(struct worker *worker, const struct workload *workload,
			      uint64_t iterations)
{
	struct payloads *payloads = &worker->endpoint.payloads;
	unsigned directions = workload->traffic == TRAFFIC_BOTH_WAYS ? SIDES : 1;
	struct batch batch = {.messages = iterations * payloads->slots * directions};

	payloads_spoil(payloads, iterations);
	if (workload->prepare)
		workload->prepare(worker, iterations);
	barrier(worker);

	double cpu_start = cpu_seconds();
	double start = clock_seconds();

	workload->run(worker, iterations);
	batch.seconds = clock_seconds() - start;
	batch.cpu_seconds = cpu_seconds() - cpu_start;
	if (workload->check)
		workload->check(worker, iterations);
	return batch;
}

static double cost_of(const struct worker *worker, enum figure figure, struct batch batch)
{
	switch (figure) {
	case FIGURE_CPU:
		return 100 * batch.cpu_seconds / batch.seconds;
	case FIGURE_FIRST:
		return 1e9 * (worker->connect_seconds + batch.seconds);
	case FIGURE_STARTUP:
		return 1e9 * worker->startup_seconds;
	default:
		return 1e9 * batch.seconds / (double)batch.messages;
	}
}

static struct outcome measure(struct worker *worker, const struct job *job, struct point point)
{
	const struct workload *workload = job->workload;
	bool once = workload->figure == FIGURE_FIRST || workload->figure == FIGURE_STARTUP;
	size_t max_size = worker->endpoint.info->ep_attr->max_msg_size;
	struct pacer pacer = pacer_start(job->options->budget);
	struct outcome outcome = {0};
	uint64_t iterations = pacer.iterations;

	if (point.size > max_size)
		give_up(OUTCOME_CANNOT_RUN_POINT, "its largest message is %zu bytes", max_size);
	payloads_arrange(&worker->endpoint.payloads, point.size, point.slots);
	while (iterations) {
		struct batch batch = run_batch(worker, workload, iterations);
		bool finished =
			once || (worker->side == 0 && pacer_finished(&pacer, batch.seconds));

		outcome.cost = cost_of(worker, workload->figure, batch);
		if (workload->needs.caps & FI_TAGGED)
			outcome.bytes += batch.messages * point.size;
		iterations = agree_on_iterations(worker, finished ? 0 : pacer.iterations);
	}
	if (workload->traffic & 1u << worker->side)
		payloads_verify(&worker->endpoint.payloads);
	barrier(worker);
	return outcome;
}

void worker_run(const struct job *job, unsigned side, int peer_socket)
{
	struct worker worker = {.side = side, .peer_socket = peer_socket};

	worker_open(&worker, job);
	for (size_t i = 0; i < job->point_count; i++) {
		struct outcome outcome = measure(&worker, job, job->points[i]);

		if (side == 0)
			outcome_send(&outcome);
	}
	worker_close(&worker);
}
