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
	/* The link that must carry the bytes; NULL unless the provider is Weft. */
	const char *link;
	bool link_forced;
};

/* Payload bytes that Weft reported for the provider's link, over both processes. */
struct link_traffic {
	uint64_t sent;
	uint64_t received;
};

/* Lowers the case of `spec` and keeps a reference to it. */
void provider_parse(const char *option, char *spec, struct provider *provider);

/* Call before anything else in libfabric. */
void provider_set_environment(const struct provider *provider);

/* Adds up Weft's report in the workers' output, and passes every other line on to stderr. */
struct link_traffic provider_read_output(const struct provider *provider, FILE *output);
