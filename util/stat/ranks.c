/* A table of the endpoints' addresses. */
#include "ranks.h"

#include "../bench/fail.h"

struct ranked_address {
	long rank;
	UT_hash_handle hh;
};

static void add(struct ranked_address **ranks, const char *address, long rank)
{
	struct ranked_address *entry = allocate(1, sizeof(*entry));

	entry->rank = rank;
	HASH_ADD_KEYPTR(hh, *ranks, address, strlen(address), entry);
	if (!entry->hh.tbl)
		fail("out of memory");
}

struct ranked_address *ranks_collect(const struct target *targets)
{
	struct ranked_address *ranks = NULL;

	for (const struct target *target = targets; target; target = target->hh.next) {
		struct weft_row row = {0};

		while (weft_sheet_next(&target->now.sheet, WEFT_TABLE_ENDPOINTS, &row)) {
			const struct weft_cell *address = weft_row_find(row, "address");

			if (address)
				add(&ranks, address->text, target->rank);
		}
	}
	return ranks;
}

long ranks_find(const struct ranked_address *ranks, const char *address)
{
	const struct ranked_address *entry;

	HASH_FIND_STR(ranks, address, entry);
	return entry ? entry->rank : -1;
}

void ranks_free(struct ranked_address *ranks)
{
	struct ranked_address *entry = ranks, *next;

	HASH_CLEAR(hh, ranks);
	for (; entry; entry = next) {
		next = entry->hh.next;
		free(entry);
	}
}
