/* Barriers, notices and signals between ranks. The ranks' alarms bound these waits. */
#include "sync.h"

#include "expect.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define POLLS_PER_YIELD 16

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void relax(void)
{
	static _Thread_local unsigned polls;

	if (++polls % POLLS_PER_YIELD == 0)
		sched_yield();
}

void progress(struct rank *self)
{
	ssize_t status = fi_cq_read(self->tx_cq, NULL, 0);

	expect_that(status == 0 || status == -FI_EAGAIN || status == -FI_EAVAIL,
		    "reading no entries gave %zd", status);
	relax();
}

void progress_for(struct rank *self, double seconds)
{
	for (double end = now() + seconds; now() < end;)
		progress(self);
}

/* Returns false if the rank went before its counter reached the goal. */
static bool await_counter(struct rank *self, int rank, const atomic_uint *counter, unsigned goal,
			  bool idle)
{
	for (;;) {
		unsigned seen = self->board->changes;
		bool gone = self->board->ranks[rank].state == RANK_GONE;

		if (*counter >= goal)
			return true;
		if (gone)
			return false;
		if (idle)
			board_sleep(self->board, seen);
		else
			progress(self);
	}
}

static void pass_barrier(struct rank *self, bool idle)
{
	struct board_entry *ranks = self->board->ranks;
	unsigned goal = ++ranks[self->id].barriers_reached;

	board_announce(self->board);
	for (int rank = 0; rank < self->count; rank++)
		await_counter(self, rank, &ranks[rank].barriers_reached, goal, idle);
}

void barrier(struct rank *self)
{
	pass_barrier(self, false);
}

void barrier_idle(struct rank *self)
{
	pass_barrier(self, true);
}

void notify(struct rank *self, int to)
{
	self->board->ranks[self->id].notices_sent[to]++;
	board_announce(self->board);
}

static void take_notice(struct rank *self, int from, bool idle)
{
	expect_that(await_counter(self, from, &self->board->ranks[from].notices_sent[self->id],
				  ++self->notices_taken[from], idle),
		    "rank %d went without sending its notice", from);
}

void await_notice(struct rank *self, int from)
{
	take_notice(self, from, false);
}

void await_notice_idle(struct rank *self, int from)
{
	take_notice(self, from, true);
}

static void await_state(struct rank *self, int rank, enum rank_state state)
{
	for (;;) {
		unsigned seen = self->board->changes;

		if (self->board->ranks[rank].state == state)
			return;
		board_sleep(self->board, seen);
	}
}

static void signal_rank(struct rank *self, int rank, int number)
{
	const struct board_entry *target = &self->board->ranks[rank];

	expect(target->pid > 0 && target->state != RANK_GONE);
	expect_ok(kill(target->pid, number));
}

void kill_rank(struct rank *self, int rank)
{
	self->board->ranks[rank].killed_on_purpose = true;
	signal_rank(self, rank, SIGKILL);
	await_exit(self, rank);
}

void stop_rank(struct rank *self, int rank)
{
	signal_rank(self, rank, SIGSTOP);
	await_state(self, rank, RANK_STOPPED);
}

void resume_rank(struct rank *self, int rank)
{
	self->board->ranks[rank].state = RANK_RUNNING;
	signal_rank(self, rank, SIGCONT);
}

void await_exit(struct rank *self, int rank)
{
	await_state(self, rank, RANK_GONE);
}

void await_being_killed(void)
{
	for (;;)
		pause();
}

static bool is_asleep(pid_t task)
{
	char text[256];

	snprintf(text, sizeof(text), "/proc/%d/stat", task);

	FILE *file = fopen(text, "re");

	expect(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strstr(text, ") S ");
}

void await_asleep(struct rank *self, pid_t task)
{
	for (double deadline = now() + self->patience; !is_asleep(task); sched_yield())
		expect_that(now() < deadline, "task %d never went to sleep", task);
}

struct thread {
	pthread_t handle;
	struct rank *rank;
	unsigned number;
	void (*body)(struct rank *self, unsigned thread);
};

static void *run_thread(void *argument)
{
	struct thread *thread = argument;

	thread->body(thread->rank, thread->number);
	return NULL;
}

void run_threads(struct rank *self, unsigned count,
		 void (*body)(struct rank *self, unsigned thread))
{
	struct thread threads[count];

	for (unsigned i = 0; i < count; i++) {
		threads[i] = (struct thread){.rank = self, .number = i, .body = body};
		expect_ok(pthread_create(&threads[i].handle, NULL, run_thread, &threads[i]));
	}
	for (unsigned i = 0; i < count; i++)
		expect_ok(pthread_join(threads[i].handle, NULL));
}
