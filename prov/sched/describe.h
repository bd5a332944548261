/* A scheduler's statistics. */
#pragma once

#include "base/survey.h"

struct weft_sched;

/* It takes no lock, so a survey never waits for a task, a driver or another process. */
void weft_sched_describe(const struct weft_sched *original, unsigned number,
			 struct weft_survey *survey);
