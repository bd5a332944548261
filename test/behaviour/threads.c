/* Many threads on one endpoint and one CQ, under FI_THREAD_SAFE. */
#include "harness/harness.h"

#define THREADS 4

static void be_thread_safe(struct rank *self)
{
	self->hints->domain_attr->threading = FI_THREAD_SAFE;
}

/* Any thread may read any other's entry; the harness hands it over. */
static void stream_on_own_tag(struct rank *self, unsigned thread)
{
	for (uint64_t i = 0; i < 200; i += 10) {
		struct op *ops[20];

		for (uint64_t j = 0; j < 10; j++) {
			struct message message =
				MESSAGE(.size = mixed_size(i + j), .tag = thread, .id = i + j);

			ops[2 * j] = post_send(self, other_rank(self), message);
			ops[2 * j + 1] = post_receive(self, other_rank(self), message);
		}
		for (size_t j = 0; j < ARRAY_SIZE(ops); j++)
			finish(ops[j]);
	}
}

JOB_TEST(threads_share_an_endpoint, .ranks = 2, .prepare = be_thread_safe)
{
	run_threads(self, THREADS, stream_on_own_tag);
}

static void churn_or_stream(struct rank *self, unsigned thread)
{
	if (thread) {
		stream_on_own_tag(self, thread);
		return;
	}
	for (int i = 0; i < 20; i++) {
		struct fid_ep *ep = rank_enabled_endpoint(self);
		struct address address = address_of(ep);
		fi_addr_t added = rank_insert(self, &address);
		struct op *receive =
			post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL, .ep = ep));

		finish(post_send(self, added, MESSAGE(.size = SMALL)));
		finish(receive);
		expect_ok(fi_av_remove(self->av, &added, 1, 0));
		expect_ok(fi_close(&ep->fid));
	}
}

JOB_TEST(endpoints_come_and_go_beside_traffic, .ranks = 2, .prepare = be_thread_safe)
{
	run_threads(self, 3, churn_or_stream);
}

static void sleep_on_own_cq(struct rank *self, unsigned thread)
{
	struct fid_cq *cq = thread ? self->tx_cq : self->rx_cq;

	for (uint64_t i = 0; i < 100; i++) {
		struct message message = MESSAGE(.size = mixed_size(i), .id = i);
		struct op *op =
			(thread ? post_send : post_receive)(self, other_rank(self), message);
		struct fi_cq_tagged_entry entry;
		fi_addr_t source;

		expect_equal(fi_cq_sreadfrom(cq, &entry, 1, &source, NULL, -1), 1);
		expect(entry.op_context == op);
		record_entry(&entry, source);
		finish(op);
	}
}

static void sleep_on_two_cqs(struct rank *self)
{
	be_thread_safe(self);
	self->separate_cqs = true;
	self->cq_attr.wait_obj = FI_WAIT_UNSPEC;
}

/* Each thread's progress may produce the entry that the other sleeps for. */
JOB_TEST(sleepers_wake_each_other, .ranks = 2, .prepare = sleep_on_two_cqs)
{
	run_threads(self, 2, sleep_on_own_cq);
}
