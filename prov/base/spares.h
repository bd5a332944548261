/*
 * Keeps a few freed buffers for reuse. malloc would return a burst's worth to the kernel, and then
 * faulting it in again costs several times as much as filling it.
 */
#pragma once

#include "base/compiler.h"

#include <stdint.h>

#define WEFT_SPARES_LIMIT (8 * WEFT_MIB)
/* Sizes are rounded up by at most a sixteenth. Those outside these octaves are malloc's alone. */
#define WEFT_SPARES_STEP_BITS 4
#define WEFT_SPARES_LEAST_BIT 10
#define WEFT_SPARES_OCTAVES 9

/* Starts as zeros. */
struct weft_spares {
	size_t bytes;
	struct weft_spare *lists[WEFT_SPARES_OCTAVES << WEFT_SPARES_STEP_BITS];
};

/* Aligned as by malloc; NULL without memory. Put it back with the same size. */
uint8_t *weft_spares_get(struct weft_spares *spares, size_t size);
void weft_spares_put(struct weft_spares *spares, uint8_t *buffer, size_t size);
/* Frees them all, and leaves it usable. */
void weft_spares_clear(struct weft_spares *spares);
