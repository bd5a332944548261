/* The work that "weft_bench sched" and starpu_bench.c both time. */
#pragma once

#include <stddef.h>

enum {
	HOST_TASKS = 100000,
	WAITED_TASKS = 20000,
	KERNELS = 5000,
	KERNEL_ITEMS = 64,
	TILE_SIDE = 128,
	TILE_FLOATS = TILE_SIDE * TILE_SIDE,
	TILES_PER_SIDE = 8,
	TILES = TILES_PER_SIDE * TILES_PER_SIDE,
	PRODUCTS = TILES * TILES_PER_SIDE,
	DEVICE_MIB = 2, /* Two devices hold a third of the three matrices. */
};

#define SCHED_KERNELS \
	"kernel void add(global uint *words) { words[get_global_id(0)]++; }\n" \
	"kernel void product(global const float *a, global const float *b, global float *c) {\n" \
	"  size_t row = get_global_id(0);\n" \
	"  for (int k = 0; k < 128; k++)\n" \
	"    for (int j = 0; j < 128; j++)\n" \
	"      c[row * 128 + j] += a[row * 128 + k] * b[k * 128 + j];\n" \
	"}\n"
#define PRODUCT_GROUP 16

struct sample {
	double nanoseconds; /* For each task. */
	double bytes_moved;
};

/* A, B and C, tile by tile. */
typedef float matrices[3][TILES][TILE_FLOATS];

/* Small whole numbers, so that sums are exact. */
static inline void fill_matrices(matrices *m)
{
	for (size_t tile = 0; tile < TILES; tile++) {
		for (size_t i = 0; i < TILE_FLOATS; i++) {
			(*m)[0][tile][i] = (float)((tile + i) % 5);
			(*m)[1][tile][i] = (float)((3 * tile + i) % 7);
			(*m)[2][tile][i] = 0;
		}
	}
}

/* Checks the first element of each tile of C. */
static inline int product_is_right(matrices *m)
{
	for (size_t tile = 0; tile < TILES; tile++) {
		size_t row = tile - tile % TILES_PER_SIDE, column = tile % TILES_PER_SIDE;
		float sum = 0;

		for (size_t k = 0; k < TILES_PER_SIDE; k++)
			for (size_t i = 0; i < TILE_SIDE; i++)
				sum += (*m)[0][row + k][i] *
				       (*m)[1][k * TILES_PER_SIDE + column][i * TILE_SIDE];
		if ((*m)[2][tile][0] != sum)
			return 0;
	}
	return 1;
}

/* Each is one measurement, in a process of its own. `variant` names the contender. */
struct sample time_independent(const char *variant), time_chain(const char *variant),
	time_buffer(const char *variant), time_wait(const char *variant),
	time_kernels(const char *variant), time_bare_kernels(const char *variant),
	time_product(const char *variant), time_triggers(const char *variant);
