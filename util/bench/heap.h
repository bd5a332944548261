/* `weft_bench heap`: Weft's allocator beside the C library's, on one trace. */
#pragma once

#include "results.h"

/* Puts the two allocators in the place of the providers, and their test in that of the tests. */
void heap_select(struct options *options);
void heap_run_rounds(struct results *results);
