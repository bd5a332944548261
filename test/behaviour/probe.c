/* FI_PEEK, FI_CLAIM and FI_DISCARD. */
#include "harness/harness.h"

#define TAG 0x51

/* Two messages with one tag wait at the receiver, which then runs the steps; at several sizes. */
static void with_two_waiting(struct rank *self,
			     void (*steps)(struct rank *self, struct message first,
					   struct message second))
{
	static const size_t sizes[] = {0, SMALL, 20 * KIB, LARGE};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct message first = MESSAGE(.size = sizes[i], .tag = TAG, .id = 1, .data = 11);
		struct message second = MESSAGE(.size = SMALL + 1, .tag = TAG, .id = 2);

		if (self->id == SENDER) {
			post_send(self, RECEIVER, first);
			post_send(self, RECEIVER, second);
		}
		flush(self, SENDER, RECEIVER);
		if (self->id == RECEIVER) {
			steps(self, first, second);
			expect_nothing_waiting(self);
		}
		finish_all(self);
		barrier(self);
	}
}

static void peek_and_receive(struct rank *self, struct message first, struct message second)
{
	expect_error(post_peek(self, ANY_SOURCE, TAG + 1, 0, 0), FI_ENOMSG);
	expect_error(post_peek(self, RECEIVER, TAG, 0, 0), FI_ENOMSG);
	expect_envelope(post_peek(self, SENDER, TAG, 0, 0), first);
	expect_envelope(post_peek(self, ANY_SOURCE, 0, ANY_TAG, 0), first);
	finish(post_receive(self, SENDER, first));
	expect_envelope(post_peek(self, SENDER, TAG, 0, 0), second);
	finish(post_receive(self, SENDER, second));
}

JOB_TEST(peek_describes_and_takes_nothing, .ranks = 2)
{
	with_two_waiting(self, peek_and_receive);
}

static struct op *claim(struct rank *self, struct message wanted)
{
	struct op *peek = post_peek(self, SENDER, TAG, 0, FI_CLAIM);

	expect_envelope(peek, wanted);
	return peek;
}

static void claim_both(struct rank *self, struct message first, struct message second)
{
	struct op *older = claim(self, first);
	struct op *newer = claim(self, second);
	struct op *rival = post_receive(self, SENDER, first);

	expect_error(post_peek(self, SENDER, TAG, 0, FI_CLAIM), FI_ENOMSG);
	expect_message(post_claim(newer, second.size, 0), second);
	expect_message(post_claim(older, first.size + 9, 0), first);
	cancel(rival);
}

JOB_TEST(claimed_messages_are_reserved, .ranks = 2)
{
	with_two_waiting(self, claim_both);
}

static void claim_with_other_labels(struct rank *self, struct message first, struct message second)
{
	struct op *peek = claim(self, first);

	peek->peer = RECEIVER;
	peek->message.tag = TAG + 1;
	post_claim(peek, first.size, 0);
	peek->peer = SENDER;
	expect_message(peek, first);
	finish(post_receive(self, SENDER, second));
}

JOB_TEST(claim_goes_by_context_alone, .ranks = 2)
{
	with_two_waiting(self, claim_with_other_labels);
}

static void claim_into_half(struct rank *self, struct message first, struct message second)
{
	expect_message(post_claim(claim(self, first), first.size / 2, 0), first);
	expect_message(post_claim(claim(self, second), 0, 0), second);
}

JOB_TEST(claim_can_truncate, .ranks = 2)
{
	with_two_waiting(self, claim_into_half);
}

static void discard_by_peek(struct rank *self, struct message first, struct message second)
{
	expect_envelope(post_peek(self, SENDER, TAG, 0, FI_DISCARD), first);
	finish(post_receive(self, SENDER, second));
	expect_error(post_peek(self, SENDER, TAG, 0, FI_DISCARD), FI_ENOMSG);
}

JOB_TEST(peek_can_discard, .ranks = 2)
{
	with_two_waiting(self, discard_by_peek);
}

static void discard_by_claim(struct rank *self, struct message first, struct message second)
{
	struct op *discard = post_claim(claim(self, first), first.size, FI_DISCARD);

	expect_ok(await_end(discard)->entry.err);
	expect_bytes(discard, MESSAGE(.size = 0));
	expect_error(discard, 0);
	finish(post_receive(self, SENDER, second));
}

JOB_TEST(claim_can_discard, .ranks = 2)
{
	with_two_waiting(self, discard_by_claim);
}

JOB_TEST(repeated_peeks_find_a_late_message, .ranks = 2)
{
	struct message message = MESSAGE(.size = LARGE, .tag = TAG);

	if (self->id == SENDER) {
		await_notice(self, RECEIVER);
		post_send(self, RECEIVER, message);
		return;
	}
	expect_nothing_waiting(self);
	notify(self, SENDER);

	struct op *peek;

	while (await_end(peek = post_peek(self, ANY_SOURCE, TAG, 0, 0))->entry.err) {
		expect_error(peek, FI_ENOMSG);
		progress_for(self, 0.0001);
	}
	expect_envelope(peek, message);
	expect_equal(peek->completion.source, SENDER);
	post_receive(self, SENDER, message);
}
