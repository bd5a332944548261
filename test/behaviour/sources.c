/* Who sent a message: directed receives, FI_SOURCE, and senders that the AV does not hold. */
#include "harness/harness.h"

JOB_TEST(directed_receive_passes_over_other_senders, .ranks = 3)
{
	for (int untagged = 0; untagged <= 1; untagged++) {
		struct message stray = MESSAGE(.size = SMALL, .id = 1, .untagged = untagged);
		struct message wanted = MESSAGE(.size = SMALL, .id = 2, .untagged = untagged);

		if (self->id == RECEIVER)
			post_receive(self, SENDER, wanted);
		barrier(self);
		if (self->id == BYSTANDER)
			post_send(self, RECEIVER, stray);
		flush(self, BYSTANDER, RECEIVER);
		barrier(self);
		if (self->id == SENDER)
			post_send(self, RECEIVER, wanted);
		finish_all(self);

		/* Again, with both messages waiting. */
		exchange(self, &wanted, 1);
		if (self->id == RECEIVER)
			finish(post_receive(self, BYSTANDER, stray));
	}
}

static void ask_for_no_direction(struct rank *self)
{
	self->hints->caps &= ~FI_DIRECTED_RECV;
}

JOB_TEST(source_is_ignored_without_directed_receive, .ranks = 2, .prepare = ask_for_no_direction)
{
	struct message message = MESSAGE(.size = SMALL);

	if (self->id == SENDER) {
		post_send(self, RECEIVER, message);
		return;
	}

	struct op *receive = post_receive(self, RECEIVER, message);

	receive->peer = SENDER;
	finish(receive);
}

JOB_TEST(entries_name_the_source, .ranks = 4)
{
	const uint64_t each = 45;
	uint64_t next[MAX_RANKS] = {0};

	if (self->id != RECEIVER) {
		for (uint64_t i = 0; i < each; i++)
			post_send(self, RECEIVER,
				  MESSAGE(.size = mixed_size(i), .tag = self->id, .id = i));
		return;
	}
	for (uint64_t left = each * (self->count - 1); left; left--) {
		struct op *op =
			post_receive(self, ANY_SOURCE, MESSAGE(.size = LARGE, .ignore = ANY_TAG));
		fi_addr_t source = await_end(op)->source;

		expect(source < (fi_addr_t)self->count);

		uint64_t i = next[source]++;

		expect_message(op, MESSAGE(.size = mixed_size(i), .tag = source, .id = i));
	}
}

JOB_TEST(sender_may_be_inserted_after_its_messages, .ranks = 2, .unopened = true)
{
	struct message first = MESSAGE(.size = LARGE, .tag = 1);
	struct message second = MESSAGE(.size = SMALL, .tag = 2);

	rank_open(self);
	barrier_idle(self);
	if (self->id == SENDER) {
		fi_addr_t receiver = rank_insert(self, published_address(self, RECEIVER));

		post_send(self, receiver, second);
		post_send(self, receiver, first);
		post_receive(self, receiver, second);
		return;
	}

	struct op *anonymous = post_receive(self, ANY_SOURCE, first);

	finish(anonymous);
	expect_equal(anonymous->completion.source, FI_ADDR_NOTAVAIL);

	fi_addr_t sender = rank_insert(self, published_address(self, SENDER));

	post_receive(self, sender, second);
	post_send(self, sender, second);
}

static void use_map(struct rank *self)
{
	self->hints->domain_attr->av_type = FI_AV_MAP;
}

JOB_TEST(removed_address_can_be_inserted_again, .ranks = 2, .unopened = true, .prepare = use_map)
{
	rank_open(self);
	barrier_idle(self);
	for (uint64_t i = 0; i < 3; i++) {
		fi_addr_t peer = rank_insert(self, published_address(self, other_rank(self)));
		struct message message = MESSAGE(.size = SMALL, .id = i);

		barrier(self);
		post_receive(self, peer, message);
		post_send(self, peer, message);
		finish_all(self);
		barrier(self);
		expect_ok(fi_av_remove(self->av, &peer, 1, 0));
		expect_equal(op_try_post(abandon(op_create(self, FI_SEND, peer, message))),
			     -FI_EINVAL);
	}
}
