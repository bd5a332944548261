/* Senders inject until they are refused, at a receiver that posts nothing for them. */
#include "scale.h"

#define LIMIT_SETTING "256m"
#define LIMIT_MIB 256
/* Beyond the limit: each peer's reserve, and its link. */
#define MIB_PER_PEER (1.0 / 16)
/* So many rounds in a row in which no sender gets a message in show that the limit is reached. */
#define FRUITLESS_ROUNDS 3
#define ROUND_MILLISECONDS 50
#define EXPECTED_MESSAGES 1000

struct flood {
	const char *link;
	atomic_size_t rounds, refusals, total, full, drained;
	struct address receiver;
	size_t sent[];
};

struct drop {
	uint64_t number, filling[124];
};

/* In each round, it injects until it is refused. */
static void send_flood(struct flood *flood, size_t self)
{
	struct endpoint sender;
	struct drop drop = {0};

	crowd_await(&flood->rounds, 1, NULL);
	member_open(&sender, flood->link, 0);
	endpoint_connect(&sender, &flood->receiver);
	for (size_t round = 1; !flood->full; crowd_await(&flood->rounds, ++round, &sender)) {
		ssize_t status;

		endpoint_poll(&sender);
		while (!(status = fi_tinject(sender.ep, &drop, sizeof(drop), sender.peer, self)))
			drop.number++;
		endpoint_recover(&sender, "fi_tinject", status);
		flood->total += drop.number - flood->sent[self];
		flood->sent[self] = drop.number;
		flood->refusals++;
	}
	crowd_await(&flood->drained, 1, &sender);
}

/* Rounds keep a sender that merely waits for the receiver's turn on a CPU from giving up. */
static void fill(struct flood *flood, struct endpoint *receiver, size_t count)
{
	for (unsigned fruitless = 0; fruitless < FRUITLESS_ROUNDS;) {
		size_t before = flood->total;

		crowd_await(&flood->refusals, ++flood->rounds * count, receiver);
		fruitless = flood->total == before ? fruitless + 1 : 0;
		if (fruitless)
			member_rest(receiver, ROUND_MILLISECONDS);
	}
	flood->full = 1;
	flood->rounds++;
}

static void send_beside_flood(struct flood *flood, size_t count)
{
	struct endpoint bystander;

	crowd_await(&flood->full, 1, NULL);
	member_open(&bystander, flood->link, 0);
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

void scale_flood(size_t count, const char *link)
{
	struct flood *flood = child_share(sizeof(*flood) + count * sizeof(*flood->sent));
	struct endpoint receiver;

	flood->link = link;
	setenv("FI_WEFT_UNEXPECTED_LIMIT", LIMIT_SETTING, 1);
	become_ordinary();
	for (size_t i = 0; i < count; i++)
		CROWD_RUN(send_flood(flood, i));
	CROWD_RUN(send_beside_flood(flood, count));
	member_open(&receiver, link, 0);
	flood->receiver = endpoint_address(&receiver);

	double memory = private_memory();

	fill(flood, &receiver, count);
	for (uint64_t i = 0; i < EXPECTED_MESSAGES; i++)
		if (member_receive_word(&receiver, count) != i)
			fail("flood: another peer's message is out of order");
	scale_report("receiver's memory", (private_memory() - memory) / MIB, "MiB",
		     LIMIT_MIB + (double)count * MIB_PER_PEER);
	drain(flood, &receiver, count);
	scale_report("messages received in order later", (double)flood->total, "", NO_TARGET);
	flood->drained = 1;
	crowd_reap();
	endpoint_fini(&receiver);
}
