/* Patterns are windows on one table, so that filling and checking are memcpy and memcmp, which stay
 * fast under sanitizers. */
#include "payload.h"

#include "expect.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A prime, so that no ring or piece size can move bytes onto their equals. */
#define PERIOD 262139
#define GUARD_SIZE 64

static uint8_t pattern[PERIOD];

uint64_t random_below(uint64_t *state, uint64_t limit)
{
	/* Knuth's MMIX generator, whose high bits are the good ones. */
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (*state >> 24) % limit;
}

__attribute__((constructor)) static void make_pattern(void)
{
	uint64_t state = 1;

	/* Never blank, so that a single missing or stray byte shows. */
	for (size_t i = 0; i < PERIOD; i++)
		pattern[i] = (uint8_t)(BLANK_BYTE + 1 + random_below(&state, 255));
}

static size_t pattern_start(uint64_t seed, size_t offset)
{
	return (seed + offset) % PERIOD;
}

void pattern_fill(uint8_t *bytes, size_t size, uint64_t seed, size_t offset)
{
	for (size_t done = 0, run; done < size; done += run) {
		size_t start = pattern_start(seed, offset + done);

		run = MIN(size - done, PERIOD - start);
		memcpy(bytes + done, pattern + start, run);
	}
}

bool pattern_matches(const uint8_t *bytes, size_t size, uint64_t seed, size_t offset)
{
	for (size_t done = 0, run; done < size; done += run) {
		size_t start = pattern_start(seed, offset + done);

		run = MIN(size - done, PERIOD - start);
		if (memcmp(bytes + done, pattern + start, run) != 0)
			return false;
	}
	return true;
}

bool is_blank(const uint8_t *bytes, size_t size)
{
	return size == 0 || (bytes[0] == BLANK_BYTE && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void payload_init(struct payload *payload, size_t size, size_t piece_count, uint64_t layout)
{
	payload_init_in(NULL, payload, size, piece_count, layout);
}

void payload_init_in(struct fid_domain *domain, struct payload *payload, size_t size,
		     size_t piece_count, uint64_t layout)
{
	size_t misalignment = random_below(&layout, 16);

	payload->extent = misalignment + size + (piece_count + 1) * GUARD_SIZE;
	payload->memory = allocate_in(domain, payload->extent, &payload->heap);
	payload->pieces = allocate(piece_count, sizeof(*payload->pieces));
	payload->piece_count = piece_count;
	payload_blank(payload);

	uint8_t *next = payload->memory + misalignment + GUARD_SIZE;
	size_t last_used = piece_count - 1 - (piece_count > 1 && random_below(&layout, 4) == 0);

	for (size_t i = 0; i < piece_count; i++) {
		size_t length = size;

		if (i < last_used)
			length = random_below(&layout, 4) ? random_below(&layout, size / 2 + 1) : 0;
		payload->pieces[i] = (struct iovec){next, length};
		next += length + GUARD_SIZE;
		size -= length;
	}
}

void payload_fini(struct payload *payload)
{
	free_in(payload->heap, payload->memory);
	free(payload->pieces);
	*payload = (struct payload){0};
}

void payload_blank(struct payload *payload)
{
	memset(payload->memory, BLANK_BYTE, payload->extent);
}

void payload_fill(struct payload *payload, uint64_t seed)
{
	for (size_t i = 0, offset = 0; i < payload->piece_count; i++) {
		pattern_fill(payload->pieces[i].iov_base, payload->pieces[i].iov_len, seed, offset);
		offset += payload->pieces[i].iov_len;
	}
}

const char *payload_fault(const struct payload *payload, uint64_t seed, size_t start, size_t size)
{
	const uint8_t *checked = payload->memory;

	for (size_t i = 0, done = 0; i < payload->piece_count; i++) {
		size_t skipped = MIN(payload->pieces[i].iov_len, start);
		size_t used = MIN(payload->pieces[i].iov_len - skipped, size - done);
		const uint8_t *bytes = (uint8_t *)payload->pieces[i].iov_base + skipped;

		if (!is_blank(checked, bytes - checked))
			return "bytes before a piece of the message were overwritten";
		if (!pattern_matches(bytes, used, seed, done))
			return "the buffer holds wrong bytes";
		checked = bytes + used;
		start -= skipped;
		done += used;
	}
	if (!is_blank(checked, payload->memory + payload->extent - checked))
		return "bytes after the message were overwritten";
	return NULL;
}
