/* Enough of every kind of traffic to show that two ranks work in their surroundings. */
#pragma once

#include "sandbox.h"

/* Before the rank opens: RMA, and waits that sleep. */
void prepare_workout(struct rank *self);
void work_out(struct rank *self);
/* All of it, for an unopened rank, which it leaves closed. */
void join_and_work_out(struct rank *self);
