/* Which of the process's mappings may be cached. */
#pragma once

#include "rcache/range.h"

/*
 * Widens `range` to the whole mappings under it, and counts them. 0 unless the monitor would hear
 * of every change to their pages: a hole punched in a file, for one, replaces pages with no event.
 */
unsigned weft_mappings_cacheable(struct weft_range *range);
