/* Wait sets and poll sets. */
#include "harness/harness.h"

#include <poll.h>

static struct fid_wait *wait_set;

static void collect_by_set(struct rank *self)
{
	if (!collect_from(self->tx_cq) && !collect_from(self->rx_cq))
		expect_ok(fi_wait(wait_set, (int)self->patience * 1000));
}

static void collect_by_descriptor(struct rank *self)
{
	struct pollfd wanted = {.events = POLLIN};

	if (collect_from(self->tx_cq) || collect_from(self->rx_cq) ||
	    fi_trywait(self->fabric, &(struct fid *){&wait_set->fid}, 1) == -FI_EAGAIN)
		return;
	expect_ok(fi_control(&wait_set->fid, FI_GETWAIT, &wanted.fd));
	expect_equal(poll(&wanted, 1, (int)self->patience * 1000), 1);
}

static void want_two_cqs(struct rank *self)
{
	want_rma(self);
	self->separate_cqs = true;
	self->counted[0] = FI_REMOTE_WRITE;
}

/* The rank's queues and counters all join the set. */
static void join_with_wait_set(struct rank *self)
{
	rank_open_fabric(self);
	expect_ok(fi_wait_open(self->fabric, &(struct fi_wait_attr){.wait_obj = FI_WAIT_FD},
			       &wait_set));
	self->cq_attr.wait_obj = FI_WAIT_SET;
	self->cq_attr.wait_set = wait_set;
	rank_join(self);
	expect_equal(fi_close(&wait_set->fid), -FI_EBUSY);
}

#define WAIT_SET_TEST(name, ...) \
	JOB_TEST(name, .ranks = 2, .prepare = want_two_cqs, .unopened = true, __VA_ARGS__)

WAIT_SET_TEST(wait_set_misses_no_completion)
{
	join_with_wait_set(self);
	self->collect = collect_by_set;
	ping_pong(self, 50);
	self->collect = collect_by_descriptor;
	ping_pong(self, 50);
}

WAIT_SET_TEST(counted_write_wakes_a_wait_set, .also_on_heaps = true)
{
	join_with_wait_set(self);

	struct region region = share_region(self, (struct region){.size = SMALL});
	struct message write = MESSAGE(.size = SMALL, .window = region.window);

	if (self->id == INITIATOR) {
		await_notice(self, TARGET);
		await_asleep(self, self->board->ranks[TARGET].pid);
		finish(post_write(self, write));
	} else {
		expect_equal(fi_wait(wait_set, 1), -FI_ETIMEDOUT);
		notify(self, INITIATOR);
		while (!fi_cntr_read(self->counters[0]))
			expect_ok(fi_wait(wait_set, (int)self->patience * 1000));
	}
	expect_written(&region, write);
	drop_region(self, &region);
}

WAIT_SET_TEST(event_wakes_a_wait_set, .only = ON(CONFIG_SHM), .traffic = TRAFFIC_UNCHECKED)
{
	struct fi_eq_entry entry = {.data = 5};
	struct fid_eq *eq;

	join_with_wait_set(self);
	expect_ok(fi_eq_open(self->fabric,
			     &(struct fi_eq_attr){.flags = FI_WRITE,
						  .wait_obj = FI_WAIT_SET,
						  .wait_set = wait_set},
			     &eq, NULL));
	expect_equal(fi_wait(wait_set, 0), -FI_ETIMEDOUT);
	expect_equal(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof(entry), 0), sizeof(entry));
	expect_ok(fi_wait(wait_set, 0));
	expect_ok(fi_close(&eq->fid));
	expect_equal(fi_wait(wait_set, 0), -FI_ETIMEDOUT);
}

/* The next context that the set reports, of a member that has news. */
static void *await_news(struct rank *self, struct fid_poll *set)
{
	void *context;

	for (double deadline = now() + self->patience; !fi_poll(set, &context, 1); relax())
		expect(now() < deadline);
	return context;
}

JOB_TEST(poll_set_drives_and_names_its_members, .ranks = 2, .prepare = want_two_cqs)
{
	struct fid *members[] = {&self->tx_cq->fid, &self->rx_cq->fid, &self->counters[0]->fid};
	struct region region = share_region(self, (struct region){.size = SMALL});
	struct fid_poll *set;
	void *contexts[ARRAY_SIZE(members)];

	expect_ok(fi_poll_open(self->domain, &(struct fi_poll_attr){0}, &set));
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		members[i]->context = members[i];
		expect_ok(fi_poll_add(set, members[i], 0));
	}
	expect_equal(fi_poll_add(set, &self->av->fid, 0), -FI_EINVAL);
	expect_equal(fi_poll(set, contexts, ARRAY_SIZE(contexts)), 0);

	struct op *op = post_pair(self, SENDER, RECEIVER, MESSAGE(.size = LARGE));

	expect(await_news(self, set) == members[self->id == RECEIVER]);
	barrier(self);
	if (self->id == INITIATOR) {
		finish(post_write(self, MESSAGE(.size = SMALL, .window = region.window)));
	} else {
		/* The unread entry is reported each time, and must not hide the counter. */
		while (await_news(self, set) != members[2])
			continue;
		expect_ok(fi_poll_del(set, members[1], 0));
		expect_equal(fi_poll_del(set, members[1], 0), -FI_EINVAL);
		expect_equal(fi_poll(set, contexts, ARRAY_SIZE(contexts)), 0);
	}
	finish(op);
	expect_ok(fi_close(&set->fid));
	drop_region(self, &region);
}
