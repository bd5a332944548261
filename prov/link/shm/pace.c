/* Estimates of the two speeds, and the trials that keep the unused one current. */
#include "link/shm/pace.h"

#include "base/iov.h"

/* In nanoseconds: agreeing on a split copy, and one side's time for a KiB until it is measured. */
#define HANDSHAKE_TIME 500
#define USUAL_COPY_KIB 80
#define LEAST_TIMED (8 * WEFT_KIB)
#define WRITES_PER_TIMING 8
#define CHOICES_PER_TRIAL 128
/* The first moves the buffers between the caches, and so only the second shows the pace. */
#define TRIAL_LENGTH 2

/* An interruption can only lengthen a time, so a longer one is believed by degrees. */
static void note(uint32_t *kib_time, size_t size, uint64_t time)
{
	uint32_t most = *kib_time ? *kib_time + *kib_time / 4 + 1 : USUAL_COPY_KIB;

	if (size >= LEAST_TIMED)
		*kib_time = weft_min(time * WEFT_KIB / size + 1, weft_min(most, UINT16_MAX));
}

bool weft_pace_times_write(struct weft_pace *pace)
{
	return !(pace->writes++ % WRITES_PER_TIMING);
}

void weft_pace_note_write(struct weft_pace *pace, size_t size, uint64_t time)
{
	note(&pace->ring_kib, size, time);
}

void weft_pace_note_copy(struct weft_pace *pace, size_t size, uint64_t time, bool by_kernel)
{
	note(&pace->copy_kib, size, by_kernel ? time - weft_min(time, pace->call) : time);
}

bool weft_pace_prefers_ring(struct weft_pace *pace, size_t size)
{
	size_t kib = size / WEFT_KIB;
	size_t split = pace->call + HANDSHAKE_TIME + kib * (pace->copy_kib ?: USUAL_COPY_KIB) / 2;
	/* The reader starts on a chunk only once it is whole. */
	bool ring = (kib + kib / 6) * pace->ring_kib <= split;

	if (pace->choices++ % CHOICES_PER_TRIAL < CHOICES_PER_TRIAL - TRIAL_LENGTH)
		return ring;
	pace->writes = 0;
	return !ring;
}
