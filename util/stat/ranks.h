/* Which rank has which address. A peer's index does not say: MPICH gives itself index 0. */
#pragma once

#include "target.h"

struct ranked_address;

/* Those of the targets that have answered. It lasts no longer than their answers. */
struct ranked_address *ranks_collect(const struct target *targets);
/* -1 if it is unknown. */
long ranks_find(const struct ranked_address *ranks, const char *address);
void ranks_free(struct ranked_address *ranks);
