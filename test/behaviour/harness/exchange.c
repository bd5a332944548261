/* Ordering sends and receives between two ranks. */
#include "exchange.h"

#include "report.h"
#include "sync.h"

struct op *post_pair(struct rank *self, int from, int to, struct message message)
{
	if (self->id == from)
		return post_send(self, to, message);
	if (self->id == to)
		return post_receive(self, from, message);
	return NULL;
}

void transfer(struct rank *self, int from, int to, struct message message)
{
	struct op *op = post_pair(self, from, to, message);

	if (op)
		finish(op);
}

void flush(struct rank *self, int from, int to)
{
	transfer(self, from, to, MESSAGE(.tag = FLUSH_TAG, .flags = FI_COMPLETION));
}

void round_trip(struct rank *self)
{
	flush(self, SENDER, RECEIVER);
	flush(self, RECEIVER, SENDER);
	flush(self, SENDER, RECEIVER);
}

struct op *send_and_claim(struct rank *self, struct message message)
{
	struct op *op = self->id == SENDER ? post_send(self, RECEIVER, message) : NULL;

	flush(self, SENDER, RECEIVER);
	if (self->id == RECEIVER) {
		op = post_peek(self, SENDER, message.tag, 0, FI_CLAIM);
		expect_envelope(op, message);
	}
	barrier(self);
	return op;
}

void begin_posting(struct rank *self, enum arrival arrival)
{
	if (arrival == EXPECTED && self->id == SENDER)
		await_notice(self, RECEIVER);
	if (arrival == UNEXPECTED && self->id == RECEIVER)
		flush(self, SENDER, RECEIVER);
}

void end_posting(struct rank *self, enum arrival arrival)
{
	if (arrival == EXPECTED && self->id == RECEIVER)
		notify(self, SENDER);
	if (arrival == UNEXPECTED && self->id == SENDER)
		flush(self, SENDER, RECEIVER);
}

void exchange(struct rank *self, const struct message *messages, size_t count)
{
	for (EACH_ARRIVAL(arrival)) {
		begin_posting(self, arrival);
		for (size_t i = 0; i < count; i++)
			post_pair(self, SENDER, RECEIVER, messages[i]);
		end_posting(self, arrival);
		finish_all(self);
	}
}

void exchange_into(struct rank *self, struct message sent, struct message posted)
{
	for (EACH_ARRIVAL(arrival)) {
		begin_posting(self, arrival);

		struct op *op =
			post_pair(self, SENDER, RECEIVER, self->id == SENDER ? sent : posted);

		end_posting(self, arrival);
		if (self->id == RECEIVER)
			expect_message(op, sent);
		finish_all(self);
	}
}

void ping_pong(struct rank *self, unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++) {
		transfer(self, SENDER, RECEIVER, MESSAGE(.size = mixed_size(i), .id = i));
		transfer(self, RECEIVER, SENDER, MESSAGE(.size = mixed_size(i + 1), .id = i));
	}
}

void expect_nothing_waiting(struct rank *self)
{
	expect_error(post_peek(self, ANY_SOURCE, 0, ANY_TAG, 0), FI_ENOMSG);
}

void expect_unreachable(struct rank *self, fi_addr_t peer, const struct address *address)
{
	struct op *send = op_create(self, FI_SEND, peer,
				    MESSAGE(.size = SMALL, .flags = FI_DELIVERY_COMPLETE));
	ssize_t status;

	until_accepted(self, status, op_try_post(send));
	expect(status != -FI_EAGAIN);
	if (status == 0) {
		expect_peer_error(send, address);
		return;
	}
	expect_logged(self->board, self->id, address_text(address).port);
	abandon(send);
}

size_t mixed_size(uint64_t index)
{
	if (index % 41 == 5)
		return LARGE;

	size_t limit = index % 7 == 3 ? 100 * KIB : 300;

	return random_below(&index, limit);
}
