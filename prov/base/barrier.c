/* membarrier(2). */
#include "base/barrier.h"

#include "base/system.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_bool asked, enrolled;
static pthread_t enroller;
static _Atomic pid_t enroller_process; /* A forked child has no such thread. */

static void *enrol(void *unused)
{
	enrolled = !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0);
	return unused;
}

void weft_barriers_enrol(void)
{
	if (atomic_exchange(&asked, true))
		return;
	if (__libc_single_threaded || weft_thread_start(&enroller, "weft-enrol", enrol, NULL))
		enrol(NULL);
	else
		enroller_process = getpid();
}

__attribute__((destructor)) void weft_barriers_finish_enrolling(void)
{
	if (atomic_exchange(&enroller_process, 0) == getpid())
		pthread_join(enroller, NULL);
}

bool weft_barriers_reach_us(void)
{
	return enrolled;
}

bool weft_barriers_work(void)
{
	long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);

	if (commands >= 0)
		errno = ENOSYS;
	return commands > 0 && commands & MEMBARRIER_CMD_GLOBAL_EXPEDITED;
}

void weft_barrier_everywhere(void)
{
	/* A filter installed later can deny it. No store stays buffered this long. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0))
		usleep(1000);
}
