/* Matching against a model of MPI's rules: the oldest that fits wins, among receives and messages.
 */
#include "harness/harness.h"

#include <stdlib.h>

#define STEPS 600
#define TAG_COUNT 8

struct sent {
	struct message message;
	fi_addr_t source;
};

/* Lives in the receiver. Both lists are in order of age, with holes for what has gone. */
struct model {
	struct rank *rank;
	struct op *posted[STEPS];
	size_t posted_count;
	struct sent waiting[STEPS];
	size_t waiting_count;
};

struct selector {
	fi_addr_t source;
	uint64_t tag;
	uint64_t ignore;
};

#define NOBODY FI_ADDR_NOTAVAIL
#define ROOM (80 * KIB)

static bool fits(struct selector selector, const struct sent *sent)
{
	return sent->source != NOBODY &&
	       (selector.source == ANY_SOURCE || selector.source == sent->source) &&
	       ((selector.tag ^ sent->message.tag) & ~selector.ignore) == 0;
}

static struct sent *oldest_waiting(struct model *model, struct selector selector)
{
	for (size_t i = 0; i < model->waiting_count; i++)
		if (fits(selector, &model->waiting[i]))
			return &model->waiting[i];
	return NULL;
}

static void expect_match(struct op *receive, struct sent *sent)
{
	expect_message(receive, sent->message);
	expect_equal(receive->completion.source, sent->source);
	sent->source = NOBODY;
}

static void model_arrival(struct model *model, struct sent sent)
{
	for (size_t i = 0; i < model->posted_count; i++) {
		struct op *op = model->posted[i];

		if (op &&
		    fits((struct selector){op->peer, op->message.tag, op->message.ignore}, &sent)) {
			model->posted[i] = NULL;
			expect_match(op, &sent);
			return;
		}
	}
	model->waiting[model->waiting_count++] = sent;
}

static void model_receive(struct model *model, struct selector selector)
{
	struct sent *sent = oldest_waiting(model, selector);
	struct op *op =
		post_receive(model->rank, selector.source,
			     MESSAGE(.size = ROOM, .tag = selector.tag, .ignore = selector.ignore));

	if (sent)
		expect_match(op, sent);
	else
		model->posted[model->posted_count++] = op;
}

static void model_peek(struct model *model, struct selector selector, bool claim)
{
	struct sent *sent = oldest_waiting(model, selector);
	struct op *op = post_peek(model->rank, selector.source, selector.tag, selector.ignore,
				  claim ? FI_CLAIM : 0);

	if (!sent) {
		expect_error(op, FI_ENOMSG);
		return;
	}
	expect_envelope(op, sent->message);
	if (claim)
		expect_match(post_claim(op, ROOM, 0), sent);
}

static void model_cancel(struct model *model, size_t index)
{
	if (index < model->posted_count && model->posted[index]) {
		cancel(model->posted[index]);
		model->posted[index] = NULL;
	}
}

static struct selector random_selector(uint64_t *state)
{
	static const fi_addr_t sources[] = {SENDER, BYSTANDER, ANY_SOURCE};
	static const uint64_t masks[] = {0, 0, 0, 0, 1, 6, ANY_TAG};
	struct selector selector;

	selector.source = sources[random_below(state, ARRAY_SIZE(sources))];
	selector.tag = random_below(state, TAG_COUNT);
	selector.ignore = masks[random_below(state, ARRAY_SIZE(masks))];
	return selector;
}

/* Every rank draws the same step; a flush after each send fixes the order of arrival. */
static void step_send(struct model *model, uint64_t *state, uint64_t step)
{
	struct rank *self = model->rank;
	int from = random_below(state, 2) ? SENDER : BYSTANDER;
	struct message message = MESSAGE(.id = step, .data = step + 1);

	message.tag = random_below(state, TAG_COUNT);
	message.size = random_below(state, step % 8 ? 100 : ROOM);
	if (self->id == RECEIVER)
		notify(self, from);
	if (self->id == from) {
		await_notice(self, RECEIVER);
		post_send(self, RECEIVER, message);
	}
	flush(self, from, RECEIVER);
	if (self->id == RECEIVER)
		model_arrival(model, (struct sent){message, from});
}

static void step_receiver(struct model *model, uint64_t *state)
{
	struct selector selector = random_selector(state);
	uint64_t choice = random_below(state, 10);
	uint64_t age = random_below(state, 10);

	if (model->rank->id != RECEIVER)
		return;
	if (choice < 7)
		model_receive(model, selector);
	else if (choice < 9)
		model_peek(model, selector, choice == 8);
	else
		model_cancel(model, model->posted_count - 1 - age);
}

static void empty_model(struct model *model)
{
	struct selector anything = {ANY_SOURCE, 0, ANY_TAG};

	for (size_t i = 0; i < model->posted_count; i++)
		model_cancel(model, i);
	while (oldest_waiting(model, anything))
		model_receive(model, anything);
	expect_nothing_waiting(model->rank);
}

JOB_TEST(matching_follows_the_model, .ranks = 3)
{
	struct model *model = allocate(1, sizeof(*model));
	uint64_t state = 20 + (self->config - link_configs);

	model->rank = self;
	for (uint64_t step = 0; step < STEPS; step++) {
		/* Tides, so that each list in turn grows long. */
		uint64_t sends_in_ten = step / 100 % 2 ? 7 : 2;

		if (random_below(&state, 10) < sends_in_ten)
			step_send(model, &state, step);
		else
			step_receiver(model, &state);
	}
	if (self->id == RECEIVER)
		empty_model(model);
	/* A sender that closed would take its unmatched large messages with it. */
	barrier(self);
	free(model);
}

JOB_TEST(every_tag_bit_counts, .ranks = 2)
{
	struct message messages[62];

	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		size_t bit = self->id == SENDER ? i : ARRAY_SIZE(messages) - 1 - i;

		messages[i] = MESSAGE(.size = 8, .tag = 1ULL << bit | 1ULL << 63);
	}
	exchange(self, messages, ARRAY_SIZE(messages));
}

JOB_TEST(deep_queues_match_in_reverse, .ranks = 2, .only = ONCE_PER_LINK)
{
	const size_t depth = 15000;
	struct message *messages = allocate(depth, sizeof(*messages));

	for (size_t i = 0; i < depth; i++)
		messages[i] = MESSAGE(.size = 8, .tag = self->id == SENDER ? i : depth - 1 - i);
	exchange(self, messages, depth);
	free(messages);
}

JOB_TEST(unmatched_large_message_blocks_nothing, .ranks = 2)
{
	struct message blocker = MESSAGE(.size = 16 * MIB, .tag = 1);

	if (self->id == SENDER)
		post_send(self, RECEIVER, blocker);
	ping_pong(self, 10);
	if (self->id == RECEIVER)
		post_receive(self, SENDER, blocker);
}
