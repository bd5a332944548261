/* Every send and receive call, at every size, whichever of the two comes first. */
#include "harness/harness.h"

#include <rdma/fi_tagged.h>

#define WIDE_DATA 0xfedcba9876543210

static size_t iov_limit(const struct rank *self)
{
	return self->info->tx_attr->iov_limit;
}

static struct message shaped(struct message message, enum call call, size_t pieces)
{
	message.call = call;
	if (call == CALL_VECTOR || call == CALL_MSG)
		message.pieces = pieces;
	return message;
}

static void cross_calls(struct rank *self, struct message message)
{
	for (enum call send = CALL_PLAIN; send <= CALL_INJECT; send++) {
		if (send == CALL_INJECT && message.size > self->info->tx_attr->inject_size)
			continue;
		/* fi_sendv has no argument for CQ data. */
		if (send == CALL_VECTOR && message.data)
			continue;
		for (enum call receive = CALL_PLAIN; receive <= CALL_MSG; receive++) {
			message.id++;
			exchange_into(self, shaped(message, send, 3), shaped(message, receive, 2));
		}
	}
}

static void cross_calls_and_sizes(struct rank *self, struct message message)
{
	static const size_t sizes[] = {0, SMALL, 3000, 70 * KIB};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		message.size = sizes[i];
		cross_calls(self, message);
	}
}

JOB_TEST(every_untagged_call, .ranks = 2)
{
	cross_calls_and_sizes(self, MESSAGE(.untagged = true));
	cross_calls_and_sizes(self, MESSAGE(.untagged = true, .data = WIDE_DATA));
}

JOB_TEST(every_tagged_call, .ranks = 2)
{
	cross_calls_and_sizes(self, MESSAGE(.tag = UINT64_MAX));
	cross_calls_and_sizes(self, MESSAGE(.tag = 7, .data = WIDE_DATA));
}

JOB_TEST(every_small_size, .ranks = 2)
{
	struct message messages[600];

	for (size_t size = 0; size < ARRAY_SIZE(messages); size++)
		messages[size] = MESSAGE(.size = size / 2, .id = size, .data = size % 2 * size);
	exchange(self, messages, ARRAY_SIZE(messages));
}

/* Protocols change at a power of two, or a header's length below it. */
JOB_TEST(sizes_around_powers_of_two, .ranks = 2)
{
	static const int offsets[] = {-64, -40, -33, -24, -16, -8, -1, 0, 1};
	struct message messages[ARRAY_SIZE(offsets)];

	for (size_t size = 512; size <= MIB; size *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
			messages[i] = MESSAGE(.size = size + offsets[i], .id = size + i);
		exchange(self, messages, ARRAY_SIZE(messages));
	}
	exchange(self, &MESSAGE(.size = 17 * MIB + 5), 1);
}

JOB_TEST(pieces_need_not_line_up, .ranks = 2)
{
	static const size_t sizes[] = {5, 1000, 20 * KIB, 300 * KIB};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (size_t pieces = 1; pieces <= iov_limit(self); pieces++) {
			struct message message = MESSAGE(.size = sizes[i], .id = pieces);

			exchange_into(self, shaped(message, CALL_VECTOR, pieces),
				      shaped(message, CALL_MSG, iov_limit(self) + 1 - pieces));
		}
	}
}

JOB_TEST(empty_message_needs_no_buffer, .ranks = 2)
{
	struct op *op = op_create(self, self->id == SENDER ? FI_SEND : FI_RECV, other_rank(self),
				  MESSAGE(.tag = 3));
	struct fi_msg_tagged message = {.addr = op->peer, .tag = 3, .context = op};

	if (self->id == SENDER)
		expect_posted(self, fi_tsendmsg(self->ep, &message, 0));
	else
		expect_posted(self, fi_trecv(self->ep, NULL, 0, NULL, op->peer, 3, 0, op));
}

JOB_TEST(zero_is_cq_data_too, .ranks = 2)
{
	struct fi_context2 context;

	if (self->id == SENDER) {
		expect_posted(self, fi_tinjectdata(self->ep, NULL, 0, 0, RECEIVER, 3));
		return;
	}
	expect_posted(self, fi_trecv(self->ep, NULL, 0, NULL, SENDER, 3, 0, &context));

	struct fi_cq_err_entry entry = next_completion(self, self->rx_cq).entry;

	expect_ok(entry.err);
	expect(entry.flags & FI_REMOTE_CQ_DATA);
	expect_equal(entry.data, 0);
}

JOB_TEST(injected_buffers_are_free_at_once, .ranks = 2)
{
	size_t most = self->info->tx_attr->inject_size;
	struct message messages[400];

	/* Enough to fill the link, so that some wait inside the provider. */
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		messages[i] = MESSAGE(.size = most - i % 3, .id = i, .call = CALL_INJECT);
		if (self->id == SENDER && i % 2) {
			messages[i] = shaped(messages[i], CALL_MSG, 3);
			messages[i].flags = FI_INJECT;
		}
	}
	exchange(self, messages, ARRAY_SIZE(messages));
}

JOB_TEST(short_message_leaves_the_rest_of_the_buffer, .ranks = 2)
{
	static const size_t sizes[] = {0, SMALL, 20 * KIB, LARGE};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		exchange_into(self, MESSAGE(.size = sizes[i]),
			      MESSAGE(.size = LARGE + 100, .call = CALL_VECTOR, .pieces = 3));
}

JOB_TEST(truncation_fails_the_receive_alone, .ranks = 2)
{
	static const size_t sizes[] = {2, SMALL, 20 * KIB, LARGE};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		struct message sent = MESSAGE(.size = sizes[i / 2], .tag = 9, .data = WIDE_DATA,
					      .untagged = i % 2);
		size_t rooms[] = {0, 1, sent.size / 2, sent.size - 1};

		for (size_t j = 0; j < ARRAY_SIZE(rooms); j++) {
			struct message posted = shaped(sent, CALL_VECTOR, 1 + j);

			posted.size = rooms[j];
			exchange_into(self, sent, posted);
		}
	}
}

JOB_TEST(tagged_and_untagged_never_meet, .ranks = 2)
{
	struct message tagged = MESSAGE(.size = SMALL, .id = 1, .ignore = ANY_TAG);
	struct message untagged = MESSAGE(.size = SMALL, .id = 2, .untagged = true);
	struct message crossed[2][2] = {{tagged, untagged}, {untagged, tagged}};

	exchange(self, crossed[self->id], 2);
	exchange(self, crossed[other_rank(self)], 2);
}

JOB_TEST(both_directions_at_once, .ranks = 2)
{
	for (uint64_t i = 0; i < 300; i++) {
		struct message message = MESSAGE(.size = mixed_size(i), .id = i);

		post_send(self, other_rank(self), message);
		post_receive(self, other_rank(self), message);
	}
}

/* No link need carry these. */
JOB_TEST(sends_to_self, .ranks = 1, .traffic = TRAFFIC_UNCHECKED)
{
	static const size_t sizes[] = {0, SMALL, 20 * KIB, LARGE};
	fi_addr_t me = self->id;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		struct message message = MESSAGE(.size = sizes[i / 2], .tag = 4, .data = i,
						 .untagged = i % 2, .call = CALL_MSG, .pieces = 3);

		post_receive(self, me, message);
		post_send(self, me, message);
		finish_all(self);
		post_send(self, me, message);
		progress_for(self, 0.001);
		post_receive(self, me, message);
		finish_all(self);
	}
}
