/* The limits of this process, and Weft's own. */
#include "base/memory_limit.h"
#include "finding.h"
#include "probes.h"

#include <sched.h>
#include <sys/resource.h>

#define FEW_DESCRIPTORS 4096

static void probe_descriptors(void)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	finding("descriptors", limit.rlim_max < FEW_DESCRIPTORS ? VERDICT_LIMITED : VERDICT_OK,
		"up to %ju; each peer takes one or two", (uintmax_t)limit.rlim_max);
	if (limit.rlim_max < FEW_DESCRIPTORS)
		remedy("for large jobs, raise the hard limit (ulimit -Hn)");
}

static void probe_memory(void)
{
	size_t mebibytes = 0;

	for (size_t step = (size_t)1 << 30; step; step /= 2)
		if (!weft_memory_check((mebibytes + step) * WEFT_MIB))
			mebibytes += step;
	finding("memory for heaps", VERDICT_OK, "%zu MiB now, within the machine and the cgroup",
		mebibytes);
}

void probe_limits(void)
{
	cpu_set_t cpus;

	if (!sched_getaffinity(0, sizeof(cpus), &cpus))
		finding("CPUs", VERDICT_OK, "%d; with more ranks than that, idle ones yield",
			CPU_COUNT(&cpus));
	probe_descriptors();
	probe_memory();
	finding("messages", VERDICT_OK, "up to %zu TiB, in up to %d pieces; %d bytes by inject",
		WEFT_MAX_MESSAGE_SIZE >> 40, WEFT_IOV_LIMIT, WEFT_INJECT_SIZE);
}
