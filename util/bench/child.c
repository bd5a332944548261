/* Forking, and memory that crosses a fork. */
#include "child.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "fail.h"

void child_die_with(pid_t parent, int signal)
{
	if (prctl(PR_SET_PDEATHSIG, signal) || getppid() != parent)
		fail("a process has lost its parent");
}

pid_t child_start(int signal)
{
	fflush(stdout);

	pid_t parent = getpid(), child = fork();

	if (child < 0)
		fail_errno("cannot start another process");
	if (!child)
		child_die_with(parent, signal);
	return child;
}

void *child_share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		fail_errno("cannot share %zu bytes", size);
	return memory;
}
