/* FI_EP_DGRAM, which in Weft is as reliable as FI_EP_RDM. */
#include "harness/harness.h"

static void want_datagrams(struct rank *self)
{
	self->hints->ep_attr->type = FI_EP_DGRAM;
}

JOB_TEST(datagrams_keep_their_bounds_and_order, .ranks = 2, .prepare = want_datagrams)
{
	struct message messages[40];

	expect_equal(self->info->ep_attr->type, FI_EP_DGRAM);
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
		messages[i] = MESSAGE(.size = mixed_size(i), .id = i, .untagged = true, .data = i);
	exchange(self, messages, ARRAY_SIZE(messages));
	exchange_into(self, MESSAGE(.size = 1500, .untagged = true),
		      MESSAGE(.size = 1000, .untagged = true));
}

JOB_TEST(datagrams_name_their_sender, .ranks = 3, .prepare = want_datagrams)
{
	if (self->id != RECEIVER) {
		post_send(self, RECEIVER, MESSAGE(.size = SMALL, .id = self->id, .untagged = true));
		return;
	}
	for (int i = 0; i < 2; i++) {
		struct message posted = MESSAGE(.size = SMALL, .untagged = true);
		struct op *receive = post_receive(self, ANY_SOURCE, posted);

		posted.id = await_end(receive)->source;
		expect_message(receive, posted);
	}
}
