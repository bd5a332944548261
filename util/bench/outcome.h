/* What a worker tells the process that started it. */
#pragma once

#include <stdint.h>

enum {
	REASON_CAPACITY = 80,
};

enum outcome_kind {
	OUTCOME_MEASURED,
	OUTCOME_CANNOT_RUN_POINT,
	OUTCOME_CANNOT_RUN_JOB,
	OUTCOME_FAILED, /* sent by a server on behalf of its worker */
};

struct outcome {
	enum outcome_kind kind;
	double cost;		      /* nanoseconds a message, or percent of a core */
	uint64_t bytes;		      /* in messages of both sides, warm-up included */
	char reason[REASON_CAPACITY]; /* why there is no figure */
};

void outcome_set_pipe(int pipe);
void outcome_send(const struct outcome *outcome);

/* Reports what the provider cannot run, and waits to be stopped. */
__attribute__((format(printf, 2, 3))) _Noreturn void give_up(enum outcome_kind kind,
							     const char *format, ...);
