/* Message buffers, and the patterns that prove that each message arrived whole in its place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "variation.h"

#define MAX_MESSAGE_SIZE ((size_t)64 << 30)

enum {
	DEFAULT_WINDOW = 128,
};

/* Outgoing slot N of one process is sent to incoming slot N of the other. */
struct payloads {
	uint8_t *outgoing;
	uint8_t *incoming;
	size_t size;
	size_t outgoing_stride;
	size_t incoming_stride;
	size_t slots;
	/* Both processes step these alike, so one's outgoing seed is the other's incoming seed. */
	uint64_t outgoing_seed;
	uint64_t incoming_seed;
	/* Write each payload before its send, and check it after its receive. */
	bool touch;

	unsigned variations;
	uint8_t *memory;
	size_t capacity;
	/* With VARY_COLD there are many sets of slots, `pitch` bytes apart, used in turn. */
	size_t set_count;
	size_t pitch;
	size_t outgoing_set;
	size_t incoming_set;
};

/* An even number of slots, at most `window`, that keeps large messages within bounded memory. */
size_t payloads_window_slots(size_t size, size_t window);

/* Bytes of memory that a measurement needs. */
size_t payloads_memory_size(size_t size, size_t slots, unsigned variations);

/* `side` is 0 or 1. The caller keeps `memory`. */
void payloads_init(struct payloads *payloads, uint8_t *memory, size_t memory_size, unsigned side,
		   unsigned variations);

/* Lays out the slots of a measurement, and gives them patterns that no earlier one used. */
void payloads_arrange(struct payloads *payloads, size_t size, size_t slots);

/* Moves one direction on to its next set of slots. */
void payloads_next_outgoing_set(struct payloads *payloads);
void payloads_next_incoming_set(struct payloads *payloads);

/* Before a batch: makes the slots that it will end on wrong, without disturbing the caches. */
void payloads_spoil(const struct payloads *payloads, uint64_t iterations);

/* After the last batch: checks whatever was not checked on arrival. */
void payloads_verify(const struct payloads *payloads);

void payload_write(const struct payloads *payloads, size_t slot);

/* Ends the program on a mismatch. */
void payload_check(const struct payloads *payloads, size_t slot);

static inline const uint8_t *payload_to_send(const struct payloads *payloads, size_t slot)
{
	if (payloads->touch)
		payload_write(payloads, slot);
	return payloads->outgoing + slot * payloads->outgoing_stride;
}

static inline uint8_t *payload_to_receive(const struct payloads *payloads, size_t slot)
{
	return payloads->incoming + slot * payloads->incoming_stride;
}

static inline void payloads_received(const struct payloads *payloads, size_t first, size_t count)
{
	if (payloads->touch)
		for (size_t slot = first; slot < first + count; slot++)
			payload_check(payloads, slot);
}

/* Both processes call this once each slot has had its turn. */
static inline void payloads_advance(struct payloads *payloads)
{
	if (payloads->touch) {
		payloads->outgoing_seed += payloads->slots;
		payloads->incoming_seed += payloads->slots;
	}
}
