/* The fuzz targets. None dials an address from its input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define require(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

_Noreturn void give_up(const char *file, int line, const char *condition);

struct input {
	const uint8_t *bytes;
	size_t size;
};

/* Up to `size` bytes off the front. */
struct input take(struct input *input, size_t size);
/* What the input does not cover stays as it is. */
void take_into(struct input *input, void *object, size_t size);
uint8_t take_byte(struct input *input);

void fuzz_addresses(struct input input);
void fuzz_copies(struct input input);
void fuzz_frames(struct input input);
void fuzz_greeting(struct input input);
void fuzz_ring(struct input input);
