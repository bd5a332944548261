/* Workers that exchange every kind of traffic, while a conductor kills, stops and restarts them. */
#pragma once

#include "sandbox.h"

/* The first slots are only ever stopped. */
#define SURVIVORS 2
#define SLOTS 4

struct slot {
	struct address address;
	atomic_uint life;	      /* The conductor ends a life by counting on. */
	atomic_uint ready_life;	      /* The last that opened its endpoint. */
	atomic_uint reached[SLOTS];   /* The last life in each slot that has answered this one. */
	atomic_uint messages_to_twin; /* From one survivor to the other. */
	atomic_bool quiet;	      /* All that it posted has ended. */
	atomic_bool finished;	      /* And it has all its twin's messages. */
};

struct churn {
	struct slot slots[SLOTS];
	atomic_bool ending;
	atomic_ulong succeeded, failed;
};

/* Runs until the conductor ends this life. */
void churn_work(struct rank *self, struct churn *churn, int slot, unsigned life, uint64_t seed);
