/* The memory limit on unexpected messages. */
#include "harness/harness.h"

#define LIMIT MIB
/* What the link and the sender's own queue may hold besides. */
#define SLACK (8 * MIB)
#define FLOOD_TAG 1
#define LEAST_LIMIT .setting = {"FI_WEFT_UNEXPECTED_LIMIT", "1m"}

static struct message flood_message(uint64_t number)
{
	return MESSAGE(.size = 1000, .tag = FLOOD_TAG, .id = number, .call = CALL_INJECT);
}

/* Injects until refusals persist. A slow receiver only ends the flood early. */
static size_t flood(struct rank *self, fi_addr_t to)
{
	for (size_t count = 0;; count++) {
		struct op *op = op_create(self, FI_SEND, to, flood_message(count));
		double give_up = now() + 0.05;
		ssize_t status;

		while ((status = op_try_post(op)) == -FI_EAGAIN && now() < give_up)
			progress(self);
		if (status == -FI_EAGAIN) {
			abandon(op);
			return count;
		}
		expect_ok(status);
		expect_that(count * op->message.size < LIMIT + SLACK, "the flood is never refused");
	}
}

static size_t flood_receiver(struct rank *self)
{
	atomic_size_t *accepted = &self->board->ranks[SENDER].shared_number;

	round_trip(self);
	if (self->id == SENDER)
		*accepted = flood(self, RECEIVER);
	barrier(self);
	return *accepted;
}

static void drain_flood(struct rank *self, size_t count)
{
	for (size_t i = 0; self->id == RECEIVER && i < count; i++)
		finish(post_receive(self, SENDER, flood_message(i)));
}

JOB_TEST(flood_is_refused_and_nothing_is_lost, .ranks = 2, LEAST_LIMIT)
{
	for (int round = 0; round < 2; round++) {
		size_t count = flood_receiver(self);

		expect(count > 0);
		drain_flood(self, count);
	}
}

JOB_TEST(flood_leaves_other_peers_their_reserve, .ranks = 3, LEAST_LIMIT)
{
	size_t count = flood_receiver(self);

	for (uint64_t i = 0; i < 100; i++)
		transfer(self, BYSTANDER, RECEIVER, MESSAGE(.size = mixed_size(i), .id = i));
	drain_flood(self, count);
}

JOB_TEST(flooder_can_still_answer_a_large_message, .ranks = 2, LEAST_LIMIT)
{
	size_t count = flood_receiver(self);

	transfer(self, RECEIVER, SENDER, MESSAGE(.size = LARGE));
	drain_flood(self, count);
}

/* Together they are several times the limit, yet the last can be received first. */
JOB_TEST(payloads_stay_at_the_sender_near_the_limit, .ranks = 2, LEAST_LIMIT)
{
	const uint64_t count = 1000;

	for (uint64_t i = 0; i < count; i++) {
		if (self->id == SENDER)
			post_send(self, RECEIVER, MESSAGE(.size = 4000, .tag = i));
		else
			finish(post_receive(self, SENDER,
					    MESSAGE(.size = 4000, .tag = count - 1 - i)));
	}
}

JOB_TEST(credit_returns_over_a_long_stream, .ranks = 2, LEAST_LIMIT)
{
	for (uint64_t i = 0; i < 10 * LIMIT / 1000; i++)
		transfer(self, SENDER, RECEIVER, flood_message(i));
}
