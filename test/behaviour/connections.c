/* FI_EP_MSG: making, refusing and ending connections, and transfers over them. */
#include "harness/harness.h"

#include <string.h>

#define CONNECTION_TEST(name, ...) \
	JOB_TEST(name, .ranks = 2, .prepare = want_connections, .unopened = true, __VA_ARGS__)

static size_t cm_data_limit(struct rank *self)
{
	struct fid_ep *ep = rank_bound_endpoint(self);
	size_t limit, size = sizeof(limit);

	expect_ok(fi_getopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &limit, &size));
	expect(limit > 0 && limit < CM_DATA_ROOM);
	expect_ok(fi_close(&ep->fid));
	return limit;
}

/* The harness checks the link, so a local peer is reached through shared memory. */
CONNECTION_TEST(connection_carries_messages)
{
	const struct message messages[] = {MESSAGE(.size = SMALL, .untagged = true, .data = 7),
					   MESSAGE(.size = LARGE, .untagged = true, .id = 1),
					   MESSAGE(.size = SMALL, .tag = 5, .call = CALL_INJECT),
					   MESSAGE(.size = LARGE, .tag = 6)};

	connect_pair(self);
	exchange(self, messages, ARRAY_SIZE(messages));
	ping_pong(self, 12);
	expect_no_event(self);
}

CONNECTION_TEST(connection_carries_rma_and_atomics, .also_on_heaps = true)
{
	connect_pair(self);

	struct region region = share_region(self, (struct region){.size = LARGE});
	struct words words = share_words(self, 1);

	for (size_t size = SMALL; size <= LARGE; size += LARGE - SMALL) {
		struct message message = MESSAGE(.size = size, .window = region.window);

		if (self->id == INITIATOR) {
			finish(post_write(self, message));
			finish(post_read(self, message));
			expect_equal(fetch_word(self, words.window, FI_SUM, 1), size == LARGE);
		}
		barrier(self);
		expect_written(&region, message);
		barrier(self);
	}
	drop_words(self, &words);
	drop_region(self, &region);
}

CONNECTION_TEST(data_travels_with_request_rejection_and_acceptance)
{
	struct fid_pep *pep = start_server(self);
	size_t limit = cm_data_limit(self);

	if (self->id == CLIENT) {
		struct fid_ep *rejected = dial_server(self, cm_data(1, 1));

		await_failure(self, rejected, FI_ECONNREFUSED, cm_data(limit, 2));
		expect_ok(fi_close(&rejected->fid));
		/* fi_cm(3): data that is too long is cut short. */
		self->ep = dial_server(self, cm_data(limit + 1, 3));
		await_event(self, FI_CONNECTED, self->ep, cm_data(limit, 4));
	} else {
		struct fi_info *request = await_request(self, pep, cm_data(1, 1));

		expect_ok(fi_reject(pep, request->handle, cm_data(limit, 2).bytes, limit));
		fi_freeinfo(request);
		request = await_request(self, pep, cm_data(limit, 3));
		self->ep = endpoint_for(self, request);
		expect_ok(fi_accept(self->ep, cm_data(limit, 4).bytes, limit));
		fi_freeinfo(request);
		await_event(self, FI_CONNECTED, self->ep, NO_CM_DATA);
	}
	ping_pong(self, 1);
	stop_server(pep);
}

CONNECTION_TEST(receive_posted_before_connecting_gets_the_first_message)
{
	struct fid_pep *pep = start_server(self);

	if (self->id == CLIENT) {
		self->ep = rank_enabled_endpoint(self);
		post_receive(self, ANY_SOURCE, MESSAGE(.size = LARGE));
		expect_refusal(self, FI_SEND, SERVER, MESSAGE(.size = SMALL), FI_ENOTCONN);
		expect_ok(fi_connect(self->ep, published_address(self, SERVER)->bytes, NULL, 0));
		await_event(self, FI_CONNECTED, self->ep, NO_CM_DATA);
		expect_equal(fi_connect(self->ep, published_address(self, SERVER)->bytes, NULL, 0),
			     -FI_EISCONN);
	} else {
		self->ep = accept_next(self, pep);
		post_send(self, CLIENT, MESSAGE(.size = LARGE));
	}
	stop_server(pep);
}

CONNECTION_TEST(each_side_knows_its_peer)
{
	struct address peer = {.size = sizeof(peer.bytes)};

	connect_pair(self);
	if (self->id == CLIENT)
		rank_publish(self, self->ep);
	round_trip(self);
	expect_ok(fi_getpeer(self->ep, peer.bytes, &peer.size));
	expect(memcmp(&peer.socket, &published_address(self, other_rank(self))->socket,
		      sizeof(peer.socket)) == 0);
}

/* Each way for a server to leave a request unanswered. */
CONNECTION_TEST(unanswered_request_is_refused, .traffic = TRAFFIC_UNCHECKED)
{
	struct fid_pep *pep = start_server(self);

	if (self->id == CLIENT) {
		for (int attempt = 0; attempt < 3; attempt++) {
			struct fid_ep *ep = dial_server(self, NO_CM_DATA);

			await_failure(self, ep, FI_ECONNREFUSED, NO_CM_DATA);
			expect_ok(fi_close(&ep->fid));
		}
	} else {
		struct fi_info *request = await_request(self, pep, NO_CM_DATA);
		struct fi_eq_cm_entry unread;

		expect_ok(fi_close(&endpoint_for(self, request)->fid));
		fi_freeinfo(request);
		expect_equal(
			fi_eq_sread(self->eq, &(uint32_t){0}, &unread, sizeof(unread), -1, FI_PEEK),
			sizeof(unread));
		stop_server(pep);
		expect_no_event(self);
	}
	barrier_idle(self);
	rank_close(self);
}

CONNECTION_TEST(wrong_token_raises_no_request, .traffic = TRAFFIC_UNCHECKED)
{
	struct fid_pep *pep = start_server(self);
	struct address wrong = *published_address(self, SERVER);

	if (self->id == CLIENT) {
		self->ep = rank_enabled_endpoint(self);
		wrong.bytes[wrong.size - 1] ^= 1;
		expect_ok(fi_connect(self->ep, wrong.bytes, NULL, 0));
		await_failure(self, self->ep, FI_EACCES, NO_CM_DATA);
	}
	barrier_idle(self);
	expect_no_event(self);
	stop_server(pep);
	rank_close(self);
}

CONNECTION_TEST(accepting_a_client_that_has_died_ends_in_shutdown, .traffic = TRAFFIC_UNCHECKED)
{
	struct fid_pep *pep = start_server(self);

	if (self->id == CLIENT) {
		dial_server(self, NO_CM_DATA);
		await_being_killed();
	}

	struct fi_info *request = await_request(self, pep, NO_CM_DATA);

	self->ep = endpoint_for(self, request);
	fi_freeinfo(request);
	kill_rank(self, CLIENT);
	expect_ok(fi_accept(self->ep, NULL, 0));
	await_event(self, FI_CONNECTED, self->ep, NO_CM_DATA);
	await_event(self, FI_SHUTDOWN, self->ep, NO_CM_DATA);
	stop_server(pep);
}

/* What the peer had sent is still received, and then the rest is flushed. */
static void expect_end_after_last_words(struct rank *self, struct op *unmatched)
{
	await_event(self, FI_SHUTDOWN, self->ep, NO_CM_DATA);
	expect_error(unmatched, FI_ECANCELED);
	finish(post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL)));
	expect_refusal(self, FI_SEND, CLIENT, MESSAGE(.size = SMALL), FI_ENOTCONN);
	expect_error(post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL)), FI_ECANCELED);
	expect_ok(fi_shutdown(self->ep, 0));
	expect_no_event(self);
}

CONNECTION_TEST(shutdown_delivers_then_cancels)
{
	connect_pair(self);

	struct op *unmatched = post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL, .tag = 1));

	barrier(self);
	if (self->id == SERVER) {
		await_notice(self, CLIENT);
		expect_end_after_last_words(self, unmatched);
		return;
	}

	struct op *unwanted = post_send(self, SERVER, MESSAGE(.size = LARGE, .tag = 2));

	post_send(self, SERVER, MESSAGE(.size = SMALL, .call = CALL_INJECT));
	expect_ok(fi_shutdown(self->ep, 0));
	notify(self, SERVER);
	/* fi_cm(3): they are written before the call returns. */
	while (collect_from(self->tx_cq))
		continue;
	expect(unmatched->ended && unwanted->ended);
	expect_error(unmatched, FI_ECANCELED);
	expect_error(unwanted, FI_ECANCELED);
	expect_refusal(self, FI_SEND, SERVER, MESSAGE(.size = SMALL), FI_ENOTCONN);
	expect_error(post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL)), FI_ECANCELED);
}

CONNECTION_TEST(shutdown_cancels_a_claimed_message)
{
	connect_pair(self);

	struct message message = MESSAGE(.size = LARGE, .tag = 1);
	struct op *send = self->id == CLIENT ? post_send(self, SERVER, message) : NULL;

	flush(self, CLIENT, SERVER);
	barrier(self);
	if (send) {
		expect_error(send, FI_ECONNRESET);
		return;
	}

	struct op *peek = post_peek(self, ANY_SOURCE, message.tag, 0, FI_CLAIM);

	expect_envelope(peek, message);
	expect_ok(fi_shutdown(self->ep, 0));
	expect_error(post_claim(peek, LARGE, 0), FI_ECANCELED);
}

CONNECTION_TEST(both_sides_may_shut_down_at_once)
{
	connect_pair(self);
	round_trip(self);
	barrier(self);
	expect_ok(fi_shutdown(self->ep, 0));
	await_event(self, FI_SHUTDOWN, self->ep, NO_CM_DATA);
	barrier(self);
	expect_ok(fi_shutdown(self->ep, 0));
	expect_no_event(self);
}

CONNECTION_TEST(death_is_a_shutdown)
{
	connect_pair(self);
	if (self->id == CLIENT) {
		finish(post_send(self, SERVER, MESSAGE(.size = SMALL)));
		notify(self, SERVER);
		await_being_killed();
	}

	struct op *unmatched = post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL, .tag = 1));
	struct op *unwanted = post_send(self, CLIENT, MESSAGE(.size = LARGE));

	await_notice(self, CLIENT);
	kill_rank(self, CLIENT);
	expect_error(unwanted, FI_ECONNRESET);
	expect_end_after_last_words(self, unmatched);
}

CONNECTION_TEST(many_connections_keep_apart)
{
	struct fid_pep *pep = start_server(self);
	struct fid_ep *eps[8];

	for (size_t i = 0; i < ARRAY_SIZE(eps); i++) {
		eps[i] = pep ? accept_next(self, pep) : dial_server(self, NO_CM_DATA);
		if (!pep)
			await_event(self, FI_CONNECTED, eps[i], NO_CM_DATA);
	}
	for (size_t i = 0; i < ARRAY_SIZE(eps); i++) {
		size_t next = self->id == CLIENT ? i : ARRAY_SIZE(eps) - 1 - i;

		post_pair(self, CLIENT, SERVER,
			  MESSAGE(.size = mixed_size(next), .id = next, .ep = eps[next]));
	}
	finish_all(self);
	barrier(self);
	for (size_t i = 0; i < ARRAY_SIZE(eps); i++)
		expect_ok(fi_close(&eps[i]->fid));
	/* Closing an endpoint withdraws its events. */
	expect_no_event(self);
	stop_server(pep);
	rank_close(self);
}
