/* How a worker meets the other: its endpoints, their connections, and the notes between them. */
#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fail.h"
#include "network.h"
#include "timing.h"
#include "worker.h"

enum {
	SECONDS_TO_BE_STOPPED = 3,
};

void worker_poll_all(struct worker *worker)
{
	endpoint_poll(&worker->endpoint);
	for (size_t i = 0; i < worker->crowd_size; i++)
		endpoint_poll(&worker->crowd[i]);
}

/* Whoever started the other process knows why it has gone, and is about to stop this one too. */
static _Noreturn void await_stop(void)
{
	sleep(SECONDS_TO_BE_STOPPED);
	fail("the other process has gone");
}

struct note worker_swap_notes(struct worker *worker, struct note note)
{
	ssize_t length = send(worker->peer_socket, &note, sizeof(note), MSG_NOSIGNAL);

	for (size_t got = 0; length > 0 && got < sizeof(note); got += length) {
		while ((length = recv(worker->peer_socket, (char *)&note + got, sizeof(note) - got,
				      MSG_DONTWAIT)) < 0 &&
		       errno == EAGAIN)
			worker_poll_all(worker);
	}
	if (length <= 0)
		await_stop();
	return note;
}

static struct address swap_addresses(struct worker *worker, const struct endpoint *endpoint)
{
	return worker_swap_notes(worker, (struct note){.address = endpoint_address(endpoint)})
		.address;
}

static void signal_polling_all(struct worker *worker, struct endpoint *endpoint, fi_addr_t peer)
{
	ssize_t status;

	while ((status = endpoint_try_signal(endpoint, peer)) == -FI_EAGAIN)
		worker_poll_all(worker);
	require_success("fi_inject", status);
}

/* A message each way makes the provider set up whatever it keeps for a peer. */
static void greet(struct worker *worker, struct endpoint *member)
{
	struct address counterpart = swap_addresses(worker, member);
	fi_addr_t peer = endpoint_insert(&worker->endpoint, &counterpart);

	endpoint_expect_signal(&worker->endpoint, LANE_SIGNAL);
	endpoint_expect_signal(member, LANE_SIGNAL);
	worker_swap_notes(worker, (struct note){0});
	signal_polling_all(worker, member, member->peer);
	signal_polling_all(worker, &worker->endpoint, peer);
	while (worker->endpoint.pending[LANE_SIGNAL] || member->pending[LANE_SIGNAL])
		worker_poll_all(worker);
}

static void open_crowd(struct worker *worker, struct endpoint_request request,
		       const struct address *other_side)
{
	size_t size = request.peer_count - 1;
	struct rlimit files;

	if (!size)
		return;
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	worker->crowd = allocate(size, sizeof(*worker->crowd));
	request.peer_count = 1;
	while (worker->crowd_size < size) {
		struct endpoint *member = &worker->crowd[worker->crowd_size++];

		endpoint_init(member, &request);
		endpoint_connect(member, other_side);
		endpoint_adopt(member, &worker->endpoint.payloads);
		greet(worker, member);
	}
}

static void share_payloads(struct worker *worker, const struct job *job)
{
	struct endpoint *endpoint = &worker->endpoint;
	bool from_heap = endpoint->variations & VARY_HEAP && job->provider->is_weft;
	struct payloads payloads;
	size_t size = 0;

	for (size_t i = 0; i < job->point_count; i++)
		size = MAX(size, payloads_memory_size(job->points[i].size, job->points[i].slots,
						      endpoint->variations));
	memory_init(&worker->memory, size, from_heap ? endpoint->domain : NULL);
	payloads_init(&payloads, worker->memory.bytes, size, worker->side, endpoint->variations);

	struct note note = {.region = endpoint_adopt(endpoint, &payloads)};

	worker->peer_region = worker_swap_notes(worker, note).region;
}

void worker_open(struct worker *worker, const struct job *job)
{
	const struct options *options = job->options;
	struct node node = network_local_node(worker->peer_socket);
	struct endpoint_request request = {
		.provider = job->provider,
		.node = node.text,
		.needs = job->workload->needs,
		.variations = options->variations | job->workload->implies,
		.side = worker->side,
		.max_slots = LEAST_SLOTS,
		.peer_count = 1 + (options->peers ? options->peers : job->workload->default_peers),
	};

	for (size_t i = 0; i < job->point_count; i++)
		request.max_slots = MAX(request.max_slots, job->points[i].slots);
	provider_set_environment(job->provider, node.text);

	double start = clock_seconds();

	endpoint_init(&worker->endpoint, &request);
	worker->startup_seconds = clock_seconds() - start;

	struct address other_side = swap_addresses(worker, &worker->endpoint);

	start = clock_seconds();
	endpoint_connect(&worker->endpoint, &other_side);
	worker->connect_seconds = clock_seconds() - start;
	share_payloads(worker, job);
	open_crowd(worker, request, &other_side);
}

void worker_close(struct worker *worker)
{
	for (size_t i = 0; i < worker->crowd_size; i++)
		endpoint_fini(&worker->crowd[i]);
	free(worker->crowd);
	endpoint_stop(&worker->endpoint);
	memory_fini(&worker->memory);
	endpoint_fini(&worker->endpoint);
}
