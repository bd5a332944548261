/* The page table: disjoint regions, ordered by address and by age. The caller locks. */
#pragma once

#include "rcache/region.h"

struct weft_pinned_table {
	RB_HEAD(weft_address_tree, weft_pinned) by_address;
	RB_HEAD(weft_age_tree, weft_pinned) by_age;
	size_t count, bytes;
};

void weft_table_insert(struct weft_pinned_table *table, struct weft_pinned *region);
void weft_table_remove(struct weft_pinned_table *table, struct weft_pinned *region);

/* The lowest region that overlaps `range`, or NULL. */
struct weft_pinned *weft_table_find(const struct weft_pinned_table *table, struct weft_range range);

/* The least recently used region, or NULL. Changes the table. */
struct weft_pinned *weft_table_oldest(struct weft_pinned_table *table);
