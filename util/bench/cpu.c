/* Chooses a CPU from the affinity mask. */
#include "cpu.h"

#include <sched.h>

#include "fail.h"

static cpu_set_t allowed_cpus(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		fail_errno("sched_getaffinity");
	return allowed;
}

unsigned allowed_cpu_count(void)
{
	cpu_set_t allowed = allowed_cpus();

	return CPU_COUNT(&allowed);
}

void pin_to_cpu(unsigned rank)
{
	cpu_set_t allowed = allowed_cpus();
	cpu_set_t chosen = allowed;

	for (unsigned cpu = 0, seen = 0; cpu < CPU_SETSIZE && seen <= rank; cpu++) {
		if (CPU_ISSET(cpu, &allowed)) {
			CPU_ZERO(&chosen);
			CPU_SET(cpu, &chosen);
			seen++;
		}
	}
	if (sched_setaffinity(0, sizeof(chosen), &chosen))
		fail_errno("sched_setaffinity");
}
