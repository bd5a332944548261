/* Messages through libfabric's log, which FI_LOG_LEVEL controls. */
#pragma once

#include <errno.h>
#include <rdma/providers/fi_log.h>

/* libfabric keys logs and settings by this object. fi_prov_ini fills in its entry points. */
extern struct fi_provider weft_provider;

#define weft_warn(subsystem, format, ...) \
	FI_WARN(&weft_provider, FI_LOG_##subsystem, format "\n", ##__VA_ARGS__)
#define weft_info(subsystem, format, ...) \
	FI_INFO(&weft_provider, FI_LOG_##subsystem, format "\n", ##__VA_ARGS__)

/* Logs why a call is refused, and yields the negative error to return. */
#define weft_refuse(error, subsystem, ...) \
	__extension__({ \
		int weft_refusal = -(error); \
		weft_info(subsystem, __VA_ARGS__); \
		weft_refusal; \
	})

/* Prints a line on stderr at any log level: for what a user asked for or must not miss. */
__attribute__((format(printf, 1, 2))) void weft_print(const char *format, ...);
