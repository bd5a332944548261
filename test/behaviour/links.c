/* Which link reaches which peer, and what the report says of it. */
#include "harness/harness.h"

static uint64_t own_report(const struct rank *self, const char *link, const char *key)
{
	return link_report(self->board, self->id, link, key);
}

JOB_TEST(report_counts_messages_and_bytes, .ranks = 2)
{
	const char *link = self->config->link;
	bool sender = self->id == SENDER;

	transfer(self, SENDER, RECEIVER, MESSAGE(.size = SMALL));
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE));
	rank_leave(self);
	expect_equal(own_report(self, link, "peers"), 1);
	expect_equal(own_report(self, link, sender ? "sent_messages" : "received_messages"), 2);
	expect_equal(own_report(self, link, sender ? "sent_bytes" : "received_bytes"),
		     SMALL + LARGE);
	expect_equal(own_report(self, link, sender ? "received_bytes" : "sent_bytes"), 0);
}

static uint64_t direct_bytes_of_a_large_message(struct rank *self)
{
	round_trip(self);
	transfer(self, SENDER, RECEIVER, MESSAGE(.size = LARGE));
	rank_leave(self);
	barrier_idle(self);
	return link_report(self->board, SENDER, ANY_LINK, "direct_bytes") +
	       link_report(self->board, RECEIVER, ANY_LINK, "direct_bytes");
}

JOB_TEST(large_messages_go_direct_where_they_can, .ranks = 2)
{
	expect_equal(direct_bytes_of_a_large_message(self) > 0, self->config->direct_copies);
}

JOB_TEST(direct_copies_can_be_turned_off, .ranks = 2, .setting = {"FI_WEFT_DIRECT_COPY", "off"},
	 .only = ON(CONFIG_SHM))
{
	expect_equal(direct_bytes_of_a_large_message(self), 0);
}

static void deny_one_side(struct rank *self)
{
	if (self->id == RECEIVER)
		link_configs[CONFIG_SHM_RING].enter();
}

JOB_TEST(direct_copies_may_be_denied_to_one_side, .ranks = 2, .prepare = deny_one_side,
	 .only = ON(CONFIG_SHM))
{
	ping_pong(self, 10);
}

JOB_TEST(local_receiver_finishes_alone, .ranks = 2, .only = ON(CONFIG_SHM))
{
	round_trip(self);

	struct op *op = post_pair(self, SENDER, RECEIVER, MESSAGE(.size = 8 * MIB));

	if (self->id == RECEIVER)
		finish(op);
	barrier_idle(self);
}

/* A receiver asks no help through a ring that is backed up, so the later copies get every slot. */
JOB_TEST(early_copies_do_not_wait_for_later_ones, .ranks = 2, .only = ON(CONFIG_SHM))
{
	const uint64_t early = 20, all = early + 8, fillers = 60;
	const struct message filler = MESSAGE(.size = 4000, .tag = 1, .call = CALL_INJECT);

	round_trip(self);
	for (uint64_t id = 0; self->id == SENDER && id < all; id++)
		post_send(self, RECEIVER, MESSAGE(.size = LARGE, .id = id));
	flush(self, SENDER, RECEIVER);
	barrier(self);
	barrier_idle(self);
	for (uint64_t i = 0; self->id == RECEIVER && i < fillers; i++)
		post_send(self, SENDER, filler);
	for (uint64_t id = 0; self->id == RECEIVER && id < early; id++)
		post_receive(self, SENDER, MESSAGE(.size = LARGE, .id = id));
	barrier_idle(self);
	for (uint64_t i = 0; self->id == SENDER && i < fillers; i++)
		finish(post_receive(self, RECEIVER, filler));
	barrier_idle(self);
	for (uint64_t id = early; self->id == RECEIVER && id < all; id++)
		post_receive(self, SENDER, MESSAGE(.size = LARGE, .id = id));
}

static void all_to_all(struct rank *self, uint64_t rounds)
{
	for (uint64_t i = 0; i < rounds; i++) {
		for (int peer = 0; peer < self->count; peer++) {
			if (peer == self->id)
				continue;
			post_send(self, peer,
				  MESSAGE(.size = mixed_size(i), .tag = self->id, .id = i));
			post_receive(self, peer,
				     MESSAGE(.size = mixed_size(i), .tag = peer, .id = i));
		}
	}
	rank_leave(self);
}

JOB_TEST(everyone_dials_everyone_at_once, .ranks = MAX_RANKS)
{
	all_to_all(self, 8);
	expect_equal(own_report(self, self->config->link, "peers"), self->count - 1);
}

static void keep_bystander_on_tcp(struct rank *self)
{
	if (self->id == BYSTANDER)
		set_setting("FI_WEFT_LINKS", " TCP ");
}

JOB_TEST(one_endpoint_uses_both_links, .ranks = 3, .prepare = keep_bystander_on_tcp, .only = ON_SHM,
	 .traffic = TRAFFIC_UNCHECKED)
{
	uint64_t local_peers = self->id != BYSTANDER;

	all_to_all(self, 10);
	expect_equal(own_report(self, "shm", "sent_messages"), 10 * local_peers);
	expect_equal(own_report(self, "tcp", "sent_messages"), 10 * (2 - local_peers));
}

static void share_no_link(struct rank *self)
{
	set_setting("FI_WEFT_LINKS", self->id == SENDER ? "shm" : "tcp");
}

JOB_TEST(peers_with_no_common_link_are_told, .ranks = 2, .prepare = share_no_link,
	 .only = ON(CONFIG_SHM), .traffic = TRAFFIC_UNCHECKED)
{
	expect_unreachable(self, other_rank(self), published_address(self, other_rank(self)));
	expect_logged(self->board, self->id, "weft: cannot reach 127.0.0.1:");
}
