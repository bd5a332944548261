/* A peer that comes back on its old address, and links that open and close at awkward moments. */
#include "sandbox.h"

#define PREDECESSOR RECEIVER
#define SUCCESSOR BYSTANDER

static void use_public_addresses(struct rank *self)
{
	self->hints->addr_format = FI_SOCKADDR_IN;
}

static void restart(struct rank *self, enum claim claim)
{
	struct address address = open_for_restart(self, PREDECESSOR, claim);
	struct message greeting = MESSAGE(.size = LARGE, .tag = 1);
	struct message answer = MESSAGE(.size = LARGE, .tag = 2);

	round_trip(self);
	barrier_idle(self);
	if (self->id == PREDECESSOR)
		await_being_killed();
	if (self->id == SUCCESSOR) {
		await_exit(self, PREDECESSOR);
		open_endpoint_at(self, &address, claim);
		notify(self, SENDER);
		finish(post_receive(self, SENDER, greeting));
		expect_nothing_waiting(self);
		post_send(self, SENDER, answer);
		return;
	}

	/* Some are in the link and the rest wait for it. None is looked at before the restart. */
	struct op *stale[300];

	for (size_t i = 0; i < ARRAY_SIZE(stale); i++)
		stale[i] = post_send(
			self, PREDECESSOR,
			MESSAGE(.size = i % 100 ? 30 * KIB : LARGE, .flags = FI_DELIVERY_COMPLETE));
	kill_rank(self, PREDECESSOR);
	await_notice_idle(self, SUCCESSOR);
	for (size_t i = 0; i < ARRAY_SIZE(stale); i++)
		expect_peer_error(stale[i], &address);
	finish(post_send(self, PREDECESSOR, greeting));
	post_receive(self, PREDECESSOR, answer);
}

JOB_TEST(restart_by_source_address, .ranks = 3, .unopened = true, NEVER_TIME_OUT)
{
	restart(self, BY_SOURCE_ADDRESS);
}

JOB_TEST(restart_by_setname, .ranks = 3, .unopened = true, NEVER_TIME_OUT, .only = ONCE_PER_LINK)
{
	restart(self, BY_SETNAME);
}

JOB_TEST(restart_on_a_public_address, .ranks = 3, .unopened = true, NEVER_TIME_OUT,
	 .prepare = use_public_addresses, .only = ONCE_PER_LINK)
{
	restart(self, BY_SOURCE_ADDRESS);
}

/* Its messages are in the backlog of a stopped receiver when their sender closes. */
JOB_TEST(local_sender_may_close_before_it_is_accepted, .ranks = 2, .only = ON_SHM)
{
	struct message message = MESSAGE(.size = SMALL, .call = CALL_INJECT);

	if (self->id == SENDER) {
		stop_rank(self, RECEIVER);
		post_send(self, RECEIVER, message);
		rank_close(self);
		resume_rank(self, RECEIVER);
	} else {
		await_exit(self, SENDER);
		post_receive(self, SENDER, message);
	}
}

JOB_TEST(peers_that_dial_each_other_keep_their_order, .ranks = 2, .unopened = true,
	 .only = ONCE_PER_LINK)
{
	for (uint64_t round = 0; round < 20; round++) {
		rank_join(self);
		for (uint64_t i = 0; i < 40; i++) {
			struct message message = MESSAGE(.size = mixed_size(i + 6), .id = i);

			post_send(self, other_rank(self), message);
			post_receive(self, other_rank(self), message);
			if (i % (round + 1) == 0)
				progress(self);
		}
		rank_leave(self);
	}
}

JOB_TEST(senders_that_close_at_once_lose_nothing, .ranks = 4, .unopened = true,
	 .only = ONCE_PER_LINK)
{
	const uint64_t lives = 42;

	if (self->id == RECEIVER)
		rank_open(self);
	barrier_idle(self);
	for (uint64_t life = 0; life < lives; life++) {
		for (int sender = 0; sender < self->count; sender++) {
			struct message message =
				MESSAGE(.size = mixed_size(life) % (life % 2 ? 4000 : 2 * MIB),
					.tag = life * MAX_RANKS + sender,
					.call = life % 2 ? CALL_INJECT : CALL_PLAIN);

			if (self->id == RECEIVER && sender != RECEIVER)
				post_receive(self, ANY_SOURCE, message);
			if (self->id == RECEIVER || self->id != sender)
				continue;
			rank_open(self);
			finish(post_send(self, rank_insert(self, published_address(self, RECEIVER)),
					 message));
			rank_close(self);
		}
	}
}
