/* The descriptor limit, and threads that take no signals. */
#include "base/system.h"

#include "base/barrier.h"

#include "base/log.h"

#include <signal.h>
#include <sys/resource.h>

bool weft_raise_fd_limit(void)
{
	int error = errno;
	struct rlimit limit;
	bool raised = false;

	if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < limit.rlim_max) {
		rlim_t wanted = 2 * limit.rlim_cur + 1;

		limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
		raised = !setrlimit(RLIMIT_NOFILE, &limit);
	}
	if (!raised)
		weft_info(CORE, "at the hard limit on open descriptors (ulimit -Hn)");
	errno = error;
	return raised;
}

int weft_keep_fd_headroom(int fd)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < limit.rlim_max &&
	    (rlim_t)fd >= limit.rlim_cur - limit.rlim_cur / 8)
		weft_raise_fd_limit();
	return fd;
}

int weft_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all, before;

	/* While the process may still have one thread. */
	weft_barriers_enrol();
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!error)
		pthread_setname_np(*thread, name);
	return -error;
}
