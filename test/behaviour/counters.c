/* Counters: what each binding counts, errors, and waiting. */
#include "harness/harness.h"

#include <poll.h>
#include <unistd.h>

enum {
	SENDS,
	RECEIVES,
	WRITES,
	READS,
	REMOTE_WRITES,
	REMOTE_READS
};

static const uint64_t one = 1;

static void count_everything(struct rank *self)
{
	static const uint64_t events[MAX_COUNTERS] = {FI_SEND, FI_RECV,		FI_WRITE,
						      FI_READ, FI_REMOTE_WRITE, FI_REMOTE_READ};

	want_rma(self);
	self->hints->domain_attr->threading = FI_THREAD_SAFE;
	self->cq_attr.wait_obj = FI_WAIT_FD;
	for (size_t i = 0; i < MAX_COUNTERS; i++)
		self->counted[i] = events[i];
}

#define COUNTER_TEST(name, ...) \
	JOB_TEST(name, .ranks = 2, .prepare = count_everything, .also_on_heaps = true, __VA_ARGS__)

static void expect_counts(struct rank *self, const uint64_t *counts)
{
	for (size_t i = 0; i < MAX_COUNTERS; i++) {
		await_count(self, self->counters[i], counts[i]);
		expect_equal(fi_cntr_readerr(self->counters[i]), 0);
	}
}

/* Five writes and three reads, as counters see them. */
static void access_in_every_way(struct rank *self, struct fi_rma_iov window)
{
	uint64_t old;

	post_write(self, MESSAGE(.size = LARGE, .window = window, .remote_pieces = 2,
				 .flags = FI_DELIVERY_COMPLETE));
	post_write(self, MESSAGE(.size = SMALL, .window = window));
	finish_all(self);
	post_read(self, MESSAGE(.size = LARGE, .window = window));
	post_read(self, MESSAGE(.size = SMALL, .window = window));
	finish_all(self);
	post_write(self, MESSAGE(.size = SMALL, .window = window, .call = CALL_INJECT));
	post_atomic(self, WORD_ATOMIC(.op = FI_SUM, .operand = &one, .window = window));
	post_atomic(self, WORD_ATOMIC(.op = FI_SUM, .operand = &one, .window = window,
				      .call = CALL_INJECT));
	finish(post_atomic(self,
			   WORD_ATOMIC(.op = FI_ATOMIC_READ, .result = &old, .window = window)));
}

COUNTER_TEST(each_binding_counts_its_own_events_once)
{
	static const uint64_t counts[][MAX_COUNTERS] = {
		[INITIATOR] = {[SENDS] = 3, [WRITES] = 5, [READS] = 3},
		[TARGET] = {[RECEIVES] = 3, [REMOTE_WRITES] = 5, [REMOTE_READS] = 3}};
	struct region region = share_region(self, (struct region){.size = LARGE});

	transfer(self, SENDER, RECEIVER, MESSAGE(.size = SMALL, .call = CALL_INJECT));
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = SMALL, .untagged = true));
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE));
	if (self->id == INITIATOR)
		access_in_every_way(self, region.window);
	expect_counts(self, counts[self->id]);
	drop_region(self, &region);
	expect_counts(self, counts[self->id]);
	expect_equal(fi_close(&self->counters[SENDS]->fid), -FI_EBUSY);
}

JOB_TEST(region_counter_counts_writes_to_that_region, .ranks = 2, .prepare = want_rma,
	 .also_on_heaps = true)
{
	struct fid_cntr *counter = rank_open_counter(self);
	struct region counted =
		share_region(self, (struct region){.size = LARGE, .counter = counter});
	struct region other = share_region(self, (struct region){.size = LARGE, .key = 1});

	if (self->id == INITIATOR) {
		access_in_every_way(self, other.window);
		access_in_every_way(self, counted.window);
	} else {
		await_count(self, counter, 5);
		expect_equal(fi_close(&counter->fid), -FI_EBUSY);
	}
	round_trip(self);
	drop_region(self, &counted);
	drop_region(self, &other);
	expect_equal(fi_cntr_read(counter), self->id == TARGET ? 5 : 0);
	expect_ok(fi_close(&counter->fid));
}

/* The target looks at its memory only between calls, so a count that came early would show. */
COUNTER_TEST(counted_write_is_visible)
{
	struct region region = share_region(self, (struct region){.size = LARGE});

	for (uint64_t i = 1; i <= 30; i++) {
		struct message write =
			MESSAGE(.size = i % 10 ? SMALL : LARGE, .id = i, .window = region.window,
				.call = i % 2 ? CALL_INJECT : CALL_PLAIN);

		if (self->id == INITIATOR) {
			post_write(self, write);
			expect_ok(fi_cntr_wait(self->counters[WRITES], i, -1));
			notify(self, TARGET);
		} else if (i % 3) {
			await_notice(self, INITIATOR);
			expect_written(&region, write);
		} else {
			expect_ok(fi_cntr_wait(self->counters[REMOTE_WRITES], i, -1));
			expect_written(&region, write);
			await_notice(self, INITIATOR);
		}
		barrier(self);
	}
	drop_region(self, &region);
}

COUNTER_TEST(failures_count_as_errors_and_end_a_wait)
{
	struct fid_cntr *counter = self->counters[self->id == INITIATOR ? WRITES : RECEIVES];
	struct message sent = MESSAGE(.size = SMALL);

	round_trip(self);

	uint64_t before = fi_cntr_read(counter);
	struct op *op = self->id == INITIATOR
				? post_write(self, MESSAGE(.size = 8, .window.key = 77))
				: post_receive(self, SENDER, MESSAGE(.size = 1));

	/* The error may have come before the wait could see it change. */
	while (fi_cntr_readerr(counter) == 0) {
		int status = fi_cntr_wait(counter, before + 1, 10);

		expect_that(status == -FI_EAVAIL || status == -FI_ETIMEDOUT, "the wait gave %d",
			    status);
	}
	expect_equal(fi_cntr_readerr(counter), 1);
	expect_equal(fi_cntr_read(counter), before);
	if (self->id == INITIATOR)
		expect_error(op, FI_EACCES);
	else
		expect_message(op, sent);
	if (self->id == SENDER)
		post_send(self, RECEIVER, sent);
}

COUNTER_TEST(values_can_be_set_and_waits_time_out)
{
	struct fid_cntr *counter = self->counters[RECEIVES];

	expect_ok(fi_cntr_set(counter, UINT32_MAX));
	expect_ok(fi_cntr_add(counter, 5));
	expect_ok(fi_cntr_seterr(counter, 7));
	expect_ok(fi_cntr_adderr(counter, 2));
	expect_equal(fi_cntr_readerr(counter), 9);
	transfer(self, SENDER, RECEIVER, MESSAGE());
	transfer(self, RECEIVER, SENDER, MESSAGE());
	await_count(self, counter, UINT32_MAX + 6ULL);
	expect_ok(fi_cntr_wait(counter, UINT32_MAX + 6ULL, 0));
	expect_equal(fi_cntr_wait(counter, UINT32_MAX + 7ULL, 0), -FI_ETIMEDOUT);

	double start = now();

	expect_equal(fi_cntr_wait(counter, UINT32_MAX + 7ULL, 20), -FI_ETIMEDOUT);
	expect(now() - start >= 0.019);
}

COUNTER_TEST(cleared_errors_end_no_wait)
{
	struct fid_cntr *counter = self->counters[READS];

	round_trip(self);
	expect_ok(fi_cntr_adderr(counter, 1));
	expect_equal(fi_cntr_readerr(counter), 1);
	expect_ok(fi_cntr_seterr(counter, 0));
	expect_equal(fi_cntr_wait(counter, 1, 1), -FI_ETIMEDOUT);
}

static void wait_or_change(struct rank *self, unsigned thread)
{
	atomic_size_t *sleeper = &self->board->ranks[self->id].shared_number;
	struct fid_cntr *counter = self->counters[READS];

	if (thread == 0) {
		*sleeper = gettid();
		expect_equal(fi_cntr_wait(counter, 1, -1), self->id ? -FI_EAVAIL : 0);
		return;
	}
	while (!*sleeper)
		relax();
	await_asleep(self, (pid_t)*sleeper);
	expect_ok((self->id ? fi_cntr_adderr : fi_cntr_add)(counter, 1));
}

COUNTER_TEST(another_thread_can_end_a_wait)
{
	round_trip(self);
	run_threads(self, 2, wait_or_change);
}

static void sleep_on_descriptor(struct rank *self, struct fid_cntr *counter, uint64_t value)
{
	struct pollfd wanted = {.events = POLLIN};

	expect_ok(fi_control(&counter->fid, FI_GETWAIT, &wanted.fd));
	while (fi_cntr_read(counter) < value) {
		int status = fi_trywait(self->fabric, &(struct fid *){&counter->fid}, 1);

		expect(status == 0 || status == -FI_EAGAIN);
		if (status == 0 && fi_cntr_read(counter) < value)
			expect_that(poll(&wanted, 1, (int)self->patience * 1000) == 1,
				    "the descriptor missed its wake-up");
	}
}

COUNTER_TEST(remote_write_wakes_a_sleeping_target)
{
	struct region region = share_region(self, (struct region){.size = LARGE});

	for (uint64_t i = 1; i <= 8; i++) {
		struct message write =
			MESSAGE(.size = i > 4 ? LARGE : SMALL, .id = i, .window = region.window);

		if (self->id == INITIATOR) {
			await_notice(self, TARGET);
			await_asleep(self, self->board->ranks[TARGET].pid);
			finish(post_write(self, write));
			continue;
		}
		notify(self, INITIATOR);
		if (i % 2)
			sleep_on_descriptor(self, self->counters[REMOTE_WRITES], i);
		else
			expect_ok(fi_cntr_wait(self->counters[REMOTE_WRITES], i, -1));
		expect_written(&region, write);
	}
	drop_region(self, &region);
}
