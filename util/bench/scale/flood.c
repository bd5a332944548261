/* Senders inject until they are refused, at a receiver that posts nothing for them. */
#include <unistd.h>

#include "scale.h"

#define LIMIT_SETTING "256m"
#define LIMIT_MIB 256
/* Beyond the limit: each peer's reserve, and its link. */
#define MIB_PER_PEER (1.0 / 16)
/* Refusals that last this long are the limit's. */
#define PATIENCE_SECONDS 0.5
#define EXPECTED_MESSAGES 1000

struct flood {
	atomic_size_t open, refused, drained;
	struct address receiver;
	size_t sent[];
};

struct drop {
	uint64_t number, filling[124];
};

static void send_flood(struct flood *flood, size_t self)
{
	struct endpoint sender;
	struct drop drop = {0};

	crowd_await(&flood->open, 1, NULL);
	member_open(&sender, NULL, 0);
	endpoint_connect(&sender, &flood->receiver);
	for (double last = clock_seconds(); clock_seconds() - last < PATIENCE_SECONDS;) {
		ssize_t status = fi_tinject(sender.ep, &drop, sizeof(drop), sender.peer, self);

		if (status) {
			usleep(100);
			endpoint_recover(&sender, "fi_tinject", status);
		} else {
			drop.number++;
			last = clock_seconds();
		}
	}
	flood->sent[self] = drop.number;
	flood->refused++;
	crowd_await(&flood->drained, 1, &sender);
}

static void send_beside_flood(struct flood *flood, size_t count)
{
	struct endpoint bystander;

	crowd_await(&flood->refused, count, NULL);
	member_open(&bystander, NULL, 0);
	endpoint_connect(&bystander, &flood->receiver);
	for (uint64_t i = 0; i < EXPECTED_MESSAGES; i++)
		member_send(&bystander, bystander.peer, count, i);
}

static void drain(struct flood *flood, struct endpoint *receiver, size_t count)
{
	struct drop drop;

	for (size_t sender = 0; sender < count; sender++) {
		for (size_t i = 0; i < flood->sent[sender]; i++) {
			member_receive(receiver, sender, &drop, sizeof(drop));
			if (drop.number != i)
				fail("flood: message %zu of sender %zu is out of order", i, sender);
		}
	}
}

void scale_flood(size_t count)
{
	struct flood *flood = child_share(sizeof(*flood) + count * sizeof(*flood->sent));
	struct endpoint receiver;
	double messages = 0;

	setenv("FI_WEFT_UNEXPECTED_LIMIT", LIMIT_SETTING, 1);
	become_ordinary();
	for (size_t i = 0; i <= count; i++) {
		if (crowd_spawn()) {
			(i < count ? send_flood : send_beside_flood)(flood, i);
			crowd_leave();
		}
	}
	member_open(&receiver, NULL, 0);
	flood->receiver = endpoint_address(&receiver);

	double memory = private_memory();

	flood->open = 1;
	crowd_await(&flood->refused, count, &receiver);
	for (uint64_t i = 0; i < EXPECTED_MESSAGES; i++)
		if (member_receive_word(&receiver, count) != i)
			fail("flood: another peer's message is out of order");
	scale_report("receiver's memory", (private_memory() - memory) / MIB, "MiB",
		     LIMIT_MIB + (double)count * MIB_PER_PEER);
	drain(flood, &receiver, count);
	for (size_t i = 0; i < count; i++)
		messages += (double)flood->sent[i];
	scale_report("messages received in order later", messages, "", NO_TARGET);
	flood->drained = 1;
	crowd_reap();
	endpoint_fini(&receiver);
}
