/* Sleeping on a CQ: fi_cq_sread, fi_cq_signal, the descriptor and fi_trywait. */
#include "harness/harness.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static int patience_ms(const struct rank *self)
{
	return (int)self->patience * 1000;
}

static int try_wait(struct rank *self)
{
	return fi_trywait(self->fabric, &(struct fid *){&self->tx_cq->fid}, 1);
}

static bool descriptor_wakes(struct rank *self, int timeout_ms)
{
	struct pollfd wanted = {.events = POLLIN};

	expect_ok(fi_control(&self->tx_cq->fid, FI_GETWAIT, &wanted.fd));
	return poll(&wanted, 1, timeout_ms) == 1;
}

static void collect_by_descriptor(struct rank *self)
{
	if (collect_from(self->tx_cq))
		return;

	int status = try_wait(self);

	if (status == -FI_EAGAIN) {
		relax();
		return;
	}
	expect_ok(status);
	expect_that(descriptor_wakes(self, patience_ms(self)), "the descriptor missed its wake-up");
}

static void use_sread(struct rank *self)
{
	self->cq_attr.wait_obj = FI_WAIT_UNSPEC;
	self->collect = collect_by_sread;
}

static void use_descriptor(struct rank *self)
{
	self->cq_attr.wait_obj = FI_WAIT_FD;
	self->collect = collect_by_descriptor;
}

static void talk_hard_then_soft(struct rank *self)
{
	ping_pong(self, 150);

	struct fid_ep *second = rank_enabled_endpoint(self);

	ping_pong(self, 50);
	expect_ok(fi_close(&second->fid));
}

JOB_TEST(sread_misses_no_wake_up, .ranks = 2, .prepare = use_sread)
{
	talk_hard_then_soft(self);
}

JOB_TEST(descriptor_misses_no_wake_up, .ranks = 2, .prepare = use_descriptor)
{
	talk_hard_then_soft(self);
}

/* The first message also finds the sleeper unconnected. */
static void wake_sleepers(struct rank *self)
{
	static const size_t sizes[] = {SMALL, SMALL, 20 * KIB, 8 * MIB};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		int sleeper = i < ARRAY_SIZE(sizes) ? RECEIVER : SENDER;
		struct message message = MESSAGE(.size = sizes[i % ARRAY_SIZE(sizes)], .id = i);

		if (self->id == sleeper) {
			message.flags = sleeper == SENDER ? FI_MATCH_COMPLETE : 0;
			post_pair(self, SENDER, RECEIVER, message);
			notify(self, other_rank(self));
			finish_all(self);
			await_notice(self, other_rank(self));
		} else {
			await_notice(self, sleeper);
			await_asleep(self, self->board->ranks[sleeper].pid);
			transfer(self, SENDER, RECEIVER, message);
			notify(self, sleeper);
		}
	}
}

JOB_TEST(sread_really_sleeps, .ranks = 2, .prepare = use_sread)
{
	wake_sleepers(self);
}

JOB_TEST(descriptor_really_sleeps, .ranks = 2, .prepare = use_descriptor)
{
	wake_sleepers(self);
}

JOB_TEST(sleeping_sender_drains_its_backlog, .ranks = 2, .prepare = use_descriptor)
{
	for (uint64_t i = 0; i < 1000; i++)
		post_pair(self, SENDER, RECEIVER, MESSAGE(.size = 3000, .id = i));
}

JOB_TEST(death_wakes_a_sleeper, .ranks = 3, .prepare = use_sread)
{
	round_trip(self);
	if (self->id == SENDER) {
		struct op *send = post_send(self, RECEIVER, MESSAGE(.size = LARGE));

		notify(self, BYSTANDER);
		expect_peer_error(send, published_address(self, RECEIVER));
	} else if (self->id == BYSTANDER) {
		await_notice_idle(self, SENDER);
		await_asleep(self, self->board->ranks[SENDER].pid);
		kill_rank(self, RECEIVER);
	}
}

JOB_TEST(sread_waits_out_its_timeout, .ranks = 2, .prepare = use_sread)
{
	struct fi_cq_tagged_entry entry;

	round_trip(self);
	expect_equal(fi_cq_sread(self->rx_cq, &entry, 1, NULL, 0), -FI_EAGAIN);

	double start = now();

	expect_equal(fi_cq_sread(self->rx_cq, &entry, 1, NULL, 20), -FI_EAGAIN);
	expect(now() - start >= 0.019);
}

#define SLEEPERS 2

static void sleep_or_signal(struct rank *self, unsigned thread)
{
	static _Atomic pid_t sleepers[SLEEPERS];
	struct fi_cq_tagged_entry entry;

	if (thread < SLEEPERS) {
		sleepers[thread] = gettid();

		ssize_t status = fi_cq_sread(self->rx_cq, &entry, 1, NULL, -1);

		expect_that(status == -FI_EAGAIN || status == -FI_ECANCELED, "sread gave %zd",
			    status);
		return;
	}
	for (size_t i = 0; i < SLEEPERS; i++) {
		while (!sleepers[i])
			relax();
		await_asleep(self, sleepers[i]);
	}
	expect_ok(fi_cq_signal(self->rx_cq));
}

static void use_sread_from_threads(struct rank *self)
{
	use_sread(self);
	self->hints->domain_attr->threading = FI_THREAD_SAFE;
}

JOB_TEST(signal_ends_every_endless_sread, .ranks = 2, .prepare = use_sread_from_threads)
{
	round_trip(self);
	run_threads(self, SLEEPERS + 1, sleep_or_signal);
	round_trip(self);
}

/* With nothing left to do, the descriptor must fall silent. */
static void await_silence(struct rank *self)
{
	for (double deadline = now() + self->patience; try_wait(self) || descriptor_wakes(self, 0);
	     progress(self))
		expect_that(now() < deadline, "an idle CQ never lets its reader sleep");
}

JOB_TEST(trywait_refuses_while_an_entry_waits, .ranks = 2, .prepare = use_descriptor)
{
	round_trip(self);

	struct op *unwanted = post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL));

	expect_ok(fi_cancel(&self->ep->fid, unwanted));
	expect_equal(try_wait(self), -FI_EAGAIN);
	expect_error(unwanted, FI_ECANCELED);

	await_silence(self);
}

JOB_TEST(refused_send_keeps_nobody_awake, .ranks = 2, .prepare = use_descriptor, .only = ON_TCP)
{
	static const uint8_t bytes[4 * KIB];

	round_trip(self);
	/* So that the socket fills before the credit runs out. */
	for (int fd = 0; fd < FD_SETSIZE; fd++)
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){32 * KIB}, sizeof(int));
	barrier_idle(self);
	while (self->id == SENDER && !fi_tinject(self->ep, bytes, sizeof(bytes), RECEIVER, 1))
		continue;
	barrier_idle(self);
	if (self->id == RECEIVER) {
		progress_for(self, 0.1);
		notify(self, SENDER);
	} else {
		await_notice(self, RECEIVER);
		await_silence(self);
	}
}
