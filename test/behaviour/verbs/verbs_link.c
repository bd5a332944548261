/* Choosing a device, falling back to TCP, the device's limits, and its errors. */
#include "verbs.h"

#include <stdlib.h>
#include <string.h>

static unsigned count_warnings(const struct rank *self)
{
	char *log = log_read(self->board, self->id);
	unsigned count = 0;

	for (const char *at = log; (at = strstr(at, "weft: not using verbs")); at++)
		count++;
	free(log);
	return count;
}

static void everyone_to_everyone(struct rank *self)
{
	for (int peer = 0; peer < self->count; peer++) {
		for (size_t size = SMALL; peer != self->id && size <= LARGE;
		     size += LARGE - SMALL) {
			post_send(self, peer, MESSAGE(.size = size, .tag = self->id));
			post_receive(self, peer, MESSAGE(.size = size, .tag = peer));
		}
	}
	rank_leave(self);
}

static void expect_peers(const struct rank *self, const char *link, uint64_t count)
{
	expect_equal(own_report(self, link, "received_bytes"), count * (SMALL + LARGE));
}

static void listen_on_own_wire(struct rank *self)
{
	static struct link_config config;

	config = *self->config;
	config.host = self->id == SENDER ? "10.0.0.1" : "10.0.0.2";
	self->config = &config;
	set_setting("FI_WEFT_IFACE", config.host);
}

VERBS_TEST(the_device_with_the_endpoints_address_is_chosen, .ranks = 2,
	   .prepare = listen_on_own_wire)
{
	ping_pong(self, 20);
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE));
	expect_logged(self->board, self->id, self->id == SENDER ? "of rxe0" : "of rxe1");
}

static void override_everything(struct rank *self)
{
	set_setting("FI_WEFT_VERBS_DEVICE", self->id == SENDER ? " RXE1:1 " : "rxe0");
	set_setting("FI_WEFT_VERBS_GID", "1");
	set_setting("FI_WEFT_VERBS_PKEY", "0x7fff");
	set_setting("FI_WEFT_VERBS_SL", "3");
	set_setting("FI_WEFT_VERBS_TCLASS", "104");
}

VERBS_TEST(settings_reach_the_queue_pair, .ranks = 2, .prepare = override_everything)
{
	ping_pong(self, 4);
	expect_logged(self->board, self->id, self->id == SENDER ? "of rxe1" : "of rxe0");
	expect_equal(spy.path.ah_attr.sl, 3);
	expect_equal(spy.path.ah_attr.grh.traffic_class, 104);
	expect_equal(spy.path.ah_attr.grh.sgid_index, 1);
}

static void vary_links(struct rank *self)
{
	static const char *const links[] = {"", "all", "verbs,tcp", "tcp"};

	set_setting("FI_WEFT_LINKS", links[self->id]);
}

VERBS_TEST(one_job_mixes_all_three_links, .ranks = 4, .prepare = vary_links,
	   .traffic = TRAFFIC_UNCHECKED)
{
	static const uint64_t shm[] = {1, 1, 0, 0}, verbs[] = {1, 1, 2, 0}, tcp[] = {1, 1, 1, 3};

	everyone_to_everyone(self);
	expect_peers(self, "shm", shm[self->id]);
	expect_peers(self, "verbs", verbs[self->id]);
	expect_peers(self, "tcp", tcp[self->id]);
	expect_equal(count_warnings(self), 0);
}

static void fall_back(struct rank *self, const char *reason)
{
	everyone_to_everyone(self);
	expect_peers(self, "tcp", self->count - 1);
	expect_equal(count_warnings(self), 1);
	expect_logged(self->board, self->id, reason);
}

static void lose_every_packet(struct rank *self)
{
	(void)self;
	set_setting("FI_WEFT_LINKS", "verbs,tcp");
	spy.misaddress = true;
}

VERBS_TEST(silent_fabric_gives_tcp_and_one_warning, .ranks = 3, .prepare = lose_every_packet,
	   .traffic = TRAFFIC_UNCHECKED)
{
	/* Only a dialer warns, so each rank is the first to write to the next. */
	struct op *first =
		post_send(self, (self->id + 1) % self->count, MESSAGE(.size = 0, .tag = 9));

	post_receive(self, ANY_SOURCE, MESSAGE(.size = 0, .tag = 9));
	expect_pending(first);
	fall_back(self, "did not come up");
}

static void set_impossibly(struct rank *self)
{
	static const char *const settings[][2] = {{"FI_WEFT_VERBS_DEVICE", "rxe0:2"},
						  {"FI_WEFT_VERBS_GID", "200"},
						  {"FI_WEFT_VERBS_PKEY", "0x8001"}};

	set_setting("FI_WEFT_LINKS", "verbs,tcp");
	if (self->id < (int)ARRAY_SIZE(settings))
		set_setting(settings[self->id][0], settings[self->id][1]);
	else
		limit_locked_memory(64 * KIB);
}

VERBS_TEST(unusable_device_gives_tcp_and_names_the_cause, .ranks = 4, .prepare = set_impossibly,
	   .traffic = TRAFFIC_UNCHECKED)
{
	static const char *const causes[] = {"FI_WEFT_VERBS_DEVICE", "FI_WEFT_VERBS_GID",
					     "FI_WEFT_VERBS_PKEY", "RLIMIT_MEMLOCK"};

	fall_back(self, causes[self->id]);
}

static void share_no_link(struct rank *self)
{
	if (self->id == RECEIVER)
		set_setting("FI_WEFT_LINKS", "tcp");
}

VERBS_TEST(tcp_is_not_used_against_the_setting, .ranks = 2, .prepare = share_no_link,
	   .traffic = TRAFFIC_UNCHECKED)
{
	expect_unreachable(self, other_rank(self), published_address(self, other_rank(self)));
	expect_logged(self->board, self->id, "leaves out tcp");
}

static void watch_posts(struct rank *self)
{
	(void)self;
	spy.watch_posts = true;
}

static void be_feeble(struct rank *self)
{
	watch_posts(self);
	spy.feeble = true;
}

VERBS_TEST(a_device_with_short_queues_is_not_overrun, .ranks = 2, .prepare = be_feeble)
{
	for (uint64_t i = 0; i < 300; i++) {
		post_pair(self, SENDER, RECEIVER, MESSAGE(.size = mixed_size(i), .id = i));
		post_pair(self, RECEIVER, SENDER, MESSAGE(.size = 3000, .id = i));
	}
}

static void lack_windows(struct rank *self)
{
	spy.windowless = self->id == RECEIVER;
}

VERBS_TEST(without_windows_everything_is_copied, .ranks = 2, .prepare = lack_windows)
{
	everyone_to_everyone(self);
	expect_peers(self, "verbs", 1);
	expect_equal(own_report(self, "verbs", "direct_bytes"), 0);
}

VERBS_TEST(small_sends_are_seldom_signalled, .ranks = 2, .prepare = watch_posts)
{
	for (uint64_t i = 0; i < 100; i++)
		round_trip(self);
	expect(spy.posts >= 100 && spy.signalled_posts < spy.posts / 10);
}

VERBS_TEST(a_burst_shares_messages, .ranks = 2, .prepare = watch_posts)
{
	round_trip(self);
	for (uint64_t i = 0; i < 1000; i++)
		post_pair(self, SENDER, RECEIVER, MESSAGE(.size = 8, .id = i));
	finish_all(self);
	expect(spy.posts < 900);
}

/* RECEIVER's first queue pair is the one to SENDER. */
static struct op *meet_both(struct rank *self)
{
	/* A directed receive would dial, and make a second link. */
	if (self->id == SENDER)
		finish(post_send(self, RECEIVER, MESSAGE(.size = LARGE)));
	else if (self->id == RECEIVER)
		finish(post_receive(self, ANY_SOURCE, MESSAGE(.size = LARGE)));
	barrier(self);
	flush(self, BYSTANDER, RECEIVER);
	return self->id == BYSTANDER ? NULL
				     : post_receive(self, other_rank(self), MESSAGE(.tag = 1));
}

static void expect_one_peer_lost(struct rank *self, struct op *doomed, const char *cause)
{
	if (doomed)
		expect_peer_error(doomed, published_address(self, other_rank(self)));
	if (doomed && self->id == RECEIVER)
		expect_that(strstr(doomed->completion.cause, cause), "%s",
			    doomed->completion.cause);
	barrier(self);
	transfer(self, BYSTANDER, RECEIVER, MESSAGE(.size = LARGE));
}

VERBS_TEST(sent_bytes_are_closed_to_the_peer_afterwards, .ranks = 3, .prepare = watch_posts)
{
	struct op *doomed = meet_both(self);

	barrier(self);
	if (self->id == RECEIVER) {
		expect(spy.reads);
		spy_repeat_read();
	}
	expect_one_peer_lost(self, doomed, "remote access error");
}

VERBS_TEST(asynchronous_error_fails_that_peer_alone, .ranks = 3)
{
	struct op *doomed = meet_both(self);

	if (self->id == RECEIVER)
		spy_raise_fatal_event();
	barrier(self);
	flush(self, BYSTANDER, RECEIVER);
	expect_one_peer_lost(self, doomed, "catastrophic");
}

VERBS_TEST(malformed_message_costs_that_link_alone, .ranks = 3, .prepare = watch_posts)
{
	/* A message starts with its credits, its flags, and at byte 8 a frame's size and kind. */
	static const struct damage damages[] = {
		{.offset = 1, .value = 0x7f},  /* credits that were never spent */
		{.offset = 2, .value = 1},     /* an offer in the midst of a frame */
		{.offset = 2, .value = 2},     /* an answer to no offer */
		{.offset = 9, .value = 0x10},  /* a frame longer than its message */
		{.offset = 10, .value = 0x70}, /* no such kind */
		{.length = 3},		       /* part of a header */
		{.length = 10}};	       /* part of a frame's */
	struct message survivor = MESSAGE(.size = LARGE, .tag = 7);

	if (self->id == BYSTANDER)
		post_send(self, RECEIVER, survivor);
	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		flush(self, SENDER, RECEIVER);
		barrier(self);
		if (self->id == SENDER) {
			spy.damage = &damages[i];
			expect_peer_error(
				post_send(self, RECEIVER,
					  MESSAGE(.size = SMALL, .flags = FI_DELIVERY_COMPLETE)),
				published_address(self, RECEIVER));
		}
		barrier(self);
	}
	if (self->id != RECEIVER)
		return;
	expect_logged(self->board, RECEIVER, "malformed");
	finish(post_receive(self, BYSTANDER, survivor));
	expect_nothing_waiting(self);
}

/* The socket stays healthy, so only the device can tell. */
VERBS_TEST(a_path_that_goes_silent_times_out, .ranks = 3, PEER_TIMEOUT(2))
{
	struct op *doomed = meet_both(self);

	barrier(self);
	if (self->id == SENDER)
		expect_ok(ibv_modify_qp(spy.first_pair,
					&(struct ibv_qp_attr){.qp_state = IBV_QPS_RESET},
					IBV_QP_STATE));
	barrier(self);
	if (self->id == RECEIVER)
		expect_error(post_send(self, SENDER, MESSAGE(.flags = FI_DELIVERY_COMPLETE)),
			     FI_ETIMEDOUT);
	expect_one_peer_lost(self, doomed, "retry counter exceeded");
}

/* More than the receive queue holds arrives while its owner makes no call. */
VERBS_TEST(senders_close_while_the_receiver_computes, .ranks = 5)
{
	struct message message = MESSAGE(.size = SMALL);
	const int count = 60;

	for (int peer = 1; peer < self->count; peer++) {
		flush(self, peer, 0);
		flush(self, 0, peer);
	}
	barrier(self);
	if (self->id) {
		/* Polling in between keeps them from sharing a message. */
		for (int i = 0; i < count; i++) {
			finish(post_send(self, 0, message));
			progress(self);
		}
		rank_close(self);
		return;
	}
	for (int peer = 1; peer < self->count; peer++)
		await_exit(self, peer);
	for (int i = 0; i < count * (self->count - 1); i++)
		post_receive(self, ANY_SOURCE, message);
}
