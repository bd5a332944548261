/* Times releasing a random live block and allocating another, of 16 B to 64 KiB, log-uniformly. */
#include <math.h>
#include <unistd.h>

#include "base/memory_limit.h"
#include "commands.h"
#include "fail.h"
#include "heap/heap.h"
#include "measure.h"
#include "timing.h"

enum {
	STEPS = 1 << 19,
	SMALLEST_BLOCK = 16,
	DOUBLINGS = 12,
	LARGEST_BLOCK = SMALLEST_BLOCK << DOUBLINGS,
};

struct step {
	uint32_t slot, size;
};

struct contender {
	struct weft_heap *heap; /* NULL for malloc */
	uint64_t *blocks;
};

static uint64_t take(const struct contender *contender, uint32_t size)
{
	uint64_t block = 0;

	if (contender->heap)
		weft_heap_alloc(contender->heap, size, 0, &block);
	else
		block = (uintptr_t)malloc(size);
	if (!block)
		fail("heap: no memory for a block of %u bytes", size);
	return block;
}

static void give_back(const struct contender *contender, uint64_t block)
{
	if (!contender->heap)
		free((void *)(uintptr_t)block);
	else if (weft_heap_release(contender->heap, block))
		fail("heap: the allocator has lost a block");
}

/* Nanoseconds a step. */
static double replay(const struct contender *contender, const struct step *steps)
{
	double start = clock_seconds();

	for (const struct step *step = steps; step < steps + STEPS; step++) {
		give_back(contender, contender->blocks[step->slot]);
		contender->blocks[step->slot] = take(contender, step->size);
	}
	return (clock_seconds() - start) * 1e9 / STEPS;
}

static uint32_t random_size(void)
{
	return (uint32_t)(SMALLEST_BLOCK * exp2(DOUBLINGS * drand48()));
}

static void fill(struct contender *contender, size_t live)
{
	contender->blocks = allocate(live, sizeof(*contender->blocks));
	srand48(1);
	for (size_t slot = 0; slot < live; slot++)
		contender->blocks[slot] = take(contender, random_size());
}

static void empty(struct contender *contender, size_t live)
{
	for (size_t slot = 0; slot < live; slot++)
		give_back(contender, contender->blocks[slot]);
	free(contender->blocks);
}

static void measure(struct results *results, size_t point, struct step *steps)
{
	size_t live = results->points[point].slots;
	struct contender contenders[2] = {0};

	/* malloc writes a header into each block, and so touches up to a page of it. */
	if (weft_memory_check(live * sysconf(_SC_PAGESIZE)) ||
	    weft_heap_open(LARGEST_BLOCK, 2 * live * LARGEST_BLOCK, &contenders[0].heap))
		fail("heap: not enough memory for %zu live blocks; lower --depths", live);
	for (size_t i = 0; i < ARRAY_LENGTH(contenders); i++)
		fill(&contenders[i], live);
	/* Round 0 is a warm-up. */
	for (size_t round = 0; round <= results->options->rounds; round++) {
		for (size_t i = 0; i < STEPS; i++)
			steps[i] = (struct step){.slot = lrand48() % live, .size = random_size()};
		for (size_t turn = 0; turn < ARRAY_LENGTH(contenders); turn++) {
			size_t i = (round + turn) % ARRAY_LENGTH(contenders);
			double nanoseconds = replay(&contenders[i], steps);

			if (round)
				cell_add(results_cell(results, point, i), nanoseconds);
		}
	}
	for (size_t i = 0; i < ARRAY_LENGTH(contenders); i++)
		empty(&contenders[i], live);
	weft_heap_close(contenders[0].heap);
}

static void run_rounds(struct results *results)
{
	struct step *steps = allocate(STEPS, sizeof(*steps));

	for (size_t point = 0; point < results->point_count; point++)
		measure(results, point, steps);
	free(steps);
}

int heap_main(int argc, char **argv)
{
	const struct contest contest = {
		.name = "heap",
		.summary =
			"a release and an allocation of 16 B to 64 KiB, by number of live blocks",
		.usage = "Usage: weft_bench heap [--depths LIST] [--rounds N] [--csv]\n"
			 "Time Weft's allocator beside malloc, on one trace. A depth counts live "
			 "blocks.\n",
		.labels = (const char *[]){"weft", "malloc", NULL},
		.fill = run_rounds,
	};

	return measure_contest(&contest, argc, argv);
}
