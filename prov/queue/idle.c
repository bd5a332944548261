/* What a yield led to says how many idle polls should precede the next. */
#include "queue/idle.h"

#include "base/clock.h"

#include <sched.h>
#include <sys/resource.h>

/* Nobody else wants the CPU, so a yield is only a probe. */
#define PATIENCE_ALONE 1024
/* Whoever shares it keeps it for a whole time slice, so an answer from elsewhere may come sooner.
 */
#define PATIENCE_BESIDE_COMPUTING 2048
/* Linux gives at least 1.4 ms where it has two CPUs. Peers that copy take shorter turns. */
#define TIME_SLICE (1200 * WEFT_MICROSECOND)
#define YIELDS_PER_COUNT 8

static bool was_switched_out(void)
{
	static __thread long switches;
	struct rusage usage;
	long before = switches;

	getrusage(RUSAGE_THREAD, &usage);
	switches = usage.ru_nivcsw;
	return switches != before;
}

void weft_idle_yield(struct weft_idle *idle)
{
	static __thread unsigned yields;
	unsigned patience = atomic_load_explicit(&idle->patience, memory_order_relaxed);
	uint64_t start = weft_now();

	sched_yield();
	if (weft_now() - start > TIME_SLICE)
		patience = PATIENCE_BESIDE_COMPUTING;
	else if (patience != WEFT_PATIENCE_AMONG_POLLERS || !(++yields % YIELDS_PER_COUNT))
		patience = was_switched_out() ? WEFT_PATIENCE_AMONG_POLLERS : PATIENCE_ALONE;
	atomic_store_explicit(&idle->patience, patience, memory_order_relaxed);
	atomic_store_explicit(&idle->polls, 0, memory_order_relaxed);
}
