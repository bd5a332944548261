/* Reads /proc/self/maps to learn what kind of memory lies under a range. */
#include "rcache/mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEAP_PATH "/memfd:weft-heap (deleted)\n"

static const char *next_field(const char *text)
{
	text += strcspn(text, " ");
	return text + strspn(text, " ");
}

/* A line is "start-end rights offset device inode path". */
static bool parse(const char *line, struct weft_range *mapping)
{
	char *dash;

	mapping->start = strtoul(line, &dash, 16);
	mapping->end = strtoul(dash + 1, NULL, 16);

	const char *rights = next_field(line);
	const char *inode = next_field(next_field(next_field(rights)));
	bool anonymous = !strncmp(rights, "rw", 2) && rights[3] == 'p' && inode[0] == '0';

	/* Not read-only memory, whose pages a first write after mprotect may replace. */
	return anonymous || (!strncmp(rights, "rw-s", 4) && !strcmp(next_field(inode), HEAP_PATH));
}

unsigned weft_mappings_cacheable(struct weft_range *range)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct weft_range covered = {range->start, range->start}, mapping;
	char *line = NULL;
	size_t capacity = 0;
	unsigned count = 0;

	if (!maps)
		return 0;
	while (covered.end < range->end && getline(&line, &capacity, maps) > 0) {
		bool cacheable = parse(line, &mapping);

		if (mapping.end <= covered.end)
			continue;
		if (!cacheable || mapping.start > covered.end)
			break;
		covered = weft_range_union(covered, mapping);
		count++;
	}
	free(line);
	fclose(maps);
	if (covered.end < range->end)
		return 0;
	*range = covered;
	return count;
}
