/* A provider under test, as the user names it: shm, tcp, weft or weft:LINK. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
	PROVIDER_NAME_CAPACITY = 64,
};

struct provider {
	const char *label;
	char name[PROVIDER_NAME_CAPACITY];
	bool is_weft;
	const char *link; /* the one link that Weft may use, or NULL */
};

/* What Weft reported for a link. */
struct link_traffic {
	unsigned reports;
	uint64_t bytes; /* sent plus received */
};

/* Lowers the case of `spec` and keeps a reference to it. */
void provider_parse(const char *option, char *spec, struct provider *provider);

/* Call before anything else in libfabric. `node` is the numeric IP address to use. */
void provider_set_environment(const struct provider *provider, const char *node);

/* Adds up Weft's reports on `link` (NULL: on any), and passes all else on to stderr. */
struct link_traffic provider_read_output(FILE *output, const char *link);
