/* FI_TRIGGER and the deferred work queue. */
#include "harness/harness.h"

#include <rdma/fi_trigger.h>
#include <stdlib.h>
#include <string.h>

static void want_triggers(struct rank *self)
{
	want_rma(self);
	self->hints->caps |= FI_TRIGGER;
}

static void want_auto_triggers(struct rank *self)
{
	want_auto_rma(self);
	self->hints->caps |= FI_TRIGGER;
}

#define TRIGGER_TEST(name, ...) JOB_TEST(name, .prepare = want_triggers, __VA_ARGS__)
#define LOCAL_TEST(name) TRIGGER_TEST(name, ALONE)

static struct fi_triggered_context at(struct fid_cntr *counter, size_t threshold)
{
	return (struct fi_triggered_context){FI_TRIGGER_THRESHOLD,
					     {.threshold = {counter, threshold}}};
}

static int queue(struct rank *self, struct fi_deferred_work work)
{
	return fi_control(&self->domain->fid, FI_QUEUE_WORK, &work);
}

static struct fi_op_tagged tagged(struct rank *self, fi_addr_t peer, const struct iovec *part,
				  uint64_t tag)
{
	return (struct fi_op_tagged){
		.ep = self->ep, .msg = {.msg_iov = part, .iov_count = 1, .addr = peer, .tag = tag}};
}

static ssize_t trigger_word(struct rank *self, fi_addr_t to, uint64_t word,
			    struct fi_triggered_context *context)
{
	struct fi_op_tagged op = tagged(self, to, &(struct iovec){&word, sizeof(word)}, 0);

	op.msg.context = context;
	return fi_tsendmsg(self->ep, &op.msg, FI_TRIGGER | FI_INJECT | FI_COMPLETION);
}

static uint64_t receive_word(struct rank *self)
{
	uint64_t word = UINT64_MAX;

	expect_ok(fi_trecv(self->ep, &word, sizeof(word), NULL, ANY_SOURCE, 0, 0, &word));
	expect(next_completion(self, self->rx_cq).entry.op_context == &word);
	return word;
}

TRIGGER_TEST(triggers_fire_by_threshold_then_by_age, .ranks = 2)
{
	static const size_t thresholds[] = {7, 2, 7, 1, 9, 2}, order[] = {3, 1, 5, 0, 2, 4};
	struct fi_triggered_context contexts[ARRAY_SIZE(order)];

	if (self->id == RECEIVER) {
		for (size_t i = 0; i < ARRAY_SIZE(order); i++)
			expect_equal(receive_word(self), order[i]);
		return;
	}

	struct fid_cntr *counter = rank_open_counter(self);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		contexts[i] = at(counter, thresholds[i]);
		expect_ok(trigger_word(self, RECEIVER, i, &contexts[i]));
	}
	expect_ok(fi_cntr_adderr(counter, 100));
	progress_for(self, 0.01);
	expect_no_entry(self->tx_cq);
	expect_equal(fi_close(&counter->fid), -FI_EBUSY);
	expect_ok(fi_cntr_add(counter, 9));
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		struct fi_cq_err_entry entry = next_completion(self, self->tx_cq).entry;

		expect(entry.op_context == &contexts[order[i]]);
		expect_equal(entry.flags, FI_TAGGED | FI_SEND);
		expect_ok(entry.err);
	}
	expect_ok(fi_close(&counter->fid));
}

JOB_TEST(a_queued_ping_pong_runs_with_no_call, .ranks = 2, .prepare = want_auto_triggers)
{
	enum {
		ROUNDS = 20
	};
	struct fid_cntr *arrived = rank_open_counter(self), *sent = rank_open_counter(self);
	struct iovec ball = {allocate(LARGE, 1), LARGE};
	struct fi_op_tagged op = tagged(self, other_rank(self), &ball, 5);

	if (self->id == SENDER)
		memset(ball.iov_base, 'x', LARGE);
	for (uint64_t round = 0; round < ROUNDS; round++) {
		expect_ok(queue(self, (struct fi_deferred_work){.threshold = round + !self->id,
								.triggering_cntr = sent,
								.completion_cntr = arrived,
								.op_type = FI_OP_TRECV,
								.op.tagged = &op}));
		expect_ok(queue(self, (struct fi_deferred_work){.threshold = round + self->id,
								.triggering_cntr = arrived,
								.completion_cntr = sent,
								.op_type = FI_OP_TSEND,
								.op.tagged = &op}));
	}
	if (self->id == SENDER)
		await_count(self, arrived, ROUNDS);
	barrier_idle(self);
	await_count(self, sent, ROUNDS);
	expect_equal(((char *)ball.iov_base)[LARGE - 1], 'x');
	expect_no_entry(self->tx_cq);
	expect_ok(fi_close(&arrived->fid));
	expect_ok(fi_close(&sent->fid));
	free(ball.iov_base);
}

TRIGGER_TEST(each_access_waits_for_the_one_before, .ranks = 2)
{
	struct words words = share_words(self, 1);

	if (self->id == INITIATOR) {
		uint64_t first = 0, ten = 10, swap = 77, low = 5, high = 500;
		uint64_t fetched = 0, kept = 0, swapped = 0, last = 0;
		struct fid_cntr *step = rank_open_counter(self);
		struct fi_rma_ioc element = {words.window.addr, 1, words.window.key};
		struct fi_op_rma write = {self->ep,
					  {&(struct iovec){&first, 8}, NULL, 1, TARGET,
					   &(struct fi_rma_iov){element.addr, 8, element.key}, 1,
					   NULL, 0},
					  0};
		struct fi_op_rma read = write;
		struct fi_msg_atomic sum = {&(struct fi_ioc){&ten, 1},
					    NULL,
					    1,
					    TARGET,
					    &element,
					    1,
					    FI_UINT64,
					    FI_SUM,
					    NULL,
					    0};
		struct fi_op_compare_atomic miss = {self->ep,
						    sum,
						    {&(struct fi_ioc){&kept, 1}, NULL, 1},
						    {&(struct fi_ioc){&high, 1}, NULL, 1},
						    0};

		read.msg.msg_iov = &(struct iovec){&last, 8};
		/* It swaps if the comparand is at most the target. */
		miss.msg.op = FI_CSWAP_LE;
		miss.msg.msg_iov = &(struct fi_ioc){&swap, 1};

		struct fi_op_compare_atomic hit = miss;
		hit.fetch.msg_iov = &(struct fi_ioc){&swapped, 1};
		hit.compare.msg_iov = &(struct fi_ioc){&low, 1};

		struct fi_deferred_work works[] = {
			{.op_type = FI_OP_WRITE, .op.rma = &write},
			{.op_type = FI_OP_ATOMIC,
			 .op.atomic = &(struct fi_op_atomic){self->ep, sum, 0}},
			{.op_type = FI_OP_FETCH_ATOMIC,
			 .op.fetch_atomic =
				 &(struct fi_op_fetch_atomic){
					 self->ep,
					 sum,
					 {&(struct fi_ioc){&fetched, 1}, NULL, 1},
					 0}},
			{.op_type = FI_OP_COMPARE_ATOMIC, .op.compare_atomic = &miss},
			{.op_type = FI_OP_COMPARE_ATOMIC, .op.compare_atomic = &hit},
			{.op_type = FI_OP_READ, .op.rma = &read}};
		for (size_t i = ARRAY_SIZE(works); i--;) {
			works[i].threshold = i + 1;
			works[i].triggering_cntr = works[i].completion_cntr = step;
			expect_ok(queue(self, works[i]));
		}
		first = 100; /* Nothing is read before its trigger. */
		expect_ok(fi_cntr_add(step, 1));
		await_count(self, step, ARRAY_SIZE(works) + 1);
		expect(fetched == 110 && kept == 120 && swapped == 120 && last == 77);
		expect_no_entry(self->tx_cq);
		expect_ok(fi_close(&step->fid));
	}
	drop_words(self, &words);
}

LOCAL_TEST(a_long_chain_of_counter_operations_needs_no_stack)
{
	const uint64_t length = 200000;
	struct fid_cntr *counter = rank_open_counter(self);

	for (uint64_t i = 1; i <= length; i++)
		expect_ok(queue(
			self,
			(struct fi_deferred_work){
				.threshold = i,
				.triggering_cntr = counter,
				.op_type = i < length ? FI_OP_CNTR_ADD : FI_OP_CNTR_SET,
				.op.cntr = &(struct fi_op_cntr){counter, i < length ? 1 : 42}}));
	expect_ok(fi_cntr_adderr(counter, 1));
	expect_equal(fi_cntr_read(counter), 42);
	expect_ok(fi_close(&counter->fid));
}

LOCAL_TEST(work_is_cancelled_and_flushed)
{
	struct fid_cntr *gates[] = {rank_open_counter(self), rank_open_counter(self)};
	struct fid_cntr *total = rank_open_counter(self);
	struct fid *domain = &self->domain->fid;
	struct fi_deferred_work works[5];

	for (size_t i = 0; i < ARRAY_SIZE(works); i++) {
		works[i] =
			(struct fi_deferred_work){.threshold = i == 4 ? 2 : 1,
						  .triggering_cntr = gates[i % 2],
						  .op_type = FI_OP_CNTR_ADD,
						  .op.cntr = &(struct fi_op_cntr){total, 1U << i}};
		expect_ok(fi_control(domain, FI_QUEUE_WORK, &works[i]));
	}
	expect_equal(fi_close(&total->fid), -FI_EBUSY);
	expect_ok(fi_control(domain, FI_CANCEL_WORK, &works[0]));
	expect_ok(fi_control(domain, FI_FLUSH_WORK, &works[1]));
	expect_ok(fi_cntr_add(gates[0], 1));
	expect_ok(fi_cntr_add(gates[1], 1));
	expect_equal(fi_control(domain, FI_CANCEL_WORK, &works[2]), -FI_ENOENT);
	expect_ok(fi_control(domain, FI_FLUSH_WORK, NULL));
	expect_ok(fi_cntr_add(gates[0], 1));
	expect_equal(fi_cntr_read(total), 1U << 2);
	expect_ok(fi_close(&gates[0]->fid));
	expect_ok(fi_close(&gates[1]->fid));
	expect_ok(fi_close(&total->fid));
}

LOCAL_TEST(a_triggered_receive_is_cancelled_before_or_after_it_fires)
{
	struct fid_cntr *counter = rank_open_counter(self);
	struct fid_ep *alias = NULL;
	uint64_t word;

	expect_ok(fi_ep_alias(self->ep, &alias, FI_RECV | FI_TRIGGER));
	for (size_t threshold = 0; threshold <= 1; threshold++) {
		struct fi_triggered_context context = at(counter, threshold);

		expect_ok(fi_trecv(alias, &word, sizeof(word), NULL, ANY_SOURCE, 0, 0, &context));
		expect_ok(fi_cancel(&self->ep->fid, &context));

		struct fi_cq_err_entry entry = next_completion(self, self->rx_cq).entry;
		expect(entry.op_context == &context);
		expect_equal(entry.err, FI_ECANCELED);
		expect_equal(entry.flags, FI_TAGGED | FI_RECV);
	}
	expect_ok(fi_close(&alias->fid));
	expect_ok(fi_close(&counter->fid));
}

LOCAL_TEST(failed_work_is_counted_or_else_reported)
{
	struct fid_cntr *counter = rank_open_counter(self);
	struct fi_op_tagged op = tagged(self, 999, &(struct iovec){"lost", 4}, 0);
	struct fi_deferred_work work = {
		.triggering_cntr = counter, .op_type = FI_OP_TSEND, .op.tagged = &op};

	op.msg.context = &op;
	expect_ok(queue(self, work));

	struct fi_cq_err_entry entry = next_completion(self, self->tx_cq).entry;
	expect(entry.op_context == &op);
	expect_equal(entry.err, FI_EINVAL);
	work.completion_cntr = counter;
	expect_ok(queue(self, work));
	expect_equal(fi_cntr_readerr(counter), 1);
	expect_no_entry(self->tx_cq);
	expect_ok(fi_close(&counter->fid));
}

LOCAL_TEST(closing_an_endpoint_ends_its_work)
{
	struct fid_cntr *gate = rank_open_counter(self), *ended = rank_open_counter(self);
	uint64_t word;
	struct fi_op_tagged op = tagged(self, ANY_SOURCE, &(struct iovec){&word, sizeof(word)}, 0);

	op.ep = rank_enabled_endpoint(self);
	for (uint64_t threshold = 0; threshold <= 1; threshold++)
		expect_ok(queue(self, (struct fi_deferred_work){.threshold = threshold,
								.triggering_cntr = gate,
								.completion_cntr = ended,
								.op_type = FI_OP_TRECV,
								.op.tagged = &op}));
	expect_ok(fi_close(&op.ep->fid));
	expect_equal(fi_cntr_readerr(ended), 2);
	expect_ok(fi_close(&gate->fid));
	expect_ok(fi_close(&ended->fid));
}

LOCAL_TEST(bad_triggers_and_work_are_refused)
{
	struct fid_cntr *counter = rank_open_counter(self);
	struct fi_triggered_context context = at(NULL, 1);
	struct fi_op_tagged op = tagged(self, 0, &(struct iovec){0}, 0);
	const struct fi_deferred_work good = {
		.triggering_cntr = counter, .op_type = FI_OP_TRECV, .op.tagged = &op};
	struct fi_deferred_work work = good;

	expect_equal(trigger_word(self, 0, 0, NULL), -FI_EINVAL);
	expect_equal(trigger_word(self, 0, 0, &context), -FI_EINVAL);
	context.event_type = FI_TRIGGER_XPU;
	expect_equal(trigger_word(self, 0, 0, &context), -FI_ENOSYS);
	expect_equal(fi_control(&self->domain->fid, FI_QUEUE_WORK, NULL), -FI_EINVAL);
	work.op_type = 99;
	expect_equal(queue(self, work), -FI_ENOSYS);
	work.op_type = FI_OP_CNTR_ADD;
	work.op.cntr = &(struct fi_op_cntr){counter, 1};
	work.completion_cntr = counter;
	expect_equal(queue(self, work), -FI_EINVAL);
	op.flags = FI_PEEK;
	expect_equal(queue(self, good), -FI_EBADFLAGS);
	op.ep = NULL;
	expect_equal(queue(self, good), -FI_EINVAL);
	expect_no_entry(self->tx_cq);
	expect_ok(fi_close(&counter->fid));
}
