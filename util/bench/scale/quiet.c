/* Two processes play ping-pong, in turn on endpoints with no other peers and with many. */
#include <sys/param.h>

#include "../cpu.h"
#include "../results.h"
#include "scale.h"

#define TARGET_RATIO 1.2

enum {
	PLAYERS = 2,
	ROUNDS = 31,
	TRIPS = 1000,
};

enum {
	GREETING,
	BALL,
};

struct court {
	const char *link;
	size_t spectators;
	atomic_size_t open, seated, finished;
	struct address alone[PLAYERS], crowded[PLAYERS];
};

static void watch(struct court *court, size_t first)
{
	size_t count = MIN(court->spectators - first, MEMBERS_PER_HOST);
	struct endpoint *members = member_open_host(first / MEMBERS_PER_HOST, count, court->link);

	crowd_await(&court->open, PLAYERS, NULL);
	for (struct endpoint *member = members; member < members + count; member++)
		for (size_t side = 0; side < PLAYERS; side++)
			member_send(member, endpoint_insert(member, &court->crowded[side]),
				    GREETING, 0);
	court->seated += count;
	crowd_await(&court->finished, PLAYERS, NULL);
	free(members);
}

/* Seconds for half a round trip. */
static double rally(struct endpoint *member, size_t side)
{
	double start = clock_seconds();

	for (uint64_t trip = 0; trip < TRIPS; trip++) {
		if (!side)
			member_inject(member, member->peer, BALL, trip);
		if (member_receive_word(member, BALL) != trip)
			fail("quiet: a message is out of order");
		if (side)
			member_inject(member, member->peer, BALL, trip);
	}
	return (clock_seconds() - start) / (2 * TRIPS);
}

static void play(struct court *court, size_t side)
{
	struct cell times = {.samples = (double[ROUNDS]){0}};
	struct cell ratios = {.samples = (double[ROUNDS]){0}};
	struct endpoint alone, crowded;

	member_open(&alone, court->link, 0);
	member_open(&crowded, court->link, 0);
	court->alone[side] = endpoint_address(&alone);
	court->crowded[side] = endpoint_address(&crowded);
	crowd_meet(&court->open, PLAYERS, NULL);
	endpoint_connect(&alone, &court->alone[!side]);
	endpoint_connect(&crowded, &court->crowded[!side]);
	for (size_t i = 0; i < court->spectators; i++)
		member_receive_word(&crowded, GREETING);
	crowd_await(&court->seated, court->spectators, &crowded);

	pin_to_cpu(side);
	member_stop_sleeping(&alone);
	member_stop_sleeping(&crowded);
	for (size_t round = 0; round < ROUNDS; round++) {
		double usual = rally(&alone, side), time = rally(&crowded, side);

		cell_add(&times, time);
		cell_add(&ratios, time / usual);
	}
	if (!side) {
		scale_report("latency", cell_median(&times) * 1e6, "us", NO_TARGET);
		scale_report("over that of two peers", cell_median(&ratios), "x", TARGET_RATIO);
	}
	crowd_meet(&court->finished, PLAYERS, NULL);
}

void scale_quiet(size_t count, const char *link)
{
	struct court *court = child_share(sizeof(*court));

	court->link = link;
	court->spectators = count;
	become_ordinary();
	for (size_t side = 0; side < PLAYERS; side++)
		CROWD_RUN(play(court, side));
	for (size_t first = 0; first < count; first += MEMBERS_PER_HOST)
		CROWD_RUN(watch(court, first));
	crowd_reap();
}
