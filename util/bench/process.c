/* Starts, pins, hears and ends worker processes. */
#include "process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "cpu.h"
#include "fail.h"

enum {
	GRACE_MILLISECONDS = 2000,
};

bool process_start(struct process *process, unsigned cpu_rank)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		fail_errno("cannot start a worker");
	process->pid = child_start(SIGTERM);
	if (process->pid) {
		close(ends[1]);
		process->pipe = ends[0];
		return false;
	}
	close(ends[0]);
	outcome_set_pipe(ends[1]);
	pin_to_cpu(cpu_rank);
	return true;
}

bool process_read(const struct process *process, struct outcome *outcome)
{
	for (size_t got = 0; got < sizeof(*outcome);) {
		ssize_t length = read(process->pipe, (char *)outcome + got, sizeof(*outcome) - got);

		if (length <= 0)
			return false;
		got += length;
	}
	outcome->reason[REASON_CAPACITY - 1] = '\0';
	return true;
}

int process_reap(struct process *process)
{
	int status = 0;

	if (process->pid && waitpid(process->pid, &status, 0) < 0)
		fail_errno("waitpid");
	close(process->pipe);
	process->pipe = -1;
	return status;
}

/* SIGTERM comes first so that a provider can remove its files from /dev/shm. */
void process_stop(struct process *process)
{
	struct pollfd hang_up = {.fd = process->pipe};

	if (process->pipe < 0)
		return;
	if (process->pid && !kill(process->pid, SIGTERM) &&
	    poll(&hang_up, 1, GRACE_MILLISECONDS) != 1)
		kill(process->pid, SIGKILL);
	process_reap(process);
}
