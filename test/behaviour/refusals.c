/* Bad calls and bad settings: each gets its error, is explained, and harms nothing. */
#include "harness/harness.h"

#include <stdlib.h>

JOB_TEST(long_inject_is_refused, .ranks = 2)
{
	size_t size = self->info->tx_attr->inject_size + 1;

	for (int untagged = 0; untagged <= 1; untagged++) {
		expect_refusal(self, FI_SEND, other_rank(self),
			       MESSAGE(.size = size, .untagged = untagged, .call = CALL_INJECT),
			       FI_EMSGSIZE);
		expect_refusal(self, FI_SEND, other_rank(self),
			       MESSAGE(.size = size, .untagged = untagged, .flags = FI_INJECT),
			       FI_EMSGSIZE);
	}
	expect_logged(self->board, self->id, "inject");
	ping_pong(self, 1);
}

JOB_TEST(unknown_address_is_refused, .ranks = 2)
{
	expect_refusal(self, FI_SEND, 987654, MESSAGE(.size = SMALL), FI_EINVAL);
	expect_logged(self->board, self->id, "987654");
	expect_refusal(self, FI_SEND, self->count, MESSAGE(.call = CALL_INJECT), FI_EINVAL);
	expect_refusal(self, FI_SEND, FI_ADDR_UNSPEC, MESSAGE(.untagged = true), FI_EINVAL);
	expect_refusal(self, FI_RECV, 987654, MESSAGE(.size = SMALL), FI_EINVAL);
	ping_pong(self, 1);
}

JOB_TEST(too_many_pieces_are_refused, .ranks = 2)
{
	struct message message = MESSAGE(.size = SMALL, .call = CALL_VECTOR,
					 .pieces = self->info->tx_attr->iov_limit + 1);

	expect_refusal(self, FI_SEND, other_rank(self), message, FI_EINVAL);
	expect_refusal(self, FI_RECV, other_rank(self), message, FI_EINVAL);
	expect_logged(self->board, self->id, "iov");
	ping_pong(self, 1);
}

JOB_TEST(posts_before_enable_are_refused, .ranks = 2)
{
	struct fid_ep *ep = rank_bound_endpoint(self);

	for (int untagged = 0; untagged <= 1; untagged++) {
		struct message message = MESSAGE(.size = SMALL, .untagged = untagged, .ep = ep);

		expect_refusal(self, FI_SEND, other_rank(self), message, FI_EOPBADSTATE);
		expect_refusal(self, FI_RECV, ANY_SOURCE, message, FI_EOPBADSTATE);
	}
	expect_ok(fi_close(&ep->fid));
	ping_pong(self, 1);
}

JOB_TEST(objects_in_use_stay_open, .ranks = 2)
{
	expect_equal(fi_close(&self->tx_cq->fid), -FI_EBUSY);
	expect_equal(fi_close(&self->av->fid), -FI_EBUSY);
	expect_equal(fi_close(&self->domain->fid), -FI_EBUSY);
	expect_equal(fi_close(&self->fabric->fid), -FI_EBUSY);
	ping_pong(self, 1);
}

static void expect_no_info(struct rank *self, const char *culprit)
{
	struct fi_info *info = NULL;

	expect(fi_getinfo(API_VERSION, NULL, NULL, 0, self->hints, &info) < 0);
	expect_logged(self->board, self->id, culprit);
}

JOB_TEST(impossible_hint_is_named, ALONE, .unopened = true)
{
	self->hints->tx_attr->inject_size = 100 * MIB;
	expect_no_info(self, "inject_size");
}

JOB_TEST(bad_setting_is_named, ALONE, .unopened = true)
{
	static const char *const settings[][2] = {{"FI_WEFT_LINKS", "pigeon"},
						  {"FI_WEFT_PORT_RANGE", "9000-80"},
						  {"FI_WEFT_PEER_TIMEOUT", "soon"},
						  {"FI_WEFT_UNEXPECTED_LIMIT", "12k"},
						  {"FI_WEFT_IFACE", "no-such-interface"}};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		set_setting(settings[i][0], settings[i][1]);
		expect_no_info(self, settings[i][1]);
		expect_logged(self->board, self->id, settings[i][0]);
		expect_ok(unsetenv(settings[i][0]));
	}
}
