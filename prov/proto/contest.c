/* Ever longer rounds of the way that holds the lead, with a trial of the other after each. */
#include "proto/contest.h"

/* A batch that is held up, or that moves its buffers between the caches, hides behind the best. */
#define JUDGED 3U
#define FIRST_ROUND 4U
#define MOST_DOUBLINGS 6
/* No relay is much quicker than this, so such a split copy is spared the trials. */
#define UNBEATABLE 80

static void keep_best(uint32_t *best, uint32_t time, bool is_first)
{
	if (is_first || time < *best)
		*best = time;
}

static void note_holder(struct weft_contest *contest, uint32_t time)
{
	unsigned length = FIRST_ROUND << contest->defences;

	keep_best(&contest->holder_time, time, contest->batches + JUDGED <= length);
	if (++contest->batches < length)
		return;
	contest->batches = 0;
	contest->in_trial = contest->relay_holds || contest->holder_time > UNBEATABLE;
	if (!contest->in_trial)
		contest->defences = 0;
}

static void note_rival(struct weft_contest *contest, uint32_t time)
{
	keep_best(&contest->rival_time, time, !contest->batches);
	if (++contest->batches < JUDGED)
		return;
	contest->batches = 0;
	contest->in_trial = false;
	if (contest->rival_time < contest->holder_time)
		*contest = (struct weft_contest){.relay_holds = !contest->relay_holds};
	else if (contest->defences < MOST_DOUBLINGS)
		contest->defences++;
}

void weft_contest_note(struct weft_contest *contest, uint32_t kib_time)
{
	if (contest->in_trial)
		note_rival(contest, kib_time);
	else
		note_holder(contest, kib_time);
}
