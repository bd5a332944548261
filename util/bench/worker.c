/* The life of a worker: meet the peer, then calibrate, time and check each point in step with it.
 */
#include "worker.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fail.h"
#include "timing.h"

static void send_outcome(const struct worker *worker, const struct outcome *outcome)
{
	if (write(worker->outcome_pipe, outcome, sizeof(*outcome)) != sizeof(*outcome))
		fail_errno("cannot report a result");
}

void worker_give_up(struct worker *worker, const char *format, ...)
{
	struct outcome outcome = {0};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(outcome.reason, sizeof(outcome.reason), format, arguments);
	va_end(arguments);
	send_outcome(worker, &outcome);
	for (;;)
		pause();
}

/* What the workers tell each other outside the fabric. */
struct note {
	struct address address;
	uint64_t iterations;
};

/* Also a barrier. It keeps polling, since the peer's last operations may need our progress. */
static struct note swap_notes(struct worker *worker, struct note note)
{
	ssize_t length = send(worker->peer_socket, &note, sizeof(note), MSG_NOSIGNAL);

	if (length == sizeof(note))
		while ((length = recv(worker->peer_socket, &note, sizeof(note), MSG_DONTWAIT)) <
			       0 &&
		       errno == EAGAIN)
			endpoint_poll(&worker->endpoint);
	if (length != sizeof(note))
		fail("the other process has gone");
	return note;
}

static void barrier(struct worker *worker)
{
	swap_notes(worker, (struct note){0});
}

/* Side 0 decides how long the next batch is; 0 means that there is none. */
static uint64_t agree_on_iterations(struct worker *worker, uint64_t proposal)
{
	struct note answer = swap_notes(worker, (struct note){.iterations = proposal});

	return worker->side == 0 ? proposal : answer.iterations;
}

static struct outcome measure(struct worker *worker, const struct job *job, struct point point)
{
	struct payloads *payloads = &worker->endpoint.payloads;
	bool both_ways = job->workload->traffic == TRAFFIC_BOTH_WAYS;
	size_t max_size = worker->endpoint.info->ep_attr->max_msg_size;
	struct pacer pacer = pacer_start(job->options->budget);
	struct outcome outcome = {0};
	uint64_t iterations = pacer.iterations;

	if (point.size > max_size)
		worker_give_up(worker, "its largest message is %zu bytes", max_size);
	payloads_arrange(payloads, point.size, point.slots);
	while (iterations) {
		uint64_t messages = iterations * point.slots * (both_ways ? SIDES : 1);

		payloads_spoil(payloads);
		barrier(worker);

		double start = clock_seconds();

		job->workload->run(worker, iterations);

		double elapsed = clock_seconds() - start;
		bool finished = worker->side == 0 && pacer_finished(&pacer, elapsed);

		outcome.nanoseconds = elapsed * 1e9 / (double)messages;
		outcome.bytes += messages * point.size;
		iterations = agree_on_iterations(worker, finished ? 0 : pacer.iterations);
	}
	if (both_ways || worker->side == 1)
		payloads_verify(payloads);
	barrier(worker);
	return outcome;
}

static void connect_to_peer(struct worker *worker, const struct job *job)
{
	struct endpoint_request request = {
		.provider = job->provider->name,
		.threading = job->options->threading,
		.side = worker->side,
		.touch = job->options->touch,
	};

	for (size_t i = 0; i < job->point_count; i++) {
		struct point point = job->points[i];
		size_t footprint = payloads_footprint(point.size, point.slots);

		if (footprint > request.payload_capacity)
			request.payload_capacity = footprint;
		if (point.slots > request.max_slots)
			request.max_slots = point.slots;
	}
	provider_set_environment(job->provider);
	endpoint_init(&worker->endpoint, &request);

	struct note peer =
		swap_notes(worker, (struct note){.address = endpoint_address(&worker->endpoint)});

	endpoint_set_peer(&worker->endpoint, &peer.address);
}

void worker_run(struct worker *worker, const struct job *job)
{
	connect_to_peer(worker, job);
	for (size_t i = 0; i < job->point_count; i++) {
		struct outcome outcome = measure(worker, job, job->points[i]);

		if (worker->side == 0)
			send_outcome(worker, &outcome);
	}
	endpoint_fini(&worker->endpoint);
}
