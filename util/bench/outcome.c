/* Sends a worker's outcomes up its pipe. */
#include "outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "fail.h"

static int outcome_pipe = -1;

void outcome_set_pipe(int pipe)
{
	outcome_pipe = pipe;
}

void outcome_send(const struct outcome *outcome)
{
	if (write(outcome_pipe, outcome, sizeof(*outcome)) != sizeof(*outcome))
		fail_errno("cannot report a result");
}

void give_up(enum outcome_kind kind, const char *format, ...)
{
	struct outcome outcome = {.kind = kind};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(outcome.reason, sizeof(outcome.reason), format, arguments);
	va_end(arguments);
	outcome_send(&outcome);
	for (;;)
		pause();
}
