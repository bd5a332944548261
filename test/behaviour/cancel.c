/* Cancelling receives and unmatched sends. Whoever wins a race, each operation ends once. */
#include "harness/harness.h"

static void try_cancel(struct op *op)
{
	ssize_t status = fi_cancel(&op->message.ep->fid, op);

	expect_that(status == 0 || status == -FI_ENOENT, "fi_cancel gave %zd", status);
}

JOB_TEST(cancelled_receive_leaves_its_neighbours, .ranks = 2)
{
	const struct message kinds[] = {MESSAGE(.size = SMALL, .tag = 1),
					MESSAGE(.size = SMALL, .ignore = 0xff),
					MESSAGE(.size = LARGE, .untagged = true)};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(kinds); i++) {
		struct message message = kinds[i / 2];
		fi_addr_t from = i % 2 ? SENDER : ANY_SOURCE;

		begin_posting(self, EXPECTED);
		for (message.id = 0; message.id < 2; message.id++) {
			if (self->id == SENDER) {
				post_send(self, RECEIVER, message);
				continue;
			}

			struct op *unwanted = post_receive(self, from, message);

			post_receive(self, from, message);
			cancel(unwanted);
		}
		end_posting(self, EXPECTED);
		finish_all(self);
	}
}

JOB_TEST(cancel_after_the_end_does_nothing, .ranks = 2)
{
	struct op *op = post_pair(self, SENDER, RECEIVER, MESSAGE(.size = LARGE));

	finish(op);
	try_cancel(op);
	round_trip(self);
}

JOB_TEST(unmatched_send_can_be_cancelled, .ranks = 2)
{
	for (int untagged = 0; untagged <= 1; untagged++) {
		struct message kept = MESSAGE(.size = LARGE, .id = 2, .untagged = untagged);

		if (self->id == SENDER) {
			struct op *unwanted =
				post_send(self, RECEIVER,
					  MESSAGE(.size = LARGE, .id = 1, .untagged = untagged));

			post_send(self, RECEIVER, kept);
			round_trip(self);
			cancel(unwanted);
		} else {
			round_trip(self);
		}
		barrier(self);
		if (self->id == RECEIVER) {
			finish(post_receive(self, SENDER, kept));
			expect_nothing_waiting(self);
		}
		finish_all(self);
	}
}

JOB_TEST(send_can_be_cancelled_while_connecting, .ranks = 2)
{
	if (self->id == SENDER)
		cancel(post_send(self, RECEIVER, MESSAGE(.size = LARGE)));
	round_trip(self);
	expect_nothing_waiting(self);
}

JOB_TEST(claimed_send_cannot_be_cancelled, .ranks = 2)
{
	struct message message = MESSAGE(.size = LARGE);
	struct op *op = send_and_claim(self, message);

	if (self->id == SENDER)
		try_cancel(op);
	round_trip(self);
	if (self->id == RECEIVER)
		expect_message(post_claim(op, LARGE, 0), message);
}

/* Returns whether the cancel won. */
static bool race_cancel(struct op *op, unsigned polls)
{
	while (polls--)
		progress(op->rank);
	try_cancel(op);
	if (await_end(op)->entry.err == 0) {
		finish(op);
		return false;
	}
	if (op->direction == FI_RECV)
		expect_bytes(op, MESSAGE(.size = 0));
	expect_error(op, FI_ECANCELED);
	return true;
}

JOB_TEST(receive_races_with_its_cancel, .ranks = 2)
{
	for (unsigned i = 0; i < 100; i++) {
		struct message message = MESSAGE(.size = mixed_size(i), .id = i);

		barrier(self);

		struct op *op = post_pair(self, SENDER, RECEIVER, message);

		if (self->id == RECEIVER && race_cancel(op, i % 25))
			post_receive(self, SENDER, message);
		finish_all(self);
	}
}

JOB_TEST(send_races_with_its_cancel, .ranks = 2)
{
	atomic_size_t *cancelled = &self->board->ranks[SENDER].shared_number;

	for (unsigned i = 0; i < 40; i++) {
		struct message message = MESSAGE(.size = LARGE, .id = i);

		barrier(self);
		if (self->id == RECEIVER)
			progress_for(self, i % 4 * 20e-6);

		struct op *op = post_pair(self, SENDER, RECEIVER, message);

		if (self->id == SENDER)
			*cancelled = race_cancel(op, i % 5);
		barrier(self);
		if (self->id == RECEIVER)
			(*cancelled ? cancel : finish)(op);
	}
}
