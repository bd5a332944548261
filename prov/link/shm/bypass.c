/* Non-temporal stores, and the trial that decides whether to use them. */
#include "link/shm/bypass.h"
#include "link/shm/lines.h"

#include "base/clock.h"

/* Of each half of a trial. Longer ones tell the two ways further apart. */
#define LEAST_TRIAL (4 * WEFT_KIB)
#define USUAL_TRIAL (12 * WEFT_KIB)
/* A trial takes a few microseconds, and a scheduler may move either process at any time. */
#define TRIAL_INTERVAL (500 * WEFT_MICROSECOND)
/* An interrupt or a page fault can spoil one. */
#define TRIALS_TO_CHANGE 2

#ifdef __x86_64__
#include <emmintrin.h>

static void store_line(uint8_t *to, const uint8_t *from)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < WEFT_CACHE_LINE / sizeof(__m128i); i++)
		_mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i *)from + i));
}

/* A release does not order non-temporal stores. This puts them before the frame's word. */
#define finish_stores() _mm_sfence()
#define await_stores() _mm_mfence()
#define CAN_BYPASS true
#else
#define store_line(to, from) memcpy(to, from, WEFT_CACHE_LINE)
#define finish_stores() ((void)0)
#define await_stores() ((void)0)
#define CAN_BYPASS false
#endif

/* Parts of lines go through the cache, and last: waiting for them would hold up the rest. */
static void copy(uint8_t *to, const uint8_t *from, size_t size)
{
	size_t start = weft_min(-(uintptr_t)to % WEFT_CACHE_LINE, size);
	size_t end = size - (size - start) % WEFT_CACHE_LINE;

	if (end < size)
		weft_prefetch_for_write(to + end);
	for (size_t done = start; done < end; done += WEFT_CACHE_LINE)
		store_line(to + done, from + done);
	weft_copy(to, from, start);
	weft_copy(to + end, from + end, size - end);
}

void weft_bypass_gather(uint8_t *to, const struct iovec *parts, size_t count, size_t offset,
			size_t size)
{
	/* The commit will read the next slot's word. */
	__builtin_prefetch(to + size + WEFT_CACHE_LINE - 1);
	weft_iov_gather_with(copy, to, parts, count, offset, size);
	/* The line of this frame's word can cross while the fence waits. */
	weft_prefetch_for_write(to - 1);
	finish_stores();
}

static uint64_t time_when_stored(void)
{
	await_stores();
	return weft_now();
}

static bool is_quicker(uint8_t *spare, size_t size, bool chosen)
{
	static const uint8_t zeros[WEFT_CACHE_LINE];
	uint64_t start = time_when_stored();

	weft_take_slot(spare, size);
	memset(spare, 0, size);

	uint64_t middle = time_when_stored();
	for (size_t done = 0; done < size; done += WEFT_CACHE_LINE)
		store_line(spare + size + done, zeros);
	/* It must win by a margin, as its reader pays more too. */
	return (time_when_stored() - middle) * (chosen ? 12 : 14) < (middle - start) * 10;
}

void weft_bypass_review(struct weft_bypass *bypass, uint8_t *spare, size_t size)
{
	if (!CAN_BYPASS || !bypass->asked || size < 2 * LEAST_TRIAL)
		return;

	uint64_t now = weft_now();
	if (!bypass->doubt && now - bypass->tried_at < TRIAL_INTERVAL)
		return;
	bypass->tried_at = now;
	bypass->asked = false;

	bool quicker = is_quicker(spare, size < 2 * USUAL_TRIAL ? LEAST_TRIAL : USUAL_TRIAL,
				  bypass->chosen);
	bypass->doubt = quicker == bypass->chosen ? 0 : bypass->doubt + 1;
	if (bypass->doubt == TRIALS_TO_CHANGE)
		*bypass = (struct weft_bypass){.chosen = !bypass->chosen, .tried_at = now};
}
