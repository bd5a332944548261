/* How full the heap gets before its first failure, beside an exact best fit on the same trace. */
#include "base/compiler.h"
#include "heap_util.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define HEAP_SIZE (16 * WEFT_MIB)
#define MOST_BLOCKS 16384
#define SEEDS 4

struct extent {
	uint64_t address, size;
};

/* The allocator under test or, where `heap` is NULL, the oracle: holes in order of address. */
struct allocator {
	struct weft_heap *heap;
	size_t hole_count;
	struct extent holes[MOST_BLOCKS];
};

static void remove_hole(struct allocator *oracle, struct extent *hole)
{
	memmove(hole, hole + 1, (oracle->holes + --oracle->hole_count - hole) * sizeof(*hole));
}

static bool oracle_alloc(struct allocator *oracle, struct extent *block)
{
	struct extent *best = NULL;

	for (struct extent *hole = oracle->holes; hole < oracle->holes + oracle->hole_count; hole++)
		if (hole->size >= block->size && (!best || hole->size < best->size))
			best = hole;
	if (!best)
		return false;
	block->address = best->address;
	best->address += block->size;
	best->size -= block->size;
	if (!best->size)
		remove_hole(oracle, best);
	return true;
}

static void join_if_adjacent(struct allocator *oracle, struct extent *lower)
{
	if (lower->address + lower->size == lower[1].address) {
		lower->size += lower[1].size;
		remove_hole(oracle, lower + 1);
	}
}

static void oracle_release(struct allocator *oracle, struct extent block)
{
	struct extent *hole = oracle->holes, *end = hole + oracle->hole_count++;

	while (hole < end && hole->address < block.address)
		hole++;
	memmove(hole + 1, hole, (end - hole) * sizeof(*hole));
	*hole = block;
	if (hole < end)
		join_if_adjacent(oracle, hole);
	if (hole > oracle->holes)
		join_if_adjacent(oracle, hole - 1);
}

static bool alloc(struct allocator *allocator, struct extent *block)
{
	return allocator->heap ? !weft_heap_alloc(allocator->heap, block->size, 0, &block->address)
			       : oracle_alloc(allocator, block);
}

static void release(struct allocator *allocator, struct extent block)
{
	if (allocator->heap)
		expect(!weft_heap_release(allocator->heap, block.address));
	else
		oracle_release(allocator, block);
}

static uint64_t every_magnitude(void)
{
	return random_magnitude(4, 16);
}

static uint64_t evenly_spread(void)
{
	return 1 + random_below(16 * WEFT_KIB);
}

static uint64_t headers_and_buffers(void)
{
	return random_below(4) ? 32 + random_below(224)
			       : 24 * WEFT_KIB + random_below(16 * WEFT_KIB);
}

static const struct trace {
	const char *name;
	uint64_t (*next_size)(void);
	size_t release_among; /* that many of the newest blocks */
} traces[] = {
	{"log-uniform sizes", every_magnitude, MOST_BLOCKS},
	{"uniform sizes", evenly_spread, MOST_BLOCKS},
	{"two kinds of size, most blocks short-lived", headers_and_buffers, 200},
};

/* Nine blocks are released for every ten allocated, so the heap fragments as it fills. */
static double percent_used_at_failure(struct allocator *allocator, const struct trace *trace,
				      long seed)
{
	static struct extent blocks[MOST_BLOCKS];
	size_t count = 0;
	uint64_t used = 0;

	srand48(seed);
	for (;;) {
		expect(count + 1 < MOST_BLOCKS);
		blocks[count].size = weft_align_up(trace->next_size(), 16);
		if (!alloc(allocator, &blocks[count]))
			return 100.0 * used / HEAP_SIZE;
		used += blocks[count++].size;
		if (random_below(10)) {
			size_t among = count < trace->release_among ? count : trace->release_among;
			struct extent *victim = &blocks[--count - random_below(among)];

			release(allocator, *victim);
			used -= victim->size;
			*victim = blocks[count];
		}
	}
}

START_TEST(fills_within_two_points_of_best_fit)
{
	static struct allocator allocator;
	double ours = 0, best_fit = 0;

	for (long seed = 1; seed <= SEEDS; seed++) {
		allocator.heap = open_heap(0, HEAP_SIZE);
		ours += percent_used_at_failure(&allocator, &traces[_i], seed) / SEEDS;
		weft_heap_close(allocator.heap);

		allocator = (struct allocator){.hole_count = 1};
		allocator.holes[0].size = HEAP_SIZE;
		best_fit += percent_used_at_failure(&allocator, &traces[_i], seed) / SEEDS;
	}
	/* util/bench/compare reads this line. */
	printf("heap_fit|%s|%.2f|%.2f\n", traces[_i].name, ours, best_fit);
	ck_assert_double_gt(best_fit, 80);
	ck_assert_msg(ours >= best_fit - 2, "%s: %.2f%% used, against %.2f%% by best fit",
		      traces[_i].name, ours, best_fit);
}
END_TEST

void heap_fit_suite(SRunner *runner)
{
	tcase_add_loop_test(unit_case(runner, "heap_fit"), fills_within_two_points_of_best_fit, 0,
			    sizeof(traces) / sizeof(*traces));
}
