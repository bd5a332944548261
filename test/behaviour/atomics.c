/* Atomics: limits, CQ data, and exactness when many hit one word. */
#include "harness/harness.h"

#include <stdlib.h>

#define ADDS 400

static const uint64_t one = 1;

JOB_TEST(largest_count_works_and_more_is_refused, .ranks = 2, .prepare = want_rma,
	 .also_on_heaps = true)
{
	size_t most;

	expect_ok(fi_fetch_atomicvalid(self->ep, FI_UINT64, FI_SUM, &most));

	struct words words = share_words(self, most + 1);
	uint64_t *operand = allocate(most + 1, sizeof(*operand));
	uint64_t *result = allocate(most + 1, sizeof(*result));
	struct atomic sum = WORD_ATOMIC(.op = FI_SUM, .operand = operand, .result = result,
					.window = words.window);

	for (size_t i = 0; i < most; i++)
		operand[i] = i + 1;
	if (self->id == INITIATOR) {
		sum.count = most;
		finish(post_atomic(self, sum));
		finish(post_atomic(self, sum));
		for (size_t i = 0; i <= most; i++)
			expect_equal(result[i], operand[i]);
		sum.count++;
		expect_equal(try_atomic(self, sum), -FI_EMSGSIZE);
		sum.count = 1;
		sum.op = FI_CSWAP;
		expect_equal(try_atomic(self, sum), -FI_EOPNOTSUPP);
	}
	drop_words(self, &words);
	free(operand);
	free(result);
}

JOB_TEST(atomic_carries_cq_data, .ranks = 2, .prepare = want_rma, .also_on_heaps = true)
{
	struct words words = share_words(self, 1);

	if (self->id == INITIATOR) {
		post_atomic(self, WORD_ATOMIC(.op = FI_SUM, .operand = &one, .window = words.window,
					      .call = CALL_MSG, .data = UINT64_MAX));
	} else {
		struct fi_cq_err_entry entry = next_completion(self, self->rx_cq).entry;

		expect_equal(entry.flags, FI_ATOMIC | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
		expect_equal(entry.data, UINT64_MAX);
		expect_equal(words.values[0], 1);
	}
	drop_words(self, &words);
}

static void add_by_swapping(struct rank *self, struct fi_rma_iov window)
{
	for (uint64_t guess = 0, old;; guess = old) {
		uint64_t next = guess + 1;

		finish(post_atomic(self,
				   WORD_ATOMIC(.op = FI_CSWAP, .operand = &next, .compare = &guess,
					       .result = &old, .window = window)));
		if (old == guess)
			return;
	}
}

/* Each add counts in the low half of the word; the owner's own CPU counts in the high half. */
static void add_in_every_way(struct rank *self, struct fi_rma_iov window)
{
	struct atomic add = WORD_ATOMIC(.op = FI_SUM, .operand = &one, .window = window);
	uint32_t last = 0;

	for (unsigned i = 0; i < ADDS / 4; i++) {
		add.call = CALL_INJECT;
		post_atomic(self, add);
		add.call = CALL_PLAIN;
		post_atomic(self, add);
		post_atomic(self, add);

		uint32_t seen = fetch_word(self, window, FI_SUM, 1);

		expect(i == 0 || seen > last);
		last = seen;
	}
	finish_all(self);
}

static void want_mixed_peers(struct rank *self)
{
	want_auto_rma(self);
	if (self->id == BYSTANDER)
		set_setting("FI_WEFT_LINKS", "tcp");
	else if (self->config == &link_configs[CONFIG_VERBS])
		set_setting("FI_WEFT_LINKS", "verbs,tcp");
}

static uint64_t add_as_owner(struct rank *self, _Atomic uint64_t *word, uint32_t goal)
{
	uint64_t own = 0;

	for (double deadline = now() + self->patience; (uint32_t)*word < goal && now() < deadline;
	     relax())
		for (unsigned i = 0; i < 100; i++, own++)
			*word += 1ULL << 32;
	return own;
}

JOB_TEST(owner_local_and_remote_peers_are_exact, .ranks = 4, .prepare = want_mixed_peers,
	 .also_on_heaps = true, .traffic = TRAFFIC_UNCHECKED)
{
	struct words words = share_words(self, 1);
	uint32_t goal = (self->count - 1) * ADDS;
	uint64_t own = 0;

	if (self->id == TARGET)
		own = add_as_owner(self, words.values, goal);
	else
		add_in_every_way(self, words.window);
	barrier(self);
	if (self->id == TARGET)
		expect_equal(words.values[0], own << 32 | goal);
	drop_words(self, &words);
	rank_leave(self);
	expect(link_report(self->board, self->id,
			   self->id == BYSTANDER ? "tcp" : self->config->link, "peers"));
}

JOB_TEST(compare_and_swap_has_one_winner, .ranks = 3, .prepare = want_rma, .also_on_heaps = true)
{
	struct words words = share_words(self, 1);

	for (unsigned i = 0; self->id != TARGET && i < 100; i++)
		add_by_swapping(self, words.window);
	barrier(self);
	if (self->id == TARGET)
		expect_equal(words.values[0], 200);
	drop_words(self, &words);
}
