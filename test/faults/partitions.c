/* Hosts that cannot be reached, and peers that only seem so. */
#include "hosts.h"

#include <string.h>
#include <unistd.h>

#define TIMEOUT 2
/* A busy machine may be this much later than the promise, which is far from TCP's own limits. */
#define LATENESS 4
#define ON_HOSTS .unopened = true, .only = ONCE_PER_NETWORK_LINK, PEER_TIMEOUT(2)
/* For what happens before a link has a kind. */
#define NEVER_LINKED \
	.ranks = 2, .unopened = true, .only = ON(CONFIG_TCP4), PEER_TIMEOUT(2), \
	.traffic = TRAFFIC_UNCHECKED

#define TO_SENDER "ip saddr 10.0.0.2 ip daddr 10.0.0.1"
#define TO_RECEIVER "ip saddr 10.0.0.1 ip daddr 10.0.0.2"

static void join_hosts(struct rank *self)
{
	become_hosts(self, NULL);
	set_setting("FI_WEFT_LINKS", self->config->allowed_links);
	rank_join(self);
}

static void expect_timeouts(struct rank *self, struct op *const *ops, size_t count, int peer)
{
	double start = now();

	for (size_t i = 0; i < count; i++) {
		expect_equal(await_end(ops[i])->entry.err, FI_ETIMEDOUT);
		expect_peer_error(ops[i], published_address(self, peer));
	}
	expect_that(now() - start < TIMEOUT + LATENESS, "that took %.1f s", now() - start);
}

/* The sender has data in flight and the receiver is idle. Both find out, and recover later. */
static void partition(struct rank *self, int walled)
{
	join_hosts(self);
	round_trip(self);
	barrier(self);
	if (self->id == walled)
		block(self, walled == SENDER ? TO_SENDER : TO_RECEIVER,
		      walled == SENDER ? TO_RECEIVER : TO_SENDER);
	barrier(self);
	if (self->id == SENDER) {
		struct op *ops[] = {
			post_send(self, RECEIVER,
				  MESSAGE(.size = SMALL, .flags = FI_TRANSMIT_COMPLETE)),
			post_send(self, RECEIVER, MESSAGE(.size = LARGE)),
			post_receive(self, RECEIVER, MESSAGE(.size = SMALL))};

		expect_timeouts(self, ops, ARRAY_SIZE(ops), RECEIVER);
	} else if (self->id == RECEIVER) {
		struct op *op = post_receive(self, SENDER, MESSAGE(.size = SMALL, .tag = 1));

		expect_timeouts(self, &op, 1, SENDER);
	}
	transfer(self, SENDER, BYSTANDER, MESSAGE(.size = LARGE));
	transfer(self, BYSTANDER, RECEIVER, MESSAGE(.size = LARGE));
	barrier(self);
	if (self->id == walled)
		unblock(self);
	barrier(self);
	round_trip(self);
}

JOB_TEST(partition_fails_both_sides_and_heals, .ranks = 3, ON_HOSTS)
{
	partition(self, RECEIVER);
}

/* Such packets never count as sent. */
JOB_TEST(partition_by_our_own_firewall, .ranks = 3, ON_HOSTS)
{
	partition(self, SENDER);
}

/* The target is patient, so it keeps the old link and would take what is resent on it. */
static void prepare_patient_target(struct rank *self)
{
	want_rma(self);
	if (self->id == TARGET)
		set_setting("FI_WEFT_PEER_TIMEOUT", "3600");
}

JOB_TEST(failed_write_does_not_land_after_the_healing, .ranks = 2, .unopened = true,
	 .only = ON(CONFIG_TCP4), PEER_TIMEOUT(2), .prepare = prepare_patient_target)
{
	join_hosts(self);

	struct region region = share_region(self, (struct region){.size = SMALL});
	struct message write = MESSAGE(.size = SMALL, .id = 2, .window = region.window);

	round_trip(self);
	barrier(self);
	if (self->id == TARGET)
		block(self, TO_RECEIVER, NULL);
	barrier(self);
	if (self->id == INITIATOR) {
		struct op *op =
			post_write(self, MESSAGE(.size = SMALL, .id = 1, .window = region.window));

		expect_timeouts(self, &op, 1, TARGET);
	}
	barrier(self);
	if (self->id == TARGET)
		unblock(self);
	barrier(self);
	if (self->id == INITIATOR)
		finish(post_write(self, write));
	progress_for(self, TIMEOUT);
	barrier(self);
	expect_written(&region, write);
	drop_region(self, &region);
}

/* Stops the receiver with more on its way than the sockets hold. */
static struct op *stop_with_full_buffers(struct rank *self)
{
	struct message message = MESSAGE(.size = 32 * MIB);
	struct op *op = self->id == RECEIVER ? post_receive(self, SENDER, message) : NULL;

	round_trip(self);
	if (self->id == SENDER)
		op = post_send(self, RECEIVER, message);
	flush(self, SENDER, RECEIVER);
	barrier_idle(self);
	if (self->id == RECEIVER) {
		await_notice_idle(self, SENDER);
		return op;
	}
	stop_rank(self, RECEIVER);
	progress_for(self, 0.3);
	expect_pending(op);
	return op;
}

JOB_TEST(stopped_host_with_full_buffers_loses_nothing, .ranks = 2, ON_HOSTS)
{
	join_hosts(self);

	struct op *op = stop_with_full_buffers(self);

	if (self->id == SENDER) {
		sleep(2 * TIMEOUT);
		expect_pending(op);
		resume_rank(self, RECEIVER);
		notify(self, RECEIVER);
	}
}

/* This setting came with the socket option that bounds them. */
static bool has_slow_window_probes(const struct rank *self)
{
	return !is_on_verbs(self) && access("/proc/sys/net/ipv4/tcp_rto_max_ms", F_OK) != 0;
}

JOB_TEST(partition_is_noticed_behind_full_buffers, .ranks = 2, ON_HOSTS, .patience = 30)
{
	join_hosts(self);

	struct op *op = stop_with_full_buffers(self);

	/* Long enough for an older kernel's probes of the window to have become rare. */
	if (has_slow_window_probes(self))
		sleep(LATENESS);
	expect_pending(op);
	block(self, TO_SENDER, NULL);
	expect_timeouts(self, &op, 1, RECEIVER);
	unblock(self);
	kill_rank(self, RECEIVER);
}

JOB_TEST(dropped_syn_names_the_address_and_port, NEVER_LINKED)
{
	join_hosts(self);
	if (self->id == RECEIVER)
		block(self, "tcp flags syn", NULL);
	barrier_idle(self);
	if (self->id == SENDER) {
		struct op *op = post_send(self, RECEIVER, MESSAGE(.size = SMALL));

		expect(strstr(await_end(op)->cause, "firewall"));
		expect_timeouts(self, &op, 1, RECEIVER);
	}
	barrier_idle(self);
}

JOB_TEST(missing_route_names_the_address_and_port, NEVER_LINKED)
{
	join_hosts(self);
	if (self->id == SENDER) {
		shell("ip route delete 10.0.0.0/24");
		expect_unreachable(self, RECEIVER, published_address(self, RECEIVER));
	}
	barrier_idle(self);
}

JOB_TEST(lack_of_outgoing_ports_names_the_peer, NEVER_LINKED)
{
	join_hosts(self);
	if (self->id == SENDER) {
		struct address_text own = address_text(published_address(self, SENDER));

		shell("cd /proc/sys/net/ipv4; echo %s %s >ip_local_port_range", own.port, own.port);
		expect_unreachable(self, RECEIVER, published_address(self, RECEIVER));
	}
	barrier_idle(self);
}
