/*
 * Choosing between a split copy and a relay by how long whole messages take. A payload that is
 * written and read can make the relay twice as quick, and one that is not, the split copy.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts as zeros. Times are nanoseconds for each KiB. */
struct weft_contest {
	bool relay_holds; /* It won the last trial. */
	bool in_trial;	  /* Of the other way. */
	uint8_t defences; /* Trials that the holder has won in a row. */
	uint16_t batches; /* So far, in this round or trial. */
	uint32_t holder_time, rival_time;
};

static inline bool weft_contest_picks_relay(const struct weft_contest *contest)
{
	return contest->relay_holds != contest->in_trial;
}

/* For a batch of messages that went the way that was picked. */
void weft_contest_note(struct weft_contest *contest, uint32_t kib_time);
