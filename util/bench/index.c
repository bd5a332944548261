/* The matcher's index beside uthash: each step finds a key, removes it and adds a new one. */
#include "proto/index.h"

#include "commands.h"
#include "fail.h"
#include "measure.h"
#include "timing.h"

#include <stdlib.h>
#include <uthash.h>

#define STEPS 200000

struct item {
	uint64_t key;
	struct weft_index_node node;
	UT_hash_handle hh;
};

struct tables {
	struct weft_index index;
	struct item *by_uthash;
};

static void add(struct tables *tables, struct item *item, bool uthash)
{
	if (uthash)
		HASH_ADD(hh, tables->by_uthash, key, sizeof(item->key), item);
	else
		weft_index_add(&tables->index, &item->node, weft_index_hash(item->key, 0));
}

static struct item *take(struct tables *tables, uint64_t key, bool uthash)
{
	struct weft_index_node *node;
	struct item *item = NULL;

	if (uthash) {
		HASH_FIND(hh, tables->by_uthash, &key, sizeof(key), item);
		if (item)
			HASH_DEL(tables->by_uthash, item);
		return item;
	}
	DL_FOREACH(*weft_index_bucket(&tables->index, weft_index_hash(key, 0)), node) {
		item = (struct item *)((uint8_t *)node - offsetof(struct item, node));
		if (item->key == key) {
			weft_index_remove(&tables->index, node);
			return item;
		}
	}
	return NULL;
}

static double time_steps(size_t depth, bool uthash)
{
	struct item *items = allocate(depth, sizeof(*items));
	struct tables tables = {0};
	uint64_t next_key = 0;

	for (size_t i = 0; i < depth; i++) {
		items[i].key = next_key++;
		add(&tables, &items[i], uthash);
	}
	srand48(1);

	double start = clock_seconds();
	for (size_t step = 0; step < STEPS; step++) {
		struct item *item = take(&tables, items[lrand48() % depth].key, uthash);

		if (!item)
			fail("index: a key is missing");
		item->key = next_key++;
		add(&tables, item, uthash);
	}

	double elapsed = clock_seconds() - start;
	HASH_CLEAR(hh, tables.by_uthash);
	weft_index_fini(&tables.index);
	free(items);
	return elapsed * 1e9 / STEPS;
}

static void run_rounds(struct results *results)
{
	for (size_t point = 0; point < results->point_count; point++) {
		for (size_t turn = 0; turn < 2 * results->options->rounds; turn++)
			cell_add(results_cell(results, point, turn % 2),
				 time_steps(results->points[point].slots, turn % 2));
	}
}

int index_main(int argc, char **argv)
{
	const struct contest contest = {
		.name = "index",
		.summary = "finding and removing a key and adding another, by number of keys",
		.usage = "Usage: weft_bench index [--depths LIST] [--rounds N] [--csv]\n"
			 "Time the matcher's hash table beside uthash. A depth counts keys.\n",
		.labels = (const char *[]){"weft", "uthash", NULL},
		.fill = run_rounds,
	};

	return measure_contest(&contest, argc, argv);
}
