/* Other arrangements of an endpoint's parts: scalable endpoints and shared contexts. */
#include "harness/harness.h"

#define CONTEXTS 3
#define CONTEXT_BITS 2

struct scalable {
	struct fid_ep *sep, *tx[CONTEXTS], *rx[CONTEXTS];
	struct fid_cntr *written[CONTEXTS];
};

static void want_scalable(struct rank *self)
{
	want_rma(self);
	self->hints->caps |= FI_NAMED_RX_CTX;
	self->hints->ep_attr->tx_ctx_cnt = self->hints->ep_attr->rx_ctx_cnt = CONTEXTS;
	self->av_attr.rx_ctx_bits = CONTEXT_BITS;
}

#define SCALABLE_TEST(name, ...) \
	JOB_TEST(name, .ranks = 2, .prepare = want_scalable, .unopened = true, __VA_ARGS__)

static void open_tx_context(struct rank *self, struct scalable *s, int i)
{
	expect_ok(fi_tx_context(s->sep, i, NULL, &s->tx[i], NULL));
	expect_ok(fi_ep_bind(s->tx[i], &self->tx_cq->fid, FI_TRANSMIT));
	expect_ok(fi_enable(s->tx[i]));
}

static void open_rx_context(struct rank *self, struct scalable *s, int i)
{
	expect_ok(fi_rx_context(s->sep, i, NULL, &s->rx[i], NULL));
	expect_ok(fi_ep_bind(s->rx[i], &self->rx_cq->fid, FI_RECV));
	expect_ok(fi_ep_bind(s->rx[i], &s->written[i]->fid, FI_REMOTE_WRITE));
	expect_ok(fi_enable(s->rx[i]));
}

static struct scalable join_scalable(struct rank *self)
{
	struct scalable s;

	rank_open_domain(self);
	expect_ok(fi_scalable_ep(self->domain, self->info, &s.sep, NULL));
	expect_ok(fi_scalable_ep_bind(s.sep, &self->av->fid, 0));
	for (int i = 0; i < CONTEXTS; i++) {
		open_tx_context(self, &s, i);
		s.written[i] = rank_open_counter(self);
		open_rx_context(self, &s, i);
	}
	expect_ok(fi_enable(s.sep));
	rank_publish(self, s.sep);
	rank_meet(self);
	return s;
}

static void leave_scalable(struct rank *self, struct scalable *s)
{
	finish_all(self);
	barrier(self);
	expect_no_entry(self->tx_cq);
	for (int i = 0; i < CONTEXTS; i++) {
		expect_equal(fi_close(&s->sep->fid), -FI_EBUSY);
		expect_ok(fi_close(&s->tx[i]->fid));
		expect_ok(fi_close(&s->rx[i]->fid));
		expect_ok(fi_close(&s->written[i]->fid));
	}
	expect_ok(fi_close(&s->sep->fid));
	rank_close(self);
}

static fi_addr_t context_of(int rank, int context)
{
	return fi_rx_addr(rank, context, CONTEXT_BITS);
}

/* All have one tag, so only the context tells them apart. */
SCALABLE_TEST(each_context_reaches_each_context)
{
	struct scalable s = join_scalable(self);

	for (int i = 0; i < CONTEXTS * CONTEXTS; i++) {
		int from = i / CONTEXTS, to = self->id == SENDER ? i % CONTEXTS : 2 - i % CONTEXTS;
		struct message message =
			MESSAGE(.size = from == 1 ? LARGE : SMALL, .id = from * CONTEXTS + to);

		message.ep = self->id == SENDER ? s.tx[from] : s.rx[to];
		if (self->id == SENDER)
			post_send(self, context_of(RECEIVER, to), message);
		else
			post_receive(self, SENDER, message);
	}
	leave_scalable(self, &s);
}

SCALABLE_TEST(write_is_counted_by_the_context_that_it_names, .also_on_heaps = true)
{
	struct scalable s = join_scalable(self);
	struct region region = share_region(self, (struct region){.size = LARGE});

	for (int i = 0; self->id == INITIATOR && i < 3; i++)
		finish(op_post(op_create(self, FI_WRITE, context_of(TARGET, i ? 2 : 1),
					 MESSAGE(.size = i == 2 ? LARGE : SMALL, .ep = s.tx[i],
						 .window = region.window))));
	for (int i = CONTEXTS - 1; self->id == TARGET && i >= 0; i--)
		await_count(self, s.written[i], i);
	expect_written(&region, MESSAGE(.size = LARGE));
	drop_region(self, &region);
	leave_scalable(self, &s);
}

SCALABLE_TEST(context_can_be_closed_and_opened_again)
{
	struct scalable s = join_scalable(self);
	struct fid_ep *extra;

	expect_equal(fi_rx_context(s.sep, 1, NULL, &extra, NULL), -FI_EBUSY);
	expect_equal(fi_rx_context(s.sep, CONTEXTS, NULL, &extra, NULL), -FI_EINVAL);
	expect_equal(fi_tx_context(s.sep, -1, NULL, &extra, NULL), -FI_EINVAL);
	expect_refusal(self, FI_SEND, RECEIVER, MESSAGE(.ep = s.rx[0]), FI_EOPBADSTATE);
	expect_refusal(self, FI_RECV, SENDER, MESSAGE(.ep = s.tx[0]), FI_EOPBADSTATE);
	abandon(post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL, .ep = s.rx[1])));
	expect_ok(fi_close(&s.rx[1]->fid));
	barrier(self);
	if (self->id == SENDER)
		finish(post_send(self, context_of(RECEIVER, 1),
				 MESSAGE(.size = SMALL, .ep = s.tx[0])));
	barrier(self);
	open_rx_context(self, &s, 1);
	if (self->id == RECEIVER)
		post_receive(self, SENDER, MESSAGE(.size = SMALL, .ep = s.rx[1]));
	leave_scalable(self, &s);
}

static void close_when_free(struct rank *self, struct fid_ep *context)
{
	int status;

	for (double deadline = now() + self->patience;
	     (status = fi_close(&context->fid)) == -FI_EBUSY && now() < deadline;)
		continue;
	expect_ok(status);
}

SCALABLE_TEST(closed_transmit_context_lets_go_of_its_buffers)
{
	struct scalable s = join_scalable(self);

	if (self->id == SENDER) {
		struct op *send = abandon(
			post_send(self, RECEIVER, MESSAGE(.size = LARGE, .tag = 1, .ep = s.tx[1])));

		finish(post_send(self, RECEIVER, MESSAGE(.ep = s.tx[0])));
		close_when_free(self, s.tx[1]);
		payload_blank(&send->payload);
		open_tx_context(self, &s, 1);
	} else {
		finish(post_receive(self, SENDER, MESSAGE(.ep = s.rx[0])));
	}
	barrier(self);
	if (self->id == RECEIVER)
		expect_error(post_receive(self, SENDER,
					  MESSAGE(.tag = 1, .flags = FI_PEEK, .ep = s.rx[0])),
			     FI_ENOMSG);
	leave_scalable(self, &s);
}

SCALABLE_TEST(context_is_busy_while_a_peer_keeps_its_buffer, .only = ON(CONFIG_SHM))
{
	struct scalable s = join_scalable(self);

	barrier_idle(self);
	if (self->id == SENDER) {
		abandon(post_send(self, RECEIVER, MESSAGE(.size = LARGE, .ep = s.tx[1])));
		expect_equal(fi_close(&s.tx[1]->fid), -FI_EBUSY);
		notify(self, RECEIVER);
		close_when_free(self, s.tx[1]);
		open_tx_context(self, &s, 1);
	} else {
		await_notice_idle(self, SENDER);
	}
	leave_scalable(self, &s);
}

/* The receive is matched, and has yet to get its bytes, when it returns. */
static struct op *match_large_message(struct rank *self, struct fid_ep *ep)
{
	struct op *peek;

	while (await_end(peek = post_receive(self, ANY_SOURCE,
					     MESSAGE(.tag = 1, .flags = FI_PEEK, .ep = ep)))
		       ->entry.err)
		expect_error(peek, FI_ENOMSG);
	expect_envelope(peek, MESSAGE(.size = LARGE, .tag = 1));
	return post_receive(self, ANY_SOURCE, MESSAGE(.size = LARGE, .tag = 1, .ep = ep));
}

SCALABLE_TEST(closed_receive_context_lets_go_of_its_buffers)
{
	struct scalable s = join_scalable(self);
	struct op *receive = NULL;

	if (self->id == SENDER) {
		finish(post_send(self, context_of(RECEIVER, 1),
				 MESSAGE(.size = LARGE, .tag = 1, .ep = s.tx[0])));
	} else {
		receive = abandon(match_large_message(self, s.rx[1]));
		close_when_free(self, s.rx[1]);
		payload_blank(&receive->payload);
		open_rx_context(self, &s, 1);
	}
	barrier(self);
	if (receive)
		expect_bytes(receive, MESSAGE(.size = 0));
	leave_scalable(self, &s);
}

SCALABLE_TEST(counter_that_would_count_nothing_is_refused, .traffic = TRAFFIC_UNCHECKED)
{
	struct scalable s = join_scalable(self);

	expect_equal(fi_ep_bind(s.sep, &s.written[0]->fid, FI_SEND), -FI_EBADFLAGS);
	expect_equal(fi_ep_bind(s.tx[0], &s.written[0]->fid, FI_RECV), -FI_EBADFLAGS);
	leave_scalable(self, &s);
}

SCALABLE_TEST(absent_context_is_refused)
{
	struct scalable s = join_scalable(self);

	/* A finished send shows that its link is open, and so that the peer's contexts are known.
	 */
	transfer(self, SENDER, RECEIVER, MESSAGE(.ep = self->id == SENDER ? s.tx[0] : s.rx[0]));
	if (self->id == SENDER) {
		struct message stray = MESSAGE(.size = SMALL, .id = 1, .ep = s.tx[0]);

		expect_refusal(self, FI_SEND, context_of(RECEIVER, CONTEXTS), stray, FI_EINVAL);
		expect_refusal(self, FI_WRITE, context_of(RECEIVER, CONTEXTS), stray, FI_EINVAL);
		post_send(self, context_of(RECEIVER, 0), MESSAGE(.size = LARGE, .ep = s.tx[0]));
	} else {
		post_receive(self, SENDER, MESSAGE(.size = LARGE, .ep = s.rx[0]));
	}
	leave_scalable(self, &s);
}

struct sharers {
	struct fid_stx *stx;
	struct fid_ep *srx, *eps[2];
	fi_addr_t theirs[2];
};

static void want_shared_contexts(struct rank *self)
{
	self->hints->caps &= ~FI_DIRECTED_RECV;
	self->hints->ep_attr->tx_ctx_cnt = self->hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
}

#define SHARING_TEST(name) \
	JOB_TEST(name, .ranks = 2, .prepare = want_shared_contexts, .unopened = true)

static struct sharers join_sharers(struct rank *self)
{
	struct sharers s;

	rank_open_domain(self);
	expect_ok(fi_stx_context(self->domain, self->info->tx_attr, &s.stx, NULL));
	expect_ok(fi_srx_context(self->domain, self->info->rx_attr, &s.srx, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(s.eps); i++) {
		s.eps[i] = rank_bound_endpoint(self);
		expect_ok(fi_ep_bind(s.eps[i], &s.stx->fid, 0));
		expect_ok(fi_ep_bind(s.eps[i], &s.srx->fid, 0));
		expect_ok(fi_enable(s.eps[i]));
		rank_publish(self, s.eps[i]);
		barrier_idle(self);
		s.theirs[i] = rank_insert(self, published_address(self, other_rank(self)));
		barrier_idle(self);
	}
	return s;
}

static void leave_sharers(struct rank *self, struct sharers *s)
{
	finish_all(self);
	barrier(self);
	expect_no_entry(self->tx_cq);
	for (size_t i = 0; i < ARRAY_SIZE(s->eps) && s->eps[i]; i++) {
		expect_equal(fi_close(&s->stx->fid), -FI_EBUSY);
		expect_equal(fi_close(&s->srx->fid), -FI_EBUSY);
		expect_ok(fi_close(&s->eps[i]->fid));
	}
	expect_ok(fi_close(&s->stx->fid));
	expect_ok(fi_close(&s->srx->fid));
	rank_close(self);
}

SHARING_TEST(shared_receives_serve_every_endpoint)
{
	struct sharers s = join_sharers(self);

	for (EACH_ARRIVAL(arrival)) {
		if ((self->id == SENDER) == (arrival == EXPECTED))
			barrier(self);
		for (size_t i = 0; i < 8; i++) {
			struct message message = MESSAGE(.size = i & 4 ? LARGE : SMALL, .tag = i);

			message.ep = self->id == SENDER ? s.eps[i & 1] : s.srx;
			if (self->id == SENDER)
				post_send(self, s.theirs[i >> 1 & 1], message);
			else
				post_receive(self, ANY_SOURCE, message);
		}
		if ((self->id == SENDER) != (arrival == EXPECTED))
			barrier(self);
		finish_all(self);
	}
	cancel(post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL, .ep = s.srx)));
	leave_sharers(self, &s);
}

SHARING_TEST(shared_receives_outlive_an_endpoint)
{
	struct sharers s = join_sharers(self);

	if (self->id == SENDER) {
		finish(post_send(self, s.theirs[1],
				 MESSAGE(.size = SMALL, .tag = 1, .ep = s.eps[0],
					 .flags = FI_DELIVERY_COMPLETE)));
		notify(self, RECEIVER);
		await_notice(self, RECEIVER);
		post_send(self, s.theirs[0], MESSAGE(.size = LARGE, .ep = s.eps[0]));
	} else {
		post_receive(self, ANY_SOURCE, MESSAGE(.size = LARGE, .ep = s.srx));
		await_notice(self, SENDER);
		expect_ok(fi_close(&s.eps[1]->fid));
		s.eps[1] = NULL;
		/* What waited for the closed endpoint went with it. */
		expect_error(post_receive(self, ANY_SOURCE,
					  MESSAGE(.tag = 1, .flags = FI_PEEK, .ep = s.srx)),
			     FI_ENOMSG);
		notify(self, SENDER);
	}
	leave_sharers(self, &s);
}

SHARING_TEST(shared_receive_comes_back_from_a_closed_endpoint)
{
	struct sharers s = join_sharers(self);

	if (self->id == SENDER) {
		struct op *send = post_send(self, s.theirs[1],
					    MESSAGE(.size = LARGE, .tag = 1, .ep = s.eps[0]));

		/* A network may have taken all of it. */
		expect_error(send, await_end(send)->entry.err ? FI_ECONNRESET : 0);
	} else {
		struct op *receive = match_large_message(self, s.srx);

		expect_ok(fi_close(&s.eps[1]->fid));
		s.eps[1] = NULL;
		expect_error(receive, FI_ECANCELED);
	}
	leave_sharers(self, &s);
}

JOB_TEST(shared_receives_serve_connections, .ranks = 2, .prepare = want_connections,
	 .unopened = true)
{
	struct fid_pep *pep = start_server(self);
	struct fid_ep *srx;

	expect_ok(fi_srx_context(self->domain, self->info->rx_attr, &srx, NULL));
	expect_ok(fi_ep_bind(srx, &self->rx_cq->fid, FI_RECV));
	/* Both are posted first, so the second must survive the end of the first connection. */
	struct op *receives[2];
	for (size_t i = 0; pep && i < ARRAY_SIZE(receives); i++)
		receives[i] =
			post_receive(self, ANY_SOURCE, MESSAGE(.size = LARGE, .id = i, .ep = srx));
	for (size_t i = 0; i < ARRAY_SIZE(receives); i++) {
		struct fid_ep *ep;

		if (pep) {
			struct fi_info *request = await_request(self, pep, NO_CM_DATA);

			expect_ok(fi_endpoint(self->domain, request, &ep, NULL));
			fi_freeinfo(request);
			expect_ok(fi_ep_bind(ep, &srx->fid, 0));
			expect_ok(fi_ep_bind(ep, &self->eq->fid, 0));
			expect_ok(fi_ep_bind(ep, &self->rx_cq->fid, FI_TRANSMIT | FI_RECV));
			expect_ok(fi_accept(ep, NULL, 0));
			await_event(self, FI_CONNECTED, ep, NO_CM_DATA);
			finish(receives[i]);
			await_event(self, FI_SHUTDOWN, ep, NO_CM_DATA);
			progress(self);
			notify(self, CLIENT);
		} else {
			ep = dial_server(self, NO_CM_DATA);
			await_event(self, FI_CONNECTED, ep, NO_CM_DATA);
			finish(post_send(self, SERVER, MESSAGE(.size = LARGE, .id = i, .ep = ep)));
		}
		expect_ok(fi_close(&ep->fid));
		if (!pep)
			await_notice(self, SERVER);
	}
	stop_server(pep);
	expect_ok(fi_close(&srx->fid));
	rank_close(self);
}
