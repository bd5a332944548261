/* Starts two workers, holds them to their deadlines, and checks how they ended. */
#include "pair.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cpu.h"
#include "fail.h"
#include "network.h"
#include "process.h"
#include "request.h"

enum {
	/* Warm-up and a repeated batch can take this many budgets with nothing amiss. */
	BUDGETS_ALLOWED = 4,
};

struct pair {
	struct process workers[SIDES];
	FILE *output;
	const char *failure;
};

enum event {
	EVENT_OUTCOME,
	EVENT_BOTH_FINISHED,
	EVENT_WORKER_FAILED,
	EVENT_DEADLINE,
};

static void start_worker(struct pair *pair, const struct job *job, unsigned side, int socket)
{
	if (process_start(&pair->workers[side], side)) {
		if (dup2(fileno(pair->output), STDERR_FILENO) < 0)
			fail_errno("cannot capture a worker's output");
		worker_run(job, side, socket);
		exit(EXIT_SUCCESS);
	}
	close(socket);
}

static void start_here(struct pair *pair, const struct job *job)
{
	int sockets[SIDES];

	if (allowed_cpu_count() < SIDES)
		fail("two CPUs are needed, but this process may run on only one");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		fail_errno("socketpair");
	for (unsigned side = 0; side < SIDES; side++)
		start_worker(pair, job, side, sockets[side]);
}

/* The first connection stands in for the remote worker's pipe; the second joins the workers. */
static void start_with_server(struct pair *pair, const struct job *job)
{
	pair->workers[1].pipe = network_connect(job->options->server);
	request_send(pair->workers[1].pipe, job);
	start_worker(pair, job, 0, network_connect(job->options->server));
}

static FILE *open_capture(void)
{
	int fd = memfd_create("worker output", MFD_CLOEXEC);
	FILE *file = fd < 0 || fcntl(fd, F_SETFL, O_APPEND) ? NULL : fdopen(fd, "r");

	if (!file)
		fail_errno("cannot capture the workers' output");
	return file;
}

static enum event next_event(struct pair *pair, double seconds, struct outcome *outcome)
{
	while (pair->workers[0].pipe >= 0 || pair->workers[1].pipe >= 0) {
		struct pollfd pipes[SIDES] = {{pair->workers[0].pipe, POLLIN, 0},
					      {pair->workers[1].pipe, POLLIN, 0}};
		int ready = poll(pipes, SIDES, (int)(seconds * 1e3) + 1);

		if (ready < 0)
			fail_errno("poll");
		if (!ready)
			return EVENT_DEADLINE;

		/* Side 0 first: its outcomes precede anything that side 1 has to say. */
		struct process *worker = &pair->workers[pipes[0].revents ? 0 : 1];

		if (process_read(worker, outcome)) {
			pair->failure = "see the server's output";
			return outcome->kind == OUTCOME_FAILED ? EVENT_WORKER_FAILED
							       : EVENT_OUTCOME;
		}

		int status = process_reap(worker);

		pair->failure = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above";
		if (status)
			return EVENT_WORKER_FAILED;
	}
	return EVENT_BOTH_FINISHED;
}

static _Noreturn void fail_job(const struct job *job, size_t done, const char *cause)
{
	if (done == job->point_count)
		fail("%s failed while closing after %s (%s)", job->provider->label,
		     job->workload->name, cause);
	fail("%s failed in %s with messages of %zu bytes (%s)", job->provider->label,
	     job->workload->name, job->points[done].size, cause);
}

/* NULL stands for any link: between hosts, Weft chooses. */
static const char *expected_link(const struct job *job)
{
	if (job->provider->link || job->options->server)
		return job->provider->link;
	return "shm";
}

/* Each worker here has counted every byte once, as sent or as received. */
static void require_link(const struct job *job, const struct outcome *outcomes,
			 struct link_traffic traffic)
{
	const char *link = expected_link(job) ? expected_link(job) : "any link";
	uint64_t bytes = 0;

	for (size_t i = 0; i < job->point_count; i++)
		bytes += outcomes[i].bytes * (job->options->server ? 1 : SIDES);
	if (!traffic.reports)
		fail("%s: after %s, Weft reports no peer on %s", job->provider->label,
		     job->workload->name, link);
	if (traffic.bytes < bytes)
		fail("%s: %s sent and received %" PRIu64 " bytes, but Weft reports %" PRIu64
		     " on %s",
		     job->provider->label, job->workload->name, bytes, traffic.bytes, link);
}

size_t pair_run(const struct job *job, struct outcome *outcomes)
{
	double allowance = job->options->deadline + BUDGETS_ALLOWED * job->options->budget;
	struct pair pair = {.output = open_capture()};
	struct outcome outcome;
	enum event event;
	size_t done = 0;

	if (job->options->server)
		start_with_server(&pair, job);
	else
		start_here(&pair, job);
	while ((event = next_event(&pair, allowance, &outcome)) == EVENT_OUTCOME) {
		if (done == job->point_count)
			fail("%s: more results than measurements", job->provider->label);
		outcomes[done] = outcome;
		if (outcome.kind != OUTCOME_MEASURED)
			break;
		done++;
	}
	for (unsigned side = 0; side < SIDES; side++)
		process_stop(&pair.workers[side]);
	rewind(pair.output);

	struct link_traffic traffic = provider_read_output(pair.output, expected_link(job));

	fclose(pair.output);
	if (event == EVENT_WORKER_FAILED)
		fail_job(job, done, pair.failure);
	if (event == EVENT_DEADLINE && done == job->point_count)
		fail("%s hung while closing after %s", job->provider->label, job->workload->name);
	if (event == EVENT_DEADLINE) {
		outcomes[done].kind = OUTCOME_CANNOT_RUN_POINT;
		snprintf(outcomes[done].reason, sizeof(outcomes[done].reason),
			 "missed the deadline of %g s", job->options->deadline);
	}
	if (event == EVENT_BOTH_FINISHED && job->provider->is_weft)
		require_link(job, outcomes, traffic);
	return done;
}
