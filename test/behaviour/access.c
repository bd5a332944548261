/* Addresses, and who may connect: tokens, authorization keys, named services and port ranges. */
#include "harness/harness.h"

#include <rdma/fi_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOKEN_SIZE 16
/* Below the ports that the kernel hands out by itself. */
#define FIRST_PORT 20000
#define PORTS 200

static unsigned port_of(const struct address *address)
{
	return ntohs(address->socket.sin6_port);
}

static const uint8_t *token_of(const struct address *address)
{
	return address->bytes + address->size - TOKEN_SIZE;
}

JOB_TEST(addresses_have_one_length_and_survive_the_av, .ranks = 2)
{
	const struct address *peer = published_address(self, other_rank(self));
	struct address found = {.size = sizeof(found.bytes)};
	char text[200];
	size_t size = 0;

	expect_equal(fi_getname(&self->ep->fid, NULL, &size), -FI_ETOOSMALL);
	expect_equal(size, peer->size);
	expect(memcmp(token_of(peer), token_of(published_address(self, self->id)), TOKEN_SIZE) !=
	       0);
	expect_ok(fi_av_lookup(self->av, other_rank(self), found.bytes, &found.size));
	expect(found.size == peer->size && memcmp(found.bytes, peer->bytes, peer->size) == 0);
	size = sizeof(text);
	expect_names_address(fi_av_straddr(self->av, peer->bytes, text, &size), peer);
	ping_pong(self, 1);
}

JOB_TEST(wrong_token_is_turned_away, .ranks = 2)
{
	struct address wrong = *published_address(self, RECEIVER);

	if (self->id == SENDER) {
		wrong.bytes[wrong.size - 1] ^= 1;
		expect_unreachable(self, rank_insert(self, &wrong), &wrong);
		memset(wrong.bytes + wrong.size - TOKEN_SIZE, 0, TOKEN_SIZE);
		expect_unreachable(self, rank_insert(self, &wrong), &wrong);
	}
	round_trip(self);
	expect_nothing_waiting(self);
}

static const char *key_of(const struct rank *self)
{
	return self->id == BYSTANDER ? "another key" : "the job's key";
}

static void set_key_by_setting(struct rank *self)
{
	set_setting("FI_WEFT_AUTH_KEY", key_of(self));
}

static void set_key_by_attribute(struct rank *self)
{
	self->hints->ep_attr->auth_key = (uint8_t *)strdup(key_of(self));
	self->hints->ep_attr->auth_key_size = strlen(key_of(self));
}

static void set_key_but_not_for_bystander(struct rank *self)
{
	if (self->id != BYSTANDER)
		set_key_by_setting(self);
}

static void expect_bystander_shut_out(struct rank *self)
{
	if (self->id == BYSTANDER)
		expect_unreachable(self, RECEIVER, published_address(self, RECEIVER));
	if (self->id == SENDER)
		expect_unreachable(self, BYSTANDER, published_address(self, BYSTANDER));
	barrier(self);
	round_trip(self);
	expect_nothing_waiting(self);
}

JOB_TEST(key_setting_keeps_others_out, .ranks = 3, .prepare = set_key_by_setting)
{
	expect_bystander_shut_out(self);
}

JOB_TEST(key_attribute_keeps_others_out, .ranks = 3, .prepare = set_key_by_attribute)
{
	expect_bystander_shut_out(self);
}

JOB_TEST(missing_key_is_a_wrong_key, .ranks = 3, .prepare = set_key_but_not_for_bystander)
{
	expect_bystander_shut_out(self);
}

static void use_socket_addresses(struct rank *self)
{
	self->hints->addr_format =
		strchr(self->config->host, ':') ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
}

JOB_TEST(plain_socket_addresses_work, .ranks = 2, .prepare = use_socket_addresses)
{
	bool v6 = self->hints->addr_format == FI_SOCKADDR_IN6;

	expect_equal(published_address(self, self->id)->size,
		     v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in));
	ping_pong(self, 6);
}

/* Varies by process, so that runs side by side seldom meet. */
static unsigned set_port_range(void)
{
	unsigned low = FIRST_PORT + getpid() % 50 * PORTS;
	char range[32];

	snprintf(range, sizeof(range), "%u-%u", low, low + PORTS - 1);
	set_setting("FI_WEFT_PORT_RANGE", range);
	return low;
}

JOB_TEST(listeners_keep_to_the_port_range, .ranks = 2, .unopened = true)
{
	unsigned low = set_port_range();

	rank_join(self);

	struct fid_ep *second = rank_enabled_endpoint(self);
	struct address addresses[] = {address_of(self->ep), address_of(second)};

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		expect(port_of(&addresses[i]) >= low && port_of(&addresses[i]) < low + PORTS);
	expect(port_of(&addresses[0]) != port_of(&addresses[1]));
	expect_ok(fi_close(&second->fid));
	ping_pong(self, 1);
}

JOB_TEST(full_port_range_is_named, .ranks = 2, .unopened = true, .traffic = TRAFFIC_UNCHECKED)
{
	if (self->id == RECEIVER)
		rank_open(self);
	barrier_idle(self);
	if (self->id == SENDER) {
		unsigned taken = port_of(published_address(self, RECEIVER));
		char range[32];
		struct fid_ep *ep;

		snprintf(range, sizeof(range), "%u-%u", taken, taken);
		set_setting("FI_WEFT_PORT_RANGE", range);
		rank_open_domain(self);
		expect_equal(rank_try_endpoint(self, &ep), -FI_EADDRINUSE);
		expect_logged(self->board, self->id, "FI_WEFT_PORT_RANGE");
		rank_close(self);
	}
}

/* Opens the rank on a named port: one that it had a moment ago. */
static void open_service(struct rank *self, const struct address_text *name)
{
	self->node = name->host;
	self->service = name->port;
	self->getinfo_flags = FI_SOURCE;
	rank_open(self);
	self->node = self->service = NULL;
}

static fi_addr_t look_up_service(struct rank *self, const struct address_text *name)
{
	struct fi_info *info;
	fi_addr_t server;

	expect_ok(fi_getinfo(API_VERSION, name->host, name->port, 0, self->hints, &info));
	expect_equal(fi_av_insert(self->av, info->dest_addr, 1, &server, 0, NULL), 1);
	fi_freeinfo(info);
	return server;
}

JOB_TEST(named_service_is_reached_by_name_even_after_a_restart, .ranks = 2, .unopened = true)
{
	if (self->id == RECEIVER)
		set_port_range();
	rank_open(self);
	barrier_idle(self);

	struct address_text name = address_text(published_address(self, RECEIVER));

	barrier_idle(self);
	for (uint64_t life = 0; life < 2; life++) {
		struct message message = MESSAGE(.size = LARGE, .id = life);

		if (self->id == RECEIVER) {
			rank_close(self);
			open_service(self, &name);
			notify(self, SENDER);
			finish(post_receive(self, ANY_SOURCE, message));
			barrier(self);
			continue;
		}
		await_notice(self, RECEIVER);

		fi_addr_t server = look_up_service(self, &name);
		struct op *send = post_send(self, server, message);

		/* The first try may be the one that learns of the old server's end. */
		if (life && await_end(send)->entry.err) {
			expect_error(send, send->completion.entry.err);
			send = post_send(self, server, message);
		}
		finish(send);
		barrier(self);
		expect_ok(fi_av_remove(self->av, &server, 1, 0));
	}
}
