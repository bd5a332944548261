/* The supervisor: forks a job's ranks, follows them to their end, and gives Check the verdict. */
#include "job.h"

#include "expect.h"
#include "report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_PATIENCE 20
#define MAX_SLOWDOWN 1000

struct run {
	const struct job *job;
	const struct link_config *config;
	bool heaps;
	struct board *board;
};

static unsigned slowdown(void)
{
	const char *text = getenv("BEHAVIOUR_SLOWDOWN");
	char *end;

	if (!text || !*text)
		return 1;

	long factor = strtol(text, &end, 10);

	expect_that(!*end && factor >= 1 && factor <= MAX_SLOWDOWN,
		    "BEHAVIOUR_SLOWDOWN=%s is no whole number from 1 to %d", text, MAX_SLOWDOWN);
	return factor;
}

unsigned job_patience(const struct job *job)
{
	return slowdown() * (job->patience ? job->patience : DEFAULT_PATIENCE);
}

static _Noreturn void run_rank(const struct run *run, int id)
{
	const struct job *job = run->job;
	struct rank self = {.id = id,
			    .count = job->ranks,
			    .config = run->config,
			    .heaps = run->heaps,
			    .board = run->board,
			    .patience = job_patience(job)};

	expect(dup2(run->board->ranks[id].log, STDERR_FILENO) >= 0);
	expect_ok(prctl(PR_SET_PDEATHSIG, SIGKILL));
	expect(signal(SIGALRM, SIG_DFL) != SIG_ERR);
	alarm(JOB_PATIENCES * self.patience);
	run->board->ranks[id].pid = getpid();

	link_config_apply(run->config);
	if (job->setting[0])
		set_setting(job->setting[0], job->setting[1]);
	rank_init(&self);
	if (job->prepare)
		job->prepare(&self);
	if (!job->unopened)
		rank_join(&self);
	job->body(&self);
	if (self.ep)
		rank_leave(&self);
	rank_fini(&self);
	exit(EXIT_SUCCESS);
}

static void kill_others(const struct run *run, const pid_t *pids, int failed)
{
	for (int id = 0; id < run->job->ranks; id++) {
		if (id != failed && run->board->ranks[id].state != RANK_GONE) {
			kill(pids[id], SIGKILL);
			waitpid(pids[id], NULL, 0);
		}
	}
}

static void print_logs(const struct run *run)
{
	for (int id = 0; id < run->job->ranks; id++) {
		char *log = log_read(run->board, id);

		if (*log)
			fprintf(stderr, "--- %s [%s] rank %d\n%s", tcase_name(), run->config->name,
				id, log);
		free(log);
	}
}

static void fail_job(const struct run *run, int id, int status)
{
	char *log = log_read(run->board, id);
	const char *failure = strstr(log, FAILURE_PREFIX);
	char cause[1024];

	if (failure)
		snprintf(cause, sizeof(cause), "%.*s", (int)strcspn(failure, "\n"), failure);
	else if (WIFEXITED(status))
		snprintf(cause, sizeof(cause), "exited with status %d", WEXITSTATUS(status));
	else if (WTERMSIG(status) == SIGALRM)
		snprintf(cause, sizeof(cause), "hung, or waited for a rank that did");
	else
		snprintf(cause, sizeof(cause), "died: %s", strsignal(WTERMSIG(status)));
	free(log);
	print_logs(run);
	ck_abort_msg("[%s%s] rank %d %s", run->config->name, run->heaps ? ", heaps" : "", id,
		     cause);
}

static bool ended_well(const struct board_entry *rank, int status)
{
	if (WIFEXITED(status))
		return WEXITSTATUS(status) == EXIT_SUCCESS;
	return WTERMSIG(status) == SIGKILL && rank->killed_on_purpose;
}

static void supervise(const struct run *run, const pid_t *pids)
{
	for (int alive = run->job->ranks; alive;) {
		int status;
		int id = 0;
		pid_t pid = waitpid(-1, &status, WUNTRACED);

		while (id < run->job->ranks && pids[id] != pid)
			id++;
		ck_assert_int_lt(id, run->job->ranks);

		struct board_entry *rank = &run->board->ranks[id];

		if (WIFSTOPPED(status)) {
			rank->state = RANK_STOPPED;
		} else if (ended_well(rank, status)) {
			rank->state = RANK_GONE;
			alive--;
		} else {
			/* Not shown as gone, lest the others go on to fail in its wake. */
			kill_others(run, pids, id);
			fail_job(run, id, status);
		}
		board_announce(run->board);
	}
}

static uint64_t messages_on(const struct run *run, const char *link)
{
	uint64_t total = 0;

	for (int id = 0; id < run->job->ranks; id++)
		total += link_report(run->board, id, link, "sent_messages") +
			 link_report(run->board, id, link, "received_messages") +
			 link_report(run->board, id, link, "direct_bytes");
	return total;
}

static void check_traffic(const struct run *run)
{
	const struct link_config *config = run->config;
	uint64_t on_link = messages_on(run, config->link);
	uint64_t on_any = messages_on(run, ANY_LINK);

	if (on_link && on_link == on_any)
		return;
	print_logs(run);
	ck_abort_msg("[%s] the %s link carried %ju of %ju reported messages and direct bytes",
		     config->name, config->link, (uintmax_t)on_link, (uintmax_t)on_any);
}

void job_run(const struct job *job, const struct link_config *config, bool heaps)
{
	struct run run = {job, config, heaps,
			  mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
	pid_t pids[MAX_RANKS] = {0};

	ck_assert(run.board != MAP_FAILED);
	ck_assert(job->ranks > 0 && job->ranks <= MAX_RANKS);
	for (int id = 0; id < job->ranks; id++)
		run.board->ranks[id].log = log_create();
	fflush(NULL);
	for (int id = 0; id < job->ranks; id++) {
		pids[id] = fork();
		if (pids[id] == 0)
			run_rank(&run, id);
		ck_assert_int_gt(pids[id], 0);
	}
	supervise(&run, pids);
	if (job->traffic == TRAFFIC_ON_LINK)
		check_traffic(&run);
	for (int id = 0; id < job->ranks; id++)
		close(run.board->ranks[id].log);
	munmap(run.board, sizeof(struct board));
}
