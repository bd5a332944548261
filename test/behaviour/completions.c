/* Which operations get an entry, and what the entry of a send promises. */
#include "harness/harness.h"

static const uint64_t levels[] = {FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE,
				  FI_MATCH_COMPLETE};

static void bind_selectively(struct rank *self)
{
	self->cq_bind_flags = FI_SELECTIVE_COMPLETION;
}

JOB_TEST(selective_cq_gets_only_what_asks, .ranks = 2, .prepare = bind_selectively)
{
	for (enum call call = CALL_PLAIN; call <= CALL_MSG; call++) {
		struct message quiet = MESSAGE(.size = SMALL, .id = call, .call = call);
		struct op *op = abandon(post_pair(self, SENDER, RECEIVER, quiet));

		transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE, .flags = FI_COMPLETION));
		expect_bytes(op, quiet);
	}
}

JOB_TEST(selective_cq_still_gets_errors, .ranks = 2, .prepare = bind_selectively)
{
	struct message sent = MESSAGE(.size = SMALL);

	if (self->id == SENDER) {
		abandon(post_send(self, RECEIVER, sent));
		return;
	}
	expect_message(post_receive(self, SENDER, MESSAGE(.size = 1)), sent);
	cancel(post_receive(self, SENDER, sent));
}

JOB_TEST(alias_has_its_own_default_flags, .ranks = 2, .prepare = bind_selectively)
{
	uint64_t direction = self->id == SENDER ? FI_TRANSMIT : FI_RECV, flags = direction;
	struct fid_ep *alias = NULL;

	expect_equal(fi_ep_alias(self->ep, &alias, FI_TRANSMIT | FI_RECV), -FI_EINVAL);
	expect_ok(fi_ep_alias(self->ep, &alias, direction | FI_COMPLETION));
	expect_ok(fi_control(&alias->fid, FI_GETOPSFLAG, &flags));
	expect_equal(flags, FI_COMPLETION);

	/* They match in order, so both go through one context. */
	struct op *silent = abandon(post_pair(self, SENDER, RECEIVER, MESSAGE(.size = SMALL)));

	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE, .id = 1, .ep = alias));
	if (self->id == RECEIVER)
		expect_bytes(silent, silent->message);
	expect_equal(fi_close(&self->ep->fid), -FI_EBUSY);
	expect_ok(fi_close(&alias->fid));
	round_trip(self);
}

static void complete_by_default(struct rank *self)
{
	bind_selectively(self);
	self->hints->tx_attr->op_flags = FI_COMPLETION;
	self->hints->rx_attr->op_flags = FI_COMPLETION;
}

JOB_TEST(default_flags_apply_to_calls_without_flags, .ranks = 2, .prepare = complete_by_default)
{
	abandon(post_pair(self, SENDER, RECEIVER, MESSAGE(.size = SMALL, .call = CALL_MSG)));
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = SMALL, .call = CALL_INJECT));
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = SMALL, .call = CALL_VECTOR));
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE, .untagged = true));
}

static void separate_cqs(struct rank *self)
{
	self->separate_cqs = true;
}

JOB_TEST(each_direction_reports_to_its_own_cq, .ranks = 2, .prepare = separate_cqs)
{
	struct op *receive = post_receive(self, other_rank(self), MESSAGE(.size = LARGE));
	struct op *send = post_send(self, other_rank(self), MESSAGE(.size = LARGE));

	/* Reading either CQ must drive both directions. */
	expect(next_completion(self, self->tx_cq).entry.op_context == abandon(send));
	expect(next_completion(self, self->rx_cq).entry.op_context == abandon(receive));
	expect_bytes(receive, receive->message);
}

JOB_TEST(every_level_at_every_size, .ranks = 2)
{
	static const size_t sizes[] = {0, SMALL, 20 * KIB, LARGE};

	for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
		for (size_t j = 0; j < ARRAY_SIZE(sizes); j++)
			exchange_into(self, MESSAGE(.size = sizes[j], .flags = levels[i]),
				      MESSAGE(.size = sizes[j]));
}

/* The sender dies as soon as it has its entry, and no receive was posted. */
JOB_TEST(delivered_message_needs_no_receive_and_no_sender, .ranks = 2)
{
	if (self->id == SENDER) {
		finish(post_send(self, RECEIVER,
				 MESSAGE(.size = SMALL, .flags = FI_DELIVERY_COMPLETE)));
		notify(self, RECEIVER);
		await_being_killed();
	}
	await_notice(self, SENDER);
	kill_rank(self, SENDER);
	post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL));
}

JOB_TEST(delivered_large_message_is_in_the_buffer, .ranks = 2)
{
	struct message message = MESSAGE(.size = 8 * MIB);

	if (self->id == SENDER) {
		message.flags = FI_DELIVERY_COMPLETE;
		finish(post_send(self, RECEIVER, message));
		notify(self, RECEIVER);
		return;
	}

	struct op *receive = post_receive(self, SENDER, message);

	await_notice(self, SENDER);
	expect_bytes(receive, message);
}

JOB_TEST(delivery_waits_for_a_stopped_remote_target, .ranks = 2, .only = ON_NETWORK)
{
	round_trip(self);
	if (self->id == RECEIVER) {
		post_receive(self, SENDER, MESSAGE(.size = SMALL));
		return;
	}
	stop_rank(self, RECEIVER);

	struct op *send =
		post_send(self, RECEIVER, MESSAGE(.size = SMALL, .flags = FI_DELIVERY_COMPLETE));

	progress_for(self, 0.02);
	expect_pending(send);
	resume_rank(self, RECEIVER);
}

JOB_TEST(match_level_waits_for_the_receive, .ranks = 2)
{
	static const size_t sizes[] = {0, SMALL, LARGE};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct message sent = MESSAGE(.size = sizes[i], .flags = FI_MATCH_COMPLETE);
		struct op *send = self->id == SENDER ? post_send(self, RECEIVER, sent) : NULL;

		flush(self, SENDER, RECEIVER);
		if (!send)
			expect_envelope(post_peek(self, SENDER, 0, 0, 0), sent);
		round_trip(self);
		if (send)
			expect_pending(send);
		barrier(self);
		if (!send)
			post_receive(self, SENDER, MESSAGE(.size = sizes[i]));
		finish_all(self);
	}
}
