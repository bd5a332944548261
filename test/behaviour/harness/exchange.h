/* Steps that two ranks take together. Each is called by both; other ranks pass straight through. */
#pragma once

#include "op.h"

/* The tag of the harness's own messages, which wildcards must leave alone. */
#define FLUSH_TAG (1ULL << 62)
#define ANY_TAG (FLUSH_TAG - 1)

/* Both pass the same message: `from` gets its send, `to` its receive, and other ranks NULL. */
struct op *post_pair(struct rank *self, int from, int to, struct message message);
/* The same, finished. */
void transfer(struct rank *self, int from, int to, struct message message);
/* When this returns at `to`, all that `from` sent before has arrived there. */
void flush(struct rank *self, int from, int to);
/* Between SENDER and RECEIVER: each has then seen the other's answer to all that it sent. */
void round_trip(struct rank *self);

/* SENDER gets its send, and RECEIVER the peek that has claimed the message. */
struct op *send_and_claim(struct rank *self, struct message message);

enum arrival {
	EXPECTED,  /* the receives are posted before the messages are sent */
	UNEXPECTED /* the messages have arrived before the receives are posted */
};

#define EACH_ARRIVAL(arrival) \
	enum arrival arrival = EXPECTED; \
	(arrival) <= UNEXPECTED; \
	(arrival)++

/* What SENDER and RECEIVER post between these two calls meets in the given order. */
void begin_posting(struct rank *self, enum arrival arrival);
void end_posting(struct rank *self, enum arrival arrival);

/* From SENDER to RECEIVER, once in each order of arrival, finished. */
void exchange(struct rank *self, const struct message *messages, size_t count);
/* The same for one message and a receive that differs from it. */
void exchange_into(struct rank *self, struct message sent, struct message posted);

/* Messages of mixed sizes go to and fro between SENDER and RECEIVER, one at a time. */
void ping_pong(struct rank *self, unsigned rounds);

/* For one rank alone: no tagged message, save the harness's own, waits for a receive. */
void expect_nothing_waiting(struct rank *self);
/* For one rank alone: a send there fails, at once or in its entry, and the address is named. */
void expect_unreachable(struct rank *self, fi_addr_t peer, const struct address *address);

/* Small mostly, but now and then of any size up to LARGE; the same in every rank. */
size_t mixed_size(uint64_t index);
