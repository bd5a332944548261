/* Notices that operations are waiting while nothing moves. */
#pragma once

#include "base/sheet.h"

/* Starts as zeros, but for the limit. */
struct weft_stall {
	uint64_t limit; /* Nanoseconds. */
	uint64_t still_since, next_look;
	struct weft_sheet last;
	bool reported;
};

/* Prints one survey for each stall. Returns the milliseconds until it wants another look. */
int weft_stall_look(struct weft_stall *stall, const char *rank);
void weft_stall_fini(struct weft_stall *stall);
