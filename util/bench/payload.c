/* Lays out message buffers, and writes and checks their patterns at the speed of memory. */
#include "payload.h"

#include <string.h>
#include <sys/param.h>

#include "fail.h"

#define WINDOW_MEMORY ((size_t)8 << 20)
#define COLD_MEMORY ((size_t)256 << 20)
#define SEED_SPREAD 0x9e3779b97f4a7c15u
#define WORD_STEP 0x0123456789abcdefu
#define SIDE_SEED_SHIFT 62

enum {
	LINE = 64,
	PAGE = 4096,
	UNALIGNED_OUTGOING = 3,
	UNALIGNED_INCOMING = 5,
};

/* Word N of a pattern is its first word plus N steps. */
typedef uint64_t word_pair __attribute__((vector_size(16)));

static uint64_t first_word(uint64_t seed)
{
	uint64_t spread = (seed + 1) * SEED_SPREAD;

	return spread ^ spread >> 32;
}

static uint8_t pattern_byte(uint64_t first, size_t offset)
{
	uint64_t word = first + offset / sizeof(word) * WORD_STEP;

	return ((const uint8_t *)&word)[offset % sizeof(word)];
}

void payload_write(const struct payloads *payloads, size_t slot)
{
	uint8_t *bytes = payloads->outgoing + slot * payloads->outgoing_stride;
	uint64_t first = first_word(payloads->outgoing_seed + slot);
	word_pair words = {first, first + WORD_STEP};

	/* The stride leaves room to round the last piece up. */
	for (const uint8_t *end = bytes + payloads->size; bytes < end; bytes += sizeof(words)) {
		memcpy(bytes, &words, sizeof(words));
		words += 2 * WORD_STEP;
	}
}

__attribute__((cold)) static _Noreturn void report_mismatch(const uint8_t *bytes, size_t size,
							    uint64_t first)
{
	size_t offset = 0;

	while (offset + 1 < size && bytes[offset] == pattern_byte(first, offset))
		offset++;
	fail("wrong payload: byte %zu of a %zu-byte message is 0x%02x, not 0x%02x", offset, size,
	     bytes[offset], pattern_byte(first, offset));
}

void payload_check(const struct payloads *payloads, size_t slot)
{
	/* Read from the right offset, this masks the leading bytes of a word pair. */
	static const uint64_t ones_then_zeros[] = {UINT64_MAX, UINT64_MAX, 0, 0};
	const uint8_t *bytes = payload_to_receive(payloads, slot);
	size_t tail = payloads->size % sizeof(word_pair);
	size_t body = payloads->size - tail;
	uint64_t first = first_word(payloads->incoming_seed + slot);
	word_pair expected = {first, first + WORD_STEP};
	word_pair wrong = {0, 0};
	word_pair actual;

	for (size_t offset = 0; offset < body; offset += sizeof(actual)) {
		memcpy(&actual, bytes + offset, sizeof(actual));
		wrong |= actual ^ expected;
		expected += 2 * WORD_STEP;
	}
	if (tail) {
		word_pair mask;

		memcpy(&mask, (const uint8_t *)ones_then_zeros + sizeof(mask) - tail, sizeof(mask));
		memcpy(&actual, bytes + body, sizeof(actual));
		wrong |= (actual ^ expected) & mask;
	}
	if (wrong[0] | wrong[1])
		report_mismatch(bytes, payloads->size, first);
}

static size_t stride_of(size_t size)
{
	return roundup(size ? size : 1, sizeof(word_pair));
}

/* Over a page, so that no prefetcher follows; not a multiple, so that sets differ in the cache. */
static size_t pitch_of(size_t size, size_t slots)
{
	return roundup(stride_of(size) * slots, PAGE) + LINE;
}

size_t payloads_memory_size(size_t size, size_t slots, unsigned variations)
{
	return 2 * MAX(pitch_of(size, slots), variations & VARY_COLD ? COLD_MEMORY : 0);
}

size_t payloads_window_slots(size_t size, size_t window)
{
	size_t slots = MIN(WINDOW_MEMORY / stride_of(size), window);

	return slots < 2 ? 2 : slots - slots % 2;
}

void payloads_init(struct payloads *payloads, uint8_t *memory, size_t memory_size, unsigned side,
		   unsigned variations)
{
	*payloads = (struct payloads){
		.outgoing_seed = (uint64_t)side << SIDE_SEED_SHIFT,
		.incoming_seed = (uint64_t)!side << SIDE_SEED_SHIFT,
		.touch = variations & VARY_TOUCH,
		.variations = variations,
		.memory = memory,
		.capacity = memory_size / 2,
	};
	/* Warm-up does not reach every set, and page faults are not what is to be measured. */
	if (variations & VARY_COLD)
		memset(memory, 1, memory_size);
}

void payloads_next_outgoing_set(struct payloads *payloads)
{
	if (++payloads->outgoing_set >= payloads->set_count)
		payloads->outgoing_set = 0;
	payloads->outgoing = payloads->memory + payloads->outgoing_set * payloads->pitch +
			     (payloads->variations & VARY_UNALIGNED ? UNALIGNED_OUTGOING : 0);
}

static uint8_t *incoming_set(const struct payloads *payloads, size_t set)
{
	return payloads->memory + payloads->capacity + set * payloads->pitch +
	       (payloads->variations & VARY_UNALIGNED ? UNALIGNED_INCOMING : 0);
}

void payloads_next_incoming_set(struct payloads *payloads)
{
	if (++payloads->incoming_set >= payloads->set_count)
		payloads->incoming_set = 0;
	payloads->incoming = incoming_set(payloads, payloads->incoming_set);
}

void payloads_arrange(struct payloads *payloads, size_t size, size_t slots)
{
	payloads->outgoing_seed += payloads->slots;
	payloads->incoming_seed += payloads->slots;
	payloads->size = size;
	payloads->slots = slots;
	payloads->outgoing_stride = stride_of(size);
	/* A provider packs the messages of a multi-receive buffer. */
	payloads->incoming_stride = payloads->variations & VARY_MULTI_RECV ? size : stride_of(size);
	payloads->pitch = pitch_of(size, slots);
	payloads->set_count =
		payloads->variations & VARY_COLD ? payloads->capacity / payloads->pitch : 1;

	payloads_next_incoming_set(payloads);
	for (size_t set = 0; set < payloads->set_count; set++) {
		payloads_next_outgoing_set(payloads);
		for (size_t slot = 0; slot < slots; slot++)
			payload_write(payloads, slot);
	}
}

void payloads_spoil(const struct payloads *payloads, uint64_t iterations)
{
	uint8_t *bytes =
		incoming_set(payloads, (payloads->incoming_set + iterations) % payloads->set_count);

	if (!payloads->size)
		return;
	for (size_t slot = 0; slot < payloads->slots; slot++, bytes += payloads->incoming_stride) {
		uint64_t first = first_word(payloads->incoming_seed + slot);

		bytes[0] = ~pattern_byte(first, 0);
		bytes[payloads->size - 1] = ~pattern_byte(first, payloads->size - 1);
	}
}

void payloads_verify(const struct payloads *payloads)
{
	if (!payloads->touch)
		for (size_t slot = 0; slot < payloads->slots; slot++)
			payload_check(payloads, slot);
}
