/*
 * Moving a ring's cache lines between two cores ahead of need. A line takes longer to cross than a
 * message takes to handle, so a slot's lines travel side by side, and while other work goes on.
 * These are only hints.
 */
#pragma once

#include "base/iov.h"

/* Limits on the length of a slot. Past the first, an answer comes too late to keep its lines. */
#define WEFT_LINES_PREPARED (4 * WEFT_CACHE_LINE)
/* Polling more lines than this holds up their writer. */
#define WEFT_LINES_POLLED (10 * WEFT_CACHE_LINE)
/* Beyond this, the processor's own prefetching has caught on. */
#define WEFT_LINES_FETCHED (17 * WEFT_CACHE_LINE)
/* A stream's writer takes lines this far ahead. Further ones get taken back by the reader. */
#define WEFT_LINES_LEAD (6 * WEFT_CACHE_LINE)

/* What a link's last exchange suggests of its next. */
struct weft_dialogue {
	const uint8_t *answer; /* Where output stood at the last input. */
	size_t heard;	       /* The length of that input's slot. */
};

/* These cover a slot's lines but for the first, which the reader polls. */
WEFT_INLINE void weft_take_lines(const uint8_t *slot, size_t length)
{
	for (size_t offset = WEFT_CACHE_LINE; offset < length; offset += WEFT_CACHE_LINE)
		weft_prefetch_for_write(slot + offset);
}

WEFT_INLINE void weft_fetch_lines(const uint8_t *slot, size_t length)
{
	size_t end = weft_min(length, WEFT_LINES_FETCHED);

	for (size_t offset = WEFT_CACHE_LINE; offset < end; offset += WEFT_CACHE_LINE)
		__builtin_prefetch(slot + offset);
}

WEFT_INLINE void weft_take_slot(const uint8_t *slot, size_t length)
{
	weft_prefetch_for_write(slot);
	weft_take_lines(slot, length);
}

/* Input that follows output is likely to be answered in kind, at `output`. */
WEFT_INLINE void weft_dialogue_hear(struct weft_dialogue *dialogue, const uint8_t *output,
				    size_t length)
{
	if (dialogue->answer == output)
		return;
	*dialogue = (struct weft_dialogue){output, length};
	if (length <= WEFT_LINES_PREPARED)
		weft_take_slot(output, length);
}

/* After publishing a slot. The next is likely as long, and need not wait for its lines. */
WEFT_INLINE void weft_dialogue_speak(const struct weft_dialogue *dialogue, const uint8_t *slot,
				     size_t length)
{
	size_t taken = weft_min(length, WEFT_LINES_FETCHED);

	if (length > WEFT_LINES_POLLED)
		weft_take_lines(slot + length, taken);
	if (dialogue->answer != slot && taken == length)
		weft_take_slot(slot + WEFT_LINES_LEAD, length);
}

/* Polls all the lines of the answer that output is likely to get, so that they cross together. */
WEFT_INLINE void weft_dialogue_listen(const struct weft_dialogue *dialogue, const uint8_t *output,
				      const uint8_t *input)
{
	if (dialogue->heard > WEFT_CACHE_LINE && dialogue->heard <= WEFT_LINES_POLLED &&
	    dialogue->answer != output)
		weft_take_slot(input, dialogue->heard);
}
