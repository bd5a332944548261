/* Closing an endpoint: what it still owes its peers, and what it leaves behind. */
#include "harness/harness.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/select.h>
#include <unistd.h>

static struct message numbered(uint64_t number)
{
	return MESSAGE(.size = 2000, .id = number, .call = number % 2 ? CALL_INJECT : CALL_PLAIN);
}

static void send_and_close(struct rank *self, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		post_pair(self, SENDER, RECEIVER, numbered(i));
	finish_all(self);
	if (self->id == SENDER)
		rank_close(self);
}

JOB_TEST(close_delivers_a_first_inject, .ranks = 2)
{
	transfer(self, SENDER, RECEIVER, numbered(1));
	if (self->id == SENDER)
		rank_close(self);
}

JOB_TEST(close_delivers_all_that_was_reported_done, .ranks = 2)
{
	send_and_close(self, 3000);
}

/* Closing a socket with unread bytes would reset it, and drop what it had yet to send. */
JOB_TEST(close_delivers_despite_unread_messages, .ranks = 2)
{
	round_trip(self);
	if (self->id == RECEIVER)
		post_send(self, SENDER, numbered(1));
	barrier_idle(self);
	send_and_close(self, 500);
}

/* After a long message, TCP reads only a little ahead. The hang-up must not pass for the end. */
JOB_TEST(last_message_after_a_long_one_outlasts_the_hang_up, .ranks = 2)
{
	round_trip(self);
	barrier(self);
	barrier_idle(self);

	struct op *first = post_pair(self, SENDER, RECEIVER, MESSAGE(.size = 96 * KIB));

	barrier_idle(self);
	finish(first);
	barrier(self);
	barrier_idle(self);
	if (self->id == SENDER) {
		post_send(self, RECEIVER, numbered(1));
		rank_close(self);
		return;
	}
	await_exit(self, SENDER);
	/* For the service thread to notice. */
	usleep(20000);
	post_receive(self, ANY_SOURCE, numbered(1));
}

JOB_TEST(both_sides_may_close_at_once, .ranks = 2)
{
	round_trip(self);
	for (uint64_t i = 0; i < 20; i++)
		post_send(self, other_rank(self), numbered(1));
	barrier(self);
	rank_close(self);
}

JOB_TEST(accepted_send_needs_no_further_call, .ranks = 2)
{
	round_trip(self);
	for (uint64_t i = 0; i < 20; i++)
		transfer(self, SENDER, RECEIVER, MESSAGE(.size = 8, .id = i, .call = CALL_INJECT));
	barrier_idle(self);
}

JOB_TEST(close_gives_up_on_a_stopped_peer, .ranks = 2, PEER_TIMEOUT(1), .only = ONCE_PER_LINK)
{
	round_trip(self);
	barrier(self);
	if (self->id == RECEIVER)
		await_being_killed();
	stop_rank(self, RECEIVER);

	/* More than any link holds, unless the provider refuses first. */
	for (unsigned i = 0; i < 8000; i++)
		if (op_try_post(op_create(self, FI_SEND, RECEIVER, numbered(1))))
			break;
	rank_close(self);
	kill_rank(self, RECEIVER);
}

JOB_TEST(close_drops_its_own_operations_and_fails_the_peers, .ranks = 2)
{
	struct op *send = post_send(self, other_rank(self), MESSAGE(.size = LARGE, .tag = 1));

	if (self->id == RECEIVER)
		post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL));
	round_trip(self);
	barrier(self);
	if (self->id == RECEIVER)
		rank_close(self);
	else
		expect_peer_error(send, published_address(self, RECEIVER));
}

JOB_TEST(closed_sender_is_not_read_from, .ranks = 2)
{
	struct message message = MESSAGE(.size = LARGE);
	struct op *op = send_and_claim(self, message);

	if (self->id == SENDER) {
		rank_close(self);
		barrier_idle(self);
		barrier_idle(self);
		return;
	}
	barrier(self);
	expect_peer_error(post_claim(op, LARGE, 0), published_address(self, SENDER));
	barrier(self);
}

static int count_descriptors(int unless_flag)
{
	int count = 0;

	for (int fd = 0; fd < FD_SETSIZE; fd++) {
		int flags = fcntl(fd, F_GETFD);

		count += flags >= 0 && !(flags & unless_flag);
	}
	return count;
}

JOB_TEST(descriptors_close_on_exec_and_at_close, .ranks = 2, .unopened = true)
{
	int open_before = count_descriptors(0);
	int inheritable = count_descriptors(FD_CLOEXEC);

	self->cq_attr.wait_obj = FI_WAIT_FD;
	for (int round = 0; round < 3; round++) {
		rank_join(self);
		ping_pong(self, 6);
		expect_equal(count_descriptors(FD_CLOEXEC), inheritable);
		rank_leave(self);
		expect_equal(count_descriptors(0), open_before);
	}
}

static bool leaks_on_purpose;

/* LeakSanitizer asks this at exit. */
int ignores_leaks(void) __asm__("__lsan_is_turned_off");

int ignores_leaks(void)
{
	return leaks_on_purpose;
}

JOB_TEST(process_may_exit_with_everything_open, .ranks = 2)
{
	ping_pong(self, 6);
	barrier(self);
	leaks_on_purpose = self->id == SENDER;
	if (self->id == SENDER)
		exit(EXIT_SUCCESS);
}
