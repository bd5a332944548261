/* The weft_stats extension. */
#include "harness/harness.h"

#include <rdma/fi_ext_weft.h>
#include <rdma/fi_trigger.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TAG 0x5747

static struct fi_weft_stats_ops *stats_of(struct rank *self)
{
	void *ops;

	expect_ok(fi_open_ops(&self->domain->fid, FI_WEFT_STATS_OPS, 0, &ops, NULL));
	return ops;
}

static uint64_t sum(struct rank *self, const char *table, const char *word, const char *column)
{
	uint64_t value;

	expect_ok(stats_of(self)->sum(self->domain, table, word, column, &value));
	return value;
}

/* The caller frees it. */
static char *dump(struct rank *self, size_t listed, uint64_t flags)
{
	int fd = memfd_create("dump", MFD_CLOEXEC);

	expect_ok(stats_of(self)->dump(self->domain, fd, listed, flags));

	off_t size = lseek(fd, 0, SEEK_CUR);
	char *text = allocate(size + 1, 1);
	expect_equal(pread(fd, text, size, 0), size);
	close(fd);
	return text;
}

static size_t occurrences(struct rank *self, size_t listed, uint64_t flags, const char *part)
{
	char *text = dump(self, listed, flags);
	size_t count = 0;

	for (const char *at = text; (at = strstr(at, part)); at++)
		count++;
	free(text);
	return count;
}

static uint64_t completions(struct rank *self)
{
	return sum(self, "cqs", NULL, "hard_completions") +
	       sum(self, "cqs", NULL, "soft_completions");
}

JOB_TEST(totals_count_each_message_once, .ranks = 2)
{
	const char *messages = self->id == SENDER ? "sent_messages" : "received_messages";
	const char *bytes = self->id == SENDER ? "sent_bytes" : "received_bytes";

	transfer(self, SENDER, RECEIVER, MESSAGE(.size = SMALL, .tag = TAG));
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE, .tag = TAG));
	expect_equal(sum(self, "links", self->config->link, messages), 2);
	expect_equal(sum(self, "links", self->config->link, bytes), SMALL + LARGE);
	expect_equal(sum(self, "links", NULL, bytes), SMALL + LARGE);
	expect_equal(sum(self, "peers", NULL, bytes), SMALL + LARGE);
	expect_equal(sum(self, "endpoints", NULL, "peers"), 1);
	expect_equal(completions(self), 2);
	expect_equal(sum(self, "cqs", NULL, "unread"), 0);
	barrier(self);
}

JOB_TEST(deep_queues_are_counted_whole_and_listed_in_part, .ranks = 2)
{
	enum {
		DEPTH = 300,
		LISTED = 7
	};

	for (uint64_t id = 0; self->id == SENDER && id < DEPTH; id++)
		post_send(self, RECEIVER, MESSAGE(.size = SMALL, .tag = TAG, .id = id));
	flush(self, SENDER, RECEIVER);
	if (self->id != RECEIVER)
		return;

	struct op *lonely = post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL, .tag = 0xabcd));
	expect_equal(sum(self, "endpoints", NULL, "unexpected"), DEPTH);
	expect_equal(sum(self, "endpoints", NULL, "receives"), 1);
	expect_equal(occurrences(self, LISTED, 0, " 0x5747 "), LISTED);
	expect_equal(occurrences(self, LISTED, FI_WEFT_STATS_JSON, "\"tag\": \"0xabcd\""), 1);
	cancel(lonely);
	for (uint64_t id = 0; id < DEPTH; id++)
		finish(post_receive(self, SENDER, MESSAGE(.size = SMALL, .tag = TAG, .id = id)));
	expect_equal(sum(self, "endpoints", NULL, "unexpected"), 0);
	expect_equal(sum(self, "endpoints", NULL, "receives"), 0);
}

JOB_TEST(a_stream_does_not_pile_up_ahead_of_its_receives, .ranks = 2, .only = ON(CONFIG_SHM))
{
	const uint64_t count = 300;

	transfer(self, SENDER, RECEIVER, MESSAGE(.size = SMALL, .tag = TAG));
	barrier_idle(self);
	for (uint64_t id = 0; self->id == SENDER && id < count; id++)
		finish(post_send(self, RECEIVER, MESSAGE(.size = SMALL, .tag = TAG, .id = id)));
	barrier_idle(self);
	for (uint64_t id = 0; self->id == RECEIVER && id < count; id++) {
		finish(post_receive(self, SENDER, MESSAGE(.size = SMALL, .tag = TAG, .id = id)));
		expect(sum(self, "endpoints", NULL, "unexpected") < 10);
	}
	barrier(self);
}

JOB_TEST(heaps_and_counters_are_shown_while_open, ALONE)
{
	struct fid_cntr *counter = rank_open_counter(self);
	struct fi_weft_heap_ops *heaps;
	struct fi_weft_heap *heap;
	uint64_t value;
	void *block;

	expect_ok(fi_open_ops(&self->domain->fid, FI_WEFT_HEAP_OPS, 0, (void **)&heaps, NULL));
	expect_ok(heaps->open(self->domain, MIB, 0, &heap));
	expect_ok(heaps->alloc(heap, 4 * KIB, 0, &block));
	expect_ok(fi_cntr_add(counter, 12));
	expect_equal(sum(self, "heaps", NULL, "size"), MIB);
	expect_equal(sum(self, "heaps", NULL, "used"), 4 * KIB);
	expect_equal(sum(self, "counters", NULL, "value"), 12);
	expect_ok(heaps->release(heap, block));
	expect_ok(heaps->close(heap));
	expect_ok(fi_close(&counter->fid));
	expect_equal(stats_of(self)->sum(self->domain, "heaps", NULL, "size", &value), -FI_ENODATA);
}

JOB_TEST(a_cache_shows_its_registrations, .ranks = 2, .only = ON(CONFIG_VERBS))
{
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE, .tag = TAG));
	expect(sum(self, "caches", NULL, "misses") > 0);
	expect(sum(self, "caches", NULL, "regions") > 0);
}

static int do_nothing(void *const *arguments, void *context)
{
	(void)arguments;
	(void)context;
	return 0;
}

JOB_TEST(a_scheduler_shows_its_tasks, ALONE)
{
	struct fid_cntr *done = rank_open_counter(self);
	struct fid_cntr *gate = rank_open_counter(self);
	const struct fi_weft_task task = {.type = FI_WEFT_COMPUTE,
					  .function = do_nothing,
					  .thresholds = &(struct fi_trigger_threshold){gate, 1},
					  .threshold_count = 1};
	struct fi_weft_sched_ops *ops;
	struct fid_weft_sched *sched;

	expect_ok(fi_open_ops(&self->domain->fid, FI_WEFT_SCHED_OPS, 0, (void **)&ops, NULL));
	expect_ok(
		ops->open(self->domain, &(struct fi_weft_sched_attr){.cntr = done}, &sched, NULL));
	for (int i = 0; i < 3; i++)
		expect_ok(ops->submit(sched, &task, NULL));
	expect_equal(sum(self, "schedulers", NULL, "tasks"), 3);
	expect_ok(fi_cntr_add(gate, 1));
	expect_ok(fi_cntr_wait(done, 3, -1));
	expect_equal(sum(self, "schedulers", NULL, "tasks"), 0);
	expect_equal(sum(self, "devices", NULL, "tasks"), 3);
	expect_ok(fi_close(&sched->fid));
	expect_ok(fi_close(&gate->fid));
	expect_ok(fi_close(&done->fid));
}

JOB_TEST(another_domain_is_left_out, ALONE)
{
	struct fid_domain *other;
	uint64_t value;

	expect_ok(fi_domain(self->fabric, self->info, &other, NULL));
	expect_equal(sum(self, "endpoints", NULL, "peers"), 0);
	expect_equal(stats_of(self)->sum(other, "endpoints", NULL, "peers", &value), -FI_ENODATA);
	expect_ok(fi_close(&other->fid));
}

JOB_TEST(misuse_is_refused, ALONE)
{
	struct fi_weft_stats_ops *stats = stats_of(self);
	uint64_t value = 77;

	expect_equal(stats->sum(NULL, "links", NULL, "peers", &value), -FI_EINVAL);
	expect_equal(stats->sum(self->domain, "lynx", NULL, "peers", &value), -FI_EINVAL);
	expect_equal(stats->sum(self->domain, "links", NULL, "peers", NULL), -FI_EINVAL);
	expect_equal(stats->sum(self->domain, "links", NULL, "pears", &value), -FI_ENODATA);
	expect_equal(stats->sum(self->domain, "links", NULL, "endpoint", &value), -FI_ENODATA);
	expect_equal(stats->sum(self->domain, "links", "string", "peers", &value), -FI_ENODATA);
	expect_equal(value, 77);
	expect_equal(stats->dump(self->domain, STDERR_FILENO, 1, 1U << 9), -FI_EBADFLAGS);
	expect_equal(stats->dump(self->domain, -1, 1, 0), -FI_EBADF);
}

static void take_no_lock(struct rank *self)
{
	self->hints->domain_attr->threading = FI_THREAD_DOMAIN;
}

static void churn(struct rank *self)
{
	struct message messages[40];

	for (size_t round = 0; round < 10; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
			messages[i] = MESSAGE(.size = mixed_size(round + i) % (64 * KIB), .tag = i);
		exchange(self, messages, ARRAY_SIZE(messages));
		expect_ok(fi_close(&rank_enabled_endpoint(self)->fid));
	}
}

static void churn_or_watch(struct rank *self, unsigned thread)
{
	static atomic_bool finished;

	if (thread == 0) {
		churn(self);
		finished = true;
	}
	for (; !finished; relax())
		expect_equal(occurrences(self, 5, 0, "Endpoints\n"), 1);
}

JOB_TEST(another_thread_may_look_at_a_domain_that_takes_no_lock, .ranks = 2,
	 .prepare = take_no_lock)
{
	run_threads(self, 2, churn_or_watch);
}
