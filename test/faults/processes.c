/* The provider as a guest in a process that forks, takes signals and exits as it pleases. */
#include "workout.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void prepare_driven_workout(struct rank *self)
{
	prepare_workout(self);
	if (self->id == RECEIVER)
		want_auto_rma(self);
}

/* The child runs libfabric's destructors, with its parent's objects open. */
static void fork_and_exit(void)
{
	pid_t child = spawn();

	if (child == 0) {
		allow_leaks();
		exit(EXIT_SUCCESS);
	}
	expect_clean_exit(child);
}

JOB_TEST(fork_and_system_during_traffic, .ranks = 2, .prepare = prepare_driven_workout,
	 .only = ONCE_PER_LINK)
{
	for (uint64_t round = 0; round < 8; round++) {
		for (uint64_t i = 0; i < 6; i++) {
			struct message message = MESSAGE(.size = i % 2 ? LARGE : SMALL, .id = i);

			post_send(self, other_rank(self), message);
			post_receive(self, other_rank(self), message);
		}
		progress(self);
		if ((round + self->id) % 2)
			fork_and_exit();
		else
			shell("! ls -l /proc/self/fd | grep -e socket: -e anon_inode: -e "
			      "memfd:weft");
		finish_all(self);
	}
	work_out(self);
}

static _Noreturn void send_from_own_endpoint(struct rank *self, struct message message)
{
	allow_leaks();
	expect_equal(fi_close(&self->ep->fid), -FI_EOPBADSTATE);
	self->ops = NULL;
	self->fabric = NULL;
	rank_open_domain(self);
	self->ep = rank_enabled_endpoint(self);
	for (int rank = 0; rank < self->count; rank++)
		post_send(self, rank_insert(self, published_address(self, rank)), message);
	finish_all(self);
	rank_close(self);
	exit(EXIT_SUCCESS);
}

JOB_TEST(child_opens_its_own_endpoint, .ranks = 2, .prepare = prepare_driven_workout,
	 .only = ONCE_PER_LINK)
{
	struct message message = MESSAGE(.size = LARGE, .tag = 9);

	round_trip(self);

	pid_t child = spawn();

	if (child == 0)
		send_from_own_endpoint(self, message);
	for (int rank = 0; rank < self->count; rank++)
		post_receive(self, ANY_SOURCE, message);
	finish_all(self);
	barrier(self);
	expect_clean_exit(child);
	work_out(self);
}

static atomic_uint interruptions;

static void count_interruption(int number)
{
	(void)number;
	interruptions++;
}

JOB_TEST(interrupted_calls_lose_nothing, .ranks = 2, .unopened = true, .only = ONCE_PER_LINK)
{
	const struct itimerspec often = {{0, 200000}, {0, 200000}};
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
	timer_t timer;

	expect_ok(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_interruption}, NULL));
	expect_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
	expect_ok(timer_settime(timer, 0, &often, NULL));
	do
		join_and_work_out(self);
	while (++self->board->ranks[self->id].shared_number < 3);
	expect_ok(timer_delete(timer));
	expect(interruptions > 0);
}

JOB_TEST(signals_are_left_to_the_application, .ranks = 2, .unopened = true, .only = ONCE_PER_LINK)
{
	struct sigaction before[NSIG] = {0}, after = {0};
	sigset_t wanted, mask;

	for (int number = 1; number < SIGSYS; number++)
		expect_ok(sigaction(number, NULL, &before[number]));
	prepare_driven_workout(self);
	rank_join(self);
	work_out(self);
	for (int number = 1; number < SIGSYS; number++) {
		expect_ok(sigaction(number, NULL, &after));
		expect_that(after.sa_handler == before[number].sa_handler, "%s has a new handler",
			    strsignal(number));
	}

	/* A thread of the provider's that took this signal would end the process. */
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR2);
	expect_ok(pthread_sigmask(SIG_BLOCK, &wanted, &mask));
	expect(!sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGPIPE));
	expect_ok(kill(getpid(), SIGUSR2));
	ping_pong(self, 4);
	expect_equal(sigtimedwait(&wanted, NULL, &(struct timespec){0}), SIGUSR2);
}

static void exit_after_injecting(struct rank *self)
{
	for (uint64_t i = 0; i < 500; i++)
		post_pair(self, SENDER, RECEIVER,
			  MESSAGE(.size = 1000, .id = i, .call = CALL_INJECT));
	if (self->id == RECEIVER)
		return;
	post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL));
	allow_leaks();
	exit(EXIT_SUCCESS);
}

JOB_TEST(exit_delivers_what_was_injected, .ranks = 2, .only = ONCE_PER_LINK)
{
	exit_after_injecting(self);
}

JOB_TEST(exit_with_a_progress_thread, .ranks = 2, .prepare = want_auto_rma, .only = ONCE_PER_LINK)
{
	exit_after_injecting(self);
}
