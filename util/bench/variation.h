/* Other ways to run the same workloads. Each is a command-line flag. */
#pragma once

#include <stddef.h>

enum {
	VARY_TOUCH = 1 << 0,
	VARY_COLD = 1 << 1,
	VARY_UNALIGNED = 1 << 2,
	VARY_HEAP = 1 << 3,
	VARY_UNTAGGED = 1 << 4,
	VARY_IOVECS = 1 << 5,
	VARY_WILDCARDS = 1 << 6,
	VARY_MULTI_RECV = 1 << 7,
	VARY_CONNECTED = 1 << 8,
	VARY_THREAD_SAFE = 1 << 9,
	VARY_AUTO_PROGRESS = 1 << 10,
	VARY_BLOCKING = 1 << 11,

	WITHOUT_TAGS = VARY_UNTAGGED | VARY_MULTI_RECV,
	/* Those that change how a message is sent or received. */
	VARIED_CALLS = WITHOUT_TAGS | VARY_IOVECS | VARY_WILDCARDS | VARY_COLD,
};

struct variation {
	const char *name;
	unsigned flag;
	unsigned excludes;
	const char *summary;
};

extern const struct variation variations[];
extern const size_t variation_count;

/* The name of one of `flags`, or NULL if there is none. */
const char *variation_name(unsigned flags);
