/* Message buffers, and the patterns that prove that each message arrived whole in its place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_MESSAGE_SIZE ((size_t)64 << 30)

enum {
	DEFAULT_WINDOW = 128,
};

/* Outgoing slot N of one process is sent to incoming slot N of the other. */
struct payloads {
	uint8_t *outgoing;
	uint8_t *incoming;
	size_t size;
	size_t stride;
	size_t slots;
	/* Both processes step these alike, so one's outgoing seed is the other's incoming seed. */
	uint64_t outgoing_seed;
	uint64_t incoming_seed;
	/* Write each payload before its send, and check it after its receive. */
	bool touch;
};

/* An even number of slots, at most `window`, that keeps large messages within bounded memory. */
size_t payloads_window_slots(size_t size, size_t window);

/* Bytes of memory that one direction needs. */
size_t payloads_footprint(size_t size, size_t slots);

/* Each direction gets `capacity` bytes of plain malloc'd memory. `side` is 0 or 1. */
void payloads_init(struct payloads *payloads, size_t capacity, unsigned side, bool touch);
void payloads_fini(struct payloads *payloads);

/* Lays out the slots of a measurement, and gives them patterns that no earlier one used. */
void payloads_arrange(struct payloads *payloads, size_t size, size_t slots);

/* Before a batch: makes every incoming slot wrong, without disturbing the caches. */
void payloads_spoil(const struct payloads *payloads);

/* After the last batch: checks whatever was not checked on arrival. */
void payloads_verify(const struct payloads *payloads);

void payload_write(const struct payloads *payloads, size_t slot);

/* Ends the program on a mismatch. */
void payload_check(const struct payloads *payloads, size_t slot);

static inline const uint8_t *payload_to_send(const struct payloads *payloads, size_t slot)
{
	if (payloads->touch)
		payload_write(payloads, slot);
	return payloads->outgoing + slot * payloads->stride;
}

static inline uint8_t *payload_to_receive(const struct payloads *payloads, size_t slot)
{
	return payloads->incoming + slot * payloads->stride;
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
