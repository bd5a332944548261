/* The page table's two red-black trees. */
#include "rcache/table.h"

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_addresses(const struct weft_pinned *a, const struct weft_pinned *b)
{
	return compare(weft_load_relaxed(a->start), weft_load_relaxed(b->start));
}

static int compare_ages(const struct weft_pinned *a, const struct weft_pinned *b)
{
	return a->filed_at == b->filed_at ? compare_addresses(a, b)
					  : compare(a->filed_at, b->filed_at);
}

#define TREE_FUNCTION __attribute__((unused)) static
RB_GENERATE_INTERNAL(weft_address_tree, weft_pinned, by_address, compare_addresses, TREE_FUNCTION)
RB_GENERATE_INTERNAL(weft_age_tree, weft_pinned, by_age, compare_ages, TREE_FUNCTION)

static void file_by_age(struct weft_pinned_table *table, struct weft_pinned *region)
{
	region->filed_at = weft_load_relaxed(region->used_at);
	RB_INSERT(weft_age_tree, &table->by_age, region);
}

void weft_table_insert(struct weft_pinned_table *table, struct weft_pinned *region)
{
	RB_INSERT(weft_address_tree, &table->by_address, region);
	file_by_age(table, region);
	table->count++;
	table->bytes += weft_range_size(weft_pinned_range(region));
}

void weft_table_remove(struct weft_pinned_table *table, struct weft_pinned *region)
{
	RB_REMOVE(weft_address_tree, &table->by_address, region);
	RB_REMOVE(weft_age_tree, &table->by_age, region);
	table->count--;
	table->bytes -= weft_range_size(weft_pinned_range(region));
}

struct weft_pinned *weft_table_find(const struct weft_pinned_table *table, struct weft_range range)
{
	struct weft_pinned *region = RB_ROOT(&table->by_address), *lowest = NULL;

	while (region) {
		if (weft_load_relaxed(region->end) <= range.start) {
			region = RB_RIGHT(region, by_address);
		} else {
			lowest = region;
			region = RB_LEFT(region, by_address);
		}
	}
	return lowest && weft_load_relaxed(lowest->start) < range.end ? lowest : NULL;
}

/* A hit only stamps its region, so the order is brought up to date here, from the old end. */
struct weft_pinned *weft_table_oldest(struct weft_pinned_table *table)
{
	struct weft_pinned *region = RB_MIN(weft_age_tree, &table->by_age);

	/* Bounded, since other threads may go on stamping. */
	for (size_t i = 0;
	     i < table->count && region->filed_at != weft_load_relaxed(region->used_at); i++) {
		RB_REMOVE(weft_age_tree, &table->by_age, region);
		file_by_age(table, region);
		region = RB_MIN(weft_age_tree, &table->by_age);
	}
	return region;
}
