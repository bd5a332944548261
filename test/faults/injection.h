/* How the plugin with failing calls asks the test program for its orders. */
#pragma once

#include <errno.h>
#include <stdbool.h>

bool injection_is_due(const char *call);

/* The build takes the names to wrap from the lines that start with this. */
#define WRAP(name, type, failure, parameters, ...) \
	type real_##name parameters __asm__("__real_" #name); \
	type wrap_##name parameters __asm__("__wrap_" #name); \
	type wrap_##name parameters \
	{ \
		if (!injection_is_due(#name)) \
			return real_##name(__VA_ARGS__); \
		errno = ENOMEM; \
		return failure; \
	}
