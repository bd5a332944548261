/* A pinned child process that reports outcomes through a pipe. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "outcome.h"

struct process {
	pid_t pid; /* 0 if it runs on another host */
	int pipe;  /* -1 once it has ended */
};

/* Like fork, this returns twice: true in the child, which runs on the CPU of that rank. */
bool process_start(struct process *process, unsigned cpu_rank);

/* False at the end of the pipe. */
bool process_read(const struct process *process, struct outcome *outcome);

/* Waits for the end, and returns the wait status. */
int process_reap(struct process *process);

/* Ends the process, unless it has ended. */
void process_stop(struct process *process);
