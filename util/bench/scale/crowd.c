/* Starting many processes, and waiting for them. */
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "scale.h"

enum {
	USUAL_DESCRIPTOR_LIMIT = 1024,
	/* Debian reserves it, so it is nobody's. */
	SPARE_UID = 65533,
	LONGEST_NAP_MICROSECONDS = 50000,
	/* So that those who wait at a meeting leave the CPUs to those who have yet to come. */
	NAP_MICROSECONDS_PER_PROCESS = 500,
};

static void reap(int options)
{
	for (int status; waitpid(-1, &status, options) > 0;) {
		if (WIFSIGNALED(status))
			fail("a process died: %s", strsignal(WTERMSIG(status)));
		if (status)
			_exit(EXIT_FAILURE);
	}
}

void crowd_reap(void)
{
	reap(0);
}

static void await(const atomic_size_t *count, size_t goal, struct endpoint *member,
		  size_t longest_nap)
{
	for (size_t nap = 100; *count < goal; nap = MIN(2 * nap, longest_nap)) {
		reap(WNOHANG);
		if (member)
			member_rest(member, 1 + (int)(nap / 1000));
		else
			usleep(nap);
	}
}

void crowd_await(const atomic_size_t *count, size_t goal, struct endpoint *member)
{
	await(count, goal, member, LONGEST_NAP_MICROSECONDS);
}

void crowd_meet(atomic_size_t *arrivals, size_t count, struct endpoint *member)
{
	++*arrivals;
	await(arrivals, count, member, count * NAP_MICROSECONDS_PER_PROCESS);
}

void become_ordinary(void)
{
	pid_t parent = getppid();
	struct endpoint first;
	struct rlimit limit;

	/* That loads the plugin, from a folder that another user may be unable to read. */
	member_open(&first, NULL, 0);
	endpoint_fini(&first);
	if (getrlimit(RLIMIT_NOFILE, &limit))
		fail_errno("cannot read the limit on descriptors");
	limit.rlim_cur = MIN(limit.rlim_max, USUAL_DESCRIPTOR_LIMIT);
	if (setrlimit(RLIMIT_NOFILE, &limit))
		fail_errno("cannot lower the limit on descriptors");
	/* Root of a user namespace may have no other uid, and has no privilege that matters here.
	 */
	if (!geteuid() && !setuid(SPARE_UID)) {
		prctl(PR_SET_DUMPABLE, 1);
		child_die_with(parent, SIGKILL);
	}
}
