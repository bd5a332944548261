/* Large local messages whose sender helps through the ring, once split copies have proved slow. */
#include "harness/harness.h"

#include <unistd.h>

/* After this many slow split copies, as many messages as there are turns below are relayed. */
#define SPLIT_COPIES 4
#define RELAY_TEST(name, ...) JOB_TEST(name, .ranks = 2, .only = ON(CONFIG_SHM), __VA_ARGS__)

enum turn {
	BOTH_POLL,
	RECEIVER_ALONE,
	SENDER_FIRST,
	TURNS
};

/* Each side gets its operation. Neither has polled since the match, which is long ago. */
static struct op *match_slowly(struct rank *self, struct message sent, struct message posted)
{
	struct op *op = self->id == SENDER ? post_send(self, RECEIVER, sent) : NULL;

	flush(self, SENDER, RECEIVER);
	barrier(self);
	barrier_idle(self);
	if (!op) {
		op = post_receive(self, SENDER, posted);
		usleep(2000);
	}
	barrier_idle(self);
	return op;
}

/* The receiver does not poll. */
static void let_sender_relay(struct rank *self)
{
	/* This follows the invitation. */
	transfer(self, RECEIVER, SENDER, MESSAGE(.tag = 1, .call = CALL_INJECT));
	if (self->id == SENDER)
		progress_for(self, 0.001);
	barrier_idle(self);
}

static void pass(struct rank *self, struct message sent, struct message posted, enum turn turn)
{
	struct op *op = match_slowly(self, sent, posted);

	if (turn == SENDER_FIRST)
		let_sender_relay(self);
	if (self->id == RECEIVER)
		expect_message(op, sent);
	if (turn == RECEIVER_ALONE)
		barrier_idle(self);
	if (self->id == SENDER)
		finish(op);
}

static void slow_down_split_copies(struct rank *self, struct message sent, struct message posted)
{
	round_trip(self);
	for (int i = 0; i < SPLIT_COPIES; i++)
		pass(self, sent, posted, BOTH_POLL);
}

static void relay_in_every_turn(struct rank *self, struct message sent, struct message posted)
{
	slow_down_split_copies(self, sent, posted);
	for (enum turn turn = 0; turn < TURNS; turn++) {
		sent.id++;
		pass(self, sent, posted, turn);
	}
	rank_leave(self);
	if (self->id == SENDER)
		return;

	uint64_t direct = link_report(self->board, RECEIVER, "shm", "direct_bytes");
	size_t size = sent.size < posted.size ? sent.size : posted.size;

	expect(direct >= (SPLIT_COPIES + 1) * size);
	expect(direct < (SPLIT_COPIES + TURNS) * size);
}

RELAY_TEST(relay_waits_for_neither_side)
{
	relay_in_every_turn(self, MESSAGE(.size = 3 * MIB + 1), MESSAGE(.size = 4 * MIB));
}

RELAY_TEST(relay_fits_in_the_ring)
{
	relay_in_every_turn(self, MESSAGE(.size = 288 * KIB), MESSAGE(.size = 288 * KIB));
}

RELAY_TEST(relay_crosses_iovecs_and_truncates)
{
	relay_in_every_turn(self, MESSAGE(.size = LARGE, .pieces = 3, .call = CALL_VECTOR),
			    MESSAGE(.size = LARGE - 40 * KIB, .pieces = 4, .call = CALL_VECTOR));
}

RELAY_TEST(stalled_relay_leaves_room_for_short_messages)
{
	const struct message large = MESSAGE(.size = 4 * MIB);

	slow_down_split_copies(self, large, large);
	match_slowly(self, large, large);
	let_sender_relay(self);
	for (uint64_t id = 0; id < 500; id++)
		post_pair(self, SENDER, RECEIVER,
			  MESSAGE(.size = 8, .tag = 2, .id = id, .call = CALL_INJECT));
	barrier_idle(self);
}

RELAY_TEST(relay_fails_with_its_sender, NEVER_TIME_OUT)
{
	const struct message message = MESSAGE(.size = LARGE);

	slow_down_split_copies(self, message, message);

	struct op *op = match_slowly(self, message, message);

	if (self->id == SENDER)
		await_being_killed();
	kill_rank(self, SENDER);
	expect_peer_error(op, published_address(self, SENDER));
}

/* Both sides come to their trials together. */
RELAY_TEST(relays_pass_each_other)
{
	for (uint64_t id = 0; id < SPLIT_COPIES + TURNS; id++) {
		const struct message message = MESSAGE(.size = 2 * MIB + id, .id = id);

		post_send(self, other_rank(self), message);
		round_trip(self);
		barrier(self);
		post_receive(self, other_rank(self), message);
		usleep(2000);
		barrier_idle(self);
		finish_all(self);
	}
}
