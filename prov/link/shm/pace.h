/*
 * Choosing between the ring and a split copy by how quick each has lately been. Either varies
 * threefold with where the two cores are, and with what the application does with its buffers.
 */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* Up to the first size the ring is always used, and above the second only if it must be. */
#define WEFT_PACE_RING_SIZES (16 * WEFT_KIB)
#define WEFT_PACE_EITHER_SIZES (256 * WEFT_KIB)

/* Starts as zeros. Times are in nanoseconds, and 0 if unknown. */
struct weft_pace {
	uint32_t call;		     /* Of the shortest cross-process copy. */
	uint32_t ring_kib, copy_kib; /* Of each KiB written to a stream, and copied straight. */
	uint32_t writes, choices;
};

/* Whether the next write to a stream is one to be timed. */
bool weft_pace_times_write(struct weft_pace *pace);
void weft_pace_note_write(struct weft_pace *pace, size_t size, uint64_t time);
void weft_pace_note_copy(struct weft_pace *pace, size_t size, uint64_t time, bool by_kernel);

/* For a size between the two limits. */
bool weft_pace_prefers_ring(struct weft_pace *pace, size_t size);
