/* Starts two pinned workers, holds them to their deadlines, and checks how they ended. */
#include "pair.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fail.h"

enum {
	/* Warm-up and a repeated batch can take this many budgets with nothing amiss. */
	BUDGETS_ALLOWED = 4,
	GRACE_MILLISECONDS = 2000,
};

struct pair {
	pid_t pids[SIDES]; /* 0 once reaped */
	struct pollfd pipes[SIDES];
	FILE *output;
	int failed_status;
};

enum event {
	EVENT_OUTCOME,
	EVENT_BOTH_FINISHED,
	EVENT_WORKER_FAILED,
	EVENT_DEADLINE,
};

static cpu_set_t cpu_of_side(unsigned side)
{
	cpu_set_t allowed;
	cpu_set_t chosen;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		fail_errno("sched_getaffinity");
	if (CPU_COUNT(&allowed) < SIDES)
		fail("two CPUs are needed, but this process may run on only one");
	CPU_ZERO(&chosen);
	for (unsigned cpu = 0, seen = 0; seen <= side; cpu++)
		if (CPU_ISSET(cpu, &allowed) && seen++ == side)
			CPU_SET(cpu, &chosen);
	return chosen;
}

static void start_worker(struct pair *pair, const struct job *job, unsigned side,
			 const int sockets[SIDES])
{
	cpu_set_t cpu = cpu_of_side(side);
	pid_t parent = getpid();
	int ends[2];

	if (pipe(ends) || (pair->pids[side] = fork()) < 0)
		fail_errno("cannot start a worker");
	if (pair->pids[side]) {
		close(ends[1]);
		pair->pipes[side] = (struct pollfd){.fd = ends[0], .events = POLLIN};
		return;
	}

	struct worker worker = {
		.side = side, .peer_socket = sockets[side], .outcome_pipe = ends[1]};

	close(sockets[!side]);
	/* A worker spins, so it must not outlive the parent. */
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != parent ||
	    sched_setaffinity(0, sizeof(cpu), &cpu) ||
	    dup2(fileno(pair->output), STDERR_FILENO) < 0)
		fail_errno("cannot set up a worker");
	worker_run(&worker, job);
	exit(EXIT_SUCCESS);
}

static void start_pair(struct pair *pair, const struct job *job)
{
	int output = memfd_create("worker output", 0);
	int sockets[SIDES];

	if (output < 0 || fcntl(output, F_SETFL, O_APPEND) || !(pair->output = fdopen(output, "r")))
		fail_errno("cannot capture the workers' output");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets))
		fail_errno("socketpair");
	fflush(stdout);
	for (unsigned side = 0; side < SIDES; side++)
		start_worker(pair, job, side, sockets);
	close(sockets[0]);
	close(sockets[1]);
}

static int reap(struct pair *pair, unsigned side)
{
	int status;

	if (waitpid(pair->pids[side], &status, 0) < 0)
		fail_errno("waitpid");
	close(pair->pipes[side].fd);
	pair->pipes[side].fd = -1;
	pair->pids[side] = 0;
	return status;
}

/* SIGTERM comes first so that a provider can remove its files from /dev/shm. */
static void stop_workers(struct pair *pair)
{
	for (unsigned side = 0; side < SIDES; side++)
		if (pair->pids[side])
			kill(pair->pids[side], SIGTERM);
	for (unsigned side = 0; side < SIDES; side++) {
		struct pollfd hang_up = {.fd = pair->pipes[side].fd};

		if (!pair->pids[side])
			continue;
		if (poll(&hang_up, 1, GRACE_MILLISECONDS) != 1)
			kill(pair->pids[side], SIGKILL);
		reap(pair, side);
	}
}

static enum event next_event(struct pair *pair, double seconds, struct outcome *outcome)
{
	while (pair->pids[0] || pair->pids[1]) {
		int ready = poll(pair->pipes, SIDES, (int)(seconds * 1e3) + 1);

		if (ready < 0)
			fail_errno("poll");
		if (!ready)
			return EVENT_DEADLINE;

		/* Side 0 first: its outcomes precede anything that side 1 has to say. */
		unsigned side = pair->pipes[0].revents ? 0 : 1;

		if (read(pair->pipes[side].fd, outcome, sizeof(*outcome)) == sizeof(*outcome))
			return EVENT_OUTCOME;
		pair->failed_status = reap(pair, side);
		if (pair->failed_status)
			return EVENT_WORKER_FAILED;
	}
	return EVENT_BOTH_FINISHED;
}

static _Noreturn void fail_job(const struct job *job, size_t done, int status)
{
	const char *cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above";

	if (done == job->point_count)
		fail("%s failed while closing after %s (%s)", job->provider->label,
		     job->workload->name, cause);
	fail("%s failed in %s with messages of %zu bytes (%s)", job->provider->label,
	     job->workload->name, job->points[done].size, cause);
}

static void require_link(const struct job *job, const struct outcome *outcomes,
			 struct link_traffic traffic)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < job->point_count; i++)
		bytes += outcomes[i].bytes;
	if (traffic.sent < bytes || traffic.received < bytes)
		fail("%s: %s moved %" PRIu64 " bytes, but the %s link reports %" PRIu64
		     " sent and %" PRIu64 " received",
		     job->provider->label, job->workload->name, bytes, job->provider->link,
		     traffic.sent, traffic.received);
}

size_t pair_run(const struct job *job, struct outcome *outcomes)
{
	double allowance = job->options->deadline + BUDGETS_ALLOWED * job->options->budget;
	struct outcome outcome;
	struct pair pair = {0};
	enum event event;
	size_t done = 0;

	start_pair(&pair, job);
	while ((event = next_event(&pair, allowance, &outcome)) == EVENT_OUTCOME) {
		outcomes[done] = outcome;
		if (outcome.reason[0])
			break;
		done++;
	}
	stop_workers(&pair);
	rewind(pair.output);

	struct link_traffic traffic = provider_read_output(job->provider, pair.output);

	fclose(pair.output);
	if (event == EVENT_WORKER_FAILED)
		fail_job(job, done, pair.failed_status);
	if (event == EVENT_DEADLINE && done == job->point_count)
		fail("%s hung while closing after %s", job->provider->label, job->workload->name);
	if (event == EVENT_DEADLINE)
		snprintf(outcomes[done].reason, sizeof(outcomes[done].reason),
			 "missed the deadline of %g s", job->options->deadline);
	if (event == EVENT_BOTH_FINISHED && job->provider->link)
		require_link(job, outcomes, traffic);
	return done;
}
