/* The provider's identity in the log, and lines printed at any log level. */
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

struct fi_provider weft_provider = {.name = "weft"};

void weft_print(const char *format, ...)
{
	char line[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	/* One write, so that lines of different ranks do not interleave. */
	fprintf(stderr, "weft: %s\n", line);
}
