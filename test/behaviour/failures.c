/* Peers that die, go silent, or are merely slow. */
#include "harness/harness.h"

#include <linux/filter.h>
#include <sys/socket.h>
#include <unistd.h>

/* Connects; then the receiver waits to be killed and only the other ranks return. */
static void doom_receiver(struct rank *self)
{
	round_trip(self);
	barrier(self);
	if (self->id == RECEIVER)
		await_being_killed();
}

JOB_TEST(death_fails_what_waits_on_that_peer_alone, .ranks = 3, NEVER_TIME_OUT)
{
	struct message survivor = MESSAGE(.size = LARGE, .tag = 2);

	doom_receiver(self);
	if (self->id == BYSTANDER) {
		await_notice(self, SENDER);
		post_send(self, SENDER, survivor);
		return;
	}

	struct op *doomed[] = {
		post_send(self, RECEIVER, MESSAGE(.size = LARGE)),
		post_send(self, RECEIVER, MESSAGE(.size = SMALL, .flags = FI_MATCH_COMPLETE)),
		post_receive(self, RECEIVER, MESSAGE(.size = SMALL)),
		post_receive(self, RECEIVER, MESSAGE(.size = SMALL, .untagged = true))};

	post_receive(self, ANY_SOURCE, survivor);
	kill_rank(self, RECEIVER);
	for (size_t i = 0; i < ARRAY_SIZE(doomed); i++)
		expect_peer_error(doomed[i], published_address(self, RECEIVER));
	expect_unreachable(self, RECEIVER, published_address(self, RECEIVER));
	notify(self, BYSTANDER);
}

JOB_TEST(death_ends_a_whole_backlog, .ranks = 2, NEVER_TIME_OUT)
{
	struct op *sends[2000];
	size_t count = 0;

	doom_receiver(self);
	stop_rank(self, RECEIVER);
	for (; count < ARRAY_SIZE(sends); count++) {
		sends[count] = op_create(self, FI_SEND, RECEIVER,
					 MESSAGE(.size = 4000, .flags = FI_DELIVERY_COMPLETE));

		ssize_t status = op_try_post(sends[count]);

		if (status == -FI_EAGAIN) {
			abandon(sends[count]);
			break;
		}
		expect_ok(status);
	}
	kill_rank(self, RECEIVER);
	expect(count > 0);
	for (size_t i = 0; i < count; i++)
		expect_peer_error(sends[i], published_address(self, RECEIVER));
}

JOB_TEST(peer_that_died_before_first_use_is_named, .ranks = 2, NEVER_TIME_OUT,
	 .traffic = TRAFFIC_UNCHECKED)
{
	barrier_idle(self);
	if (self->id == RECEIVER)
		await_being_killed();
	kill_rank(self, RECEIVER);
	expect_unreachable(self, RECEIVER, published_address(self, RECEIVER));
}

JOB_TEST(messages_outlive_their_sender, .ranks = 2, NEVER_TIME_OUT)
{
	const uint64_t count = 20;

	if (self->id == SENDER) {
		for (uint64_t i = 0; i < count; i++)
			post_send(self, RECEIVER,
				  MESSAGE(.size = SMALL, .id = i, .flags = FI_DELIVERY_COMPLETE));
		finish_all(self);
		notify(self, RECEIVER);
		await_being_killed();
	}

	struct op *sentinel = post_receive(self, SENDER, MESSAGE(.tag = 1));

	await_notice(self, SENDER);
	kill_rank(self, SENDER);
	expect_peer_error(sentinel, published_address(self, SENDER));
	for (uint64_t i = 0; i < count; i++)
		post_receive(self, i % 2 ? SENDER : ANY_SOURCE, MESSAGE(.size = SMALL, .id = i));
}

JOB_TEST(claimed_message_fails_with_its_sender, .ranks = 2, NEVER_TIME_OUT)
{
	struct op *peek = send_and_claim(self, MESSAGE(.size = LARGE));

	if (self->id == SENDER)
		await_being_killed();
	kill_rank(self, SENDER);
	expect_peer_error(post_claim(peek, LARGE, 0), published_address(self, SENDER));
}

static void die_in_mid_transfer(struct rank *self, int victim)
{
	round_trip(self);

	struct op *op = post_pair(self, SENDER, RECEIVER, MESSAGE(.size = 32 * MIB));

	barrier_idle(self);
	if (self->id == victim)
		progress_for(self, 2.0 * self->patience);
	progress_for(self, 0.001);
	kill_rank(self, victim);
	if (await_end(op)->entry.err)
		expect_peer_error(op, published_address(self, victim));
}

JOB_TEST(sender_dies_in_mid_transfer, .ranks = 2, NEVER_TIME_OUT)
{
	die_in_mid_transfer(self, SENDER);
}

JOB_TEST(receiver_dies_in_mid_transfer, .ranks = 2, NEVER_TIME_OUT)
{
	die_in_mid_transfer(self, RECEIVER);
}

JOB_TEST(forked_child_does_not_keep_a_peer_alive, .ranks = 2, NEVER_TIME_OUT)
{
	round_trip(self);
	if (self->id == RECEIVER) {
		pid_t child = fork();

		expect(child >= 0);
		if (child == 0) {
			alarm(JOB_PATIENCES * self->patience);
			await_exit(self, SENDER);
			_exit(0);
		}
	}
	doom_receiver(self);

	struct op *send = post_send(self, RECEIVER, MESSAGE(.size = LARGE));

	kill_rank(self, RECEIVER);
	expect_peer_error(send, published_address(self, RECEIVER));
}

/* One peer is stopped with its link full, and the other before it was ever connected. */
JOB_TEST(stopped_peers_are_not_dead, .ranks = 3, PEER_TIMEOUT(1), .only = ONCE_PER_LINK)
{
	struct message large = MESSAGE(.size = 32 * MIB);
	struct op *op = self->id == RECEIVER ? post_receive(self, SENDER, large) : NULL;

	round_trip(self);
	if (self->id == SENDER) {
		stop_rank(self, BYSTANDER);
		op = post_send(self, RECEIVER, large);
	}
	flush(self, SENDER, RECEIVER);
	if (self->id == SENDER) {
		struct op *first = op_create(self, FI_SEND, BYSTANDER, MESSAGE(.size = LARGE));

		stop_rank(self, RECEIVER);

		bool accepted = op_try_post(first) == 0;

		progress_for(self, 2.2);
		expect_pending(first);
		resume_rank(self, RECEIVER);
		resume_rank(self, BYSTANDER);
		if (!accepted)
			op_post(first);
		finish(op);
	} else if (self->id == BYSTANDER) {
		post_receive(self, SENDER, MESSAGE(.size = LARGE));
	}
}

/* Like a pulled cable: this process's own TCP sockets drop every packet that comes to them. */
static void go_deaf(void)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog filter = {1, &drop};

	for (int fd = STDERR_FILENO + 1; fd < FD_SETSIZE; fd++) {
		int protocol;
		socklen_t size = sizeof(protocol);

		if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
		    protocol == IPPROTO_TCP)
			expect_ok(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter,
					     sizeof(filter)));
	}
}

/* One rank was connected to the deaf one; the other dials it in vain. */
JOB_TEST(unreachable_peer_times_out, .ranks = 3, PEER_TIMEOUT(1), .only = ON(CONFIG_TCP4))
{
	round_trip(self);
	barrier(self);
	if (self->id == RECEIVER)
		go_deaf();
	barrier_idle(self);
	if (self->id != RECEIVER)
		expect_unreachable(self, RECEIVER, published_address(self, RECEIVER));
	barrier_idle(self);
	if (self->id == RECEIVER)
		await_being_killed();
	if (self->id == SENDER)
		kill_rank(self, RECEIVER);
}
