/* Every read and write call, CQ data at the target, fences and orderings. */
#include "harness/harness.h"

#define WIDE_DATA 0xfedcba9876543210
#define RMA_TEST(name, ...) \
	JOB_TEST(name, .ranks = 2, .prepare = want_rma, .also_on_heaps = true, __VA_ARGS__)

static const size_t sizes[] = {0, 1, 8, SMALL, 3000, 4097, 70 * KIB, LARGE};

static struct message shaped(const struct rank *self, const struct region *region, size_t size,
			     enum call call)
{
	struct message message =
		MESSAGE(.size = size, .id = size + call, .call = call, .window = region->window,
			.offset = (region->size - size) / (1 + call));

	if (call == CALL_VECTOR || call == CALL_MSG)
		message.pieces = self->info->tx_attr->iov_limit;
	if (call == CALL_MSG) {
		message.remote_pieces = self->info->tx_attr->rma_iov_limit;
		message.flags = FI_DELIVERY_COMPLETE;
	}
	return message;
}

static void expect_remote_entry(struct rank *self, uint64_t data)
{
	struct completion completion = next_completion(self, self->rx_cq);

	expect_ok(completion.entry.err);
	expect(!completion.entry.op_context);
	expect_equal(completion.entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
	expect_equal(completion.entry.data, data);
	expect_equal(completion.source, INITIATOR);
}

static void write_and_check(struct rank *self, struct region *region, struct message write)
{
	if (self->id == INITIATOR) {
		finish(post_write(self, write));
	} else if (write.data) {
		expect_remote_entry(self, write.data);
		expect_written(region, write);
		write.size = 0;
	}
	barrier(self);
	if (write.call == CALL_INJECT)
		await_written(self, region, write);
	else
		expect_written(region, write);
	barrier(self);
}

static void write_in_every_way(struct rank *self, uint64_t data)
{
	struct region region = share_region(self, (struct region){.size = LARGE + 100});

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (enum call call = CALL_PLAIN; call <= CALL_INJECT; call++) {
			struct message write = shaped(self, &region, sizes[i], call);

			write.data = call == CALL_VECTOR ? 0 : data;
			if (call != CALL_INJECT || write.size <= self->info->tx_attr->inject_size)
				write_and_check(self, &region, write);
		}
	}
	drop_region(self, &region);
}

RMA_TEST(every_write_call)
{
	write_in_every_way(self, 0);
}

RMA_TEST(cq_data_follows_the_written_bytes)
{
	write_in_every_way(self, WIDE_DATA);
}

RMA_TEST(every_read_call)
{
	struct region region = share_region(self, (struct region){.size = LARGE + 100});

	fill_region(&region, 7);
	barrier(self);
	for (size_t i = 0; self->id == INITIATOR && i < ARRAY_SIZE(sizes); i++) {
		for (enum call call = CALL_PLAIN; call <= CALL_MSG; call++) {
			struct message read = shaped(self, &region, sizes[i], call);

			read.id = 7;
			read.flags = 0;
			post_read(self, read);
		}
	}
	drop_region(self, &region);
}

RMA_TEST(inject_flag_frees_the_buffer_and_has_a_limit)
{
	size_t most = self->info->tx_attr->inject_size;
	struct region region = share_region(self, (struct region){.size = most + 1});
	struct message write = shaped(self, &region, most, CALL_MSG);

	write.flags |= FI_INJECT;
	write_and_check(self, &region, write);
	expect_refusal(self, FI_WRITE, TARGET,
		       MESSAGE(.size = most + 1, .call = CALL_INJECT, .window = region.window),
		       FI_EMSGSIZE);
	expect_refusal(self, FI_READ, 987654, MESSAGE(.size = 1, .window = region.window),
		       FI_EINVAL);
	drop_region(self, &region);
}

/* The buffer's first half goes to the second region, and its second half to the first. */
RMA_TEST(one_call_spans_two_regions)
{
	static const size_t halves[] = {SMALL, LARGE};

	for (size_t i = 0; i < ARRAY_SIZE(halves); i++) {
		size_t half = halves[i];
		struct region first = share_region(self, (struct region){.size = half, .key = 1});
		struct region second =
			share_region(self, (struct region){.size = 2 * half, .key = 2});
		struct fi_rma_iov remote[] = {{second.window.addr, half, second.window.key},
					      first.window};

		for (int reading = 0; self->id == INITIATOR && reading <= 1; reading++) {
			struct op *op = op_create(self, reading ? FI_READ : FI_WRITE, TARGET,
						  MESSAGE(.size = 2 * half));
			struct fi_msg_rma message = {
				op->payload.pieces, NULL, 1, TARGET, remote, 2, op, 0};

			expect_posted(self, reading ? fi_readmsg(self->ep, &message, 0)
						    : fi_writemsg(self->ep, &message,
								  FI_DELIVERY_COMPLETE));
			finish(op);
		}
		barrier(self);
		expect_written(&second, MESSAGE(.size = half));
		if (self->id == TARGET)
			expect(pattern_matches(first.payload.pieces->iov_base, half, 0, half));
		drop_region(self, &first);
		drop_region(self, &second);
	}
}

RMA_TEST(many_in_flight_beside_messages)
{
	const size_t slot = 1500;
	const size_t count = 1000;
	struct region region = share_region(self, (struct region){.size = slot * count});

	for (size_t i = 0; i < count; i++) {
		if (self->id == INITIATOR)
			post_write(self, MESSAGE(.size = slot, .offset = i * slot,
						 .window = region.window));
		if (i % 10 == 0)
			post_pair(self, INITIATOR, TARGET, MESSAGE(.size = mixed_size(i), .id = i));
	}
	finish_all(self);
	for (size_t i = 0; self->id == INITIATOR && i < count; i++)
		post_read(self, MESSAGE(.size = slot, .offset = i * slot, .window = region.window));
	drop_region(self, &region);
}

RMA_TEST(own_memory_is_a_target_too, .traffic = TRAFFIC_UNCHECKED)
{
	struct region region = share_region(self, (struct region){.size = LARGE});

	for (size_t i = 0; self->id == TARGET && i < ARRAY_SIZE(sizes); i++) {
		struct message message = shaped(self, &region, sizes[i], CALL_VECTOR);

		finish(post_write(self, message));
		finish(post_read(self, message));
		expect_written(&region, message);
	}
	drop_region(self, &region);
}

/* A large operation and then a small one on its last bytes: the likeliest pair to be swapped. */
static struct message tail_of(struct message large, uint64_t id, uint64_t flags)
{
	return MESSAGE(.size = 8, .offset = large.size - 8, .id = id, .window = large.window,
		       .flags = flags);
}

static void expect_orders(struct rank *self, struct message large, uint64_t flags, uint64_t orders)
{
	if (orders & FI_ORDER_RMA_RAW) {
		post_write(self, large);
		post_read(self, tail_of(large, large.id, flags));
		finish_all(self);
	}
	large.id++;
	if (orders & FI_ORDER_RMA_WAW) {
		post_write(self, large);
		post_write(self, tail_of(large, 0, flags | FI_DELIVERY_COMPLETE));
		finish_all(self);
		finish(post_read(self, tail_of(large, 0, 0)));
	}
	if (orders & FI_ORDER_RMA_WAR) {
		finish(post_write(self, large));
		post_read(self, large);
		post_write(self, tail_of(large, 0, flags | FI_DELIVERY_COMPLETE));
		finish_all(self);
	}
}

#define RMA_ORDERS (FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAW | FI_ORDER_RMA_WAR)

static void want_fences(struct rank *self)
{
	want_rma(self);
	self->hints->caps |= FI_FENCE;
}

JOB_TEST(fence_orders_reads_and_writes, .ranks = 2, .prepare = want_fences, .also_on_heaps = true)
{
	struct region region = share_region(self, (struct region){.size = LARGE});

	for (size_t i = 2; self->id == INITIATOR && i < ARRAY_SIZE(sizes); i++)
		expect_orders(self, MESSAGE(.size = sizes[i], .id = 2 * i, .window = region.window),
			      FI_FENCE, RMA_ORDERS);
	drop_region(self, &region);
}

JOB_TEST(fenced_send_follows_the_write, .ranks = 2, .prepare = want_fences, .also_on_heaps = true)
{
	struct region region = share_region(self, (struct region){.size = 8 * MIB});

	for (uint64_t i = 0; i < 3; i++) {
		struct message write =
			MESSAGE(.size = region.size, .id = i, .window = region.window);

		if (self->id == INITIATOR) {
			post_write(self, write);
			post_send(self, TARGET, MESSAGE(.flags = FI_FENCE));
		} else {
			finish(post_receive(self, INITIATOR, MESSAGE()));
		}
		expect_written(&region, write);
		barrier(self);
	}
	drop_region(self, &region);
}

static void want_orders(struct rank *self)
{
	want_rma(self);
	self->hints->tx_attr->msg_order |= RMA_ORDERS;
	self->hints->rx_attr->msg_order |= RMA_ORDERS;
}

static uint64_t orders_at_size(const struct fi_ep_attr *limits, size_t size)
{
	return (size <= limits->max_order_raw_size ? FI_ORDER_RMA_RAW : 0) |
	       (size <= limits->max_order_waw_size ? FI_ORDER_RMA_WAW : 0) |
	       (size <= limits->max_order_war_size ? FI_ORDER_RMA_WAR : 0);
}

JOB_TEST(advertised_orders_hold, .ranks = 2, .prepare = want_orders, .also_on_heaps = true)
{
	struct region region = share_region(self, (struct region){.size = LARGE});

	expect_equal(orders_at_size(self->info->ep_attr, 8), RMA_ORDERS);
	for (size_t i = 2; self->id == INITIATOR && i < ARRAY_SIZE(sizes); i++)
		expect_orders(self, MESSAGE(.size = sizes[i], .id = 2 * i, .window = region.window),
			      0, orders_at_size(self->info->ep_attr, sizes[i]));
	drop_region(self, &region);
}

RMA_TEST(dead_target_fails_reads_and_writes, NEVER_TIME_OUT)
{
	struct region region = share_region(self, (struct region){.size = LARGE});
	struct op *ops[2 * ARRAY_SIZE(sizes)];

	round_trip(self);
	barrier(self);
	if (self->id == TARGET)
		await_being_killed();
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = (i % 2 ? post_read : post_write)(
			self, MESSAGE(.size = sizes[i / 2], .window = region.window));
	kill_rank(self, TARGET);

	/* Those that needed no help from the target have succeeded. */
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		if (await_end(ops[i])->entry.err)
			expect_peer_error(ops[i], published_address(self, TARGET));
		else
			expect_error(ops[i], 0);
	}
}

/* On one node, these sizes go back and forth between split copies and frames. */
JOB_TEST(a_stream_of_long_accesses_keeps_its_order, .ranks = 2, .prepare = want_orders)
{
	struct region region = share_region(self, (struct region){.size = LARGE});

	for (uint64_t id = 1; self->id == INITIATOR && id <= 60; id++) {
		const struct message access = MESSAGE(.size = id % 7 ? (33 + id) * KIB : 200 * KIB,
						      .id = id, .window = region.window);

		post_write(self, access);
		/* No order is promised between a long read and a later write. */
		if (id % 10 == 0)
			finish(post_read(self, access));
	}
	finish_all(self);
	drop_region(self, &region);
}
