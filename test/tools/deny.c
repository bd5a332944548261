/* deny CALL error|kill COMMAND...: runs it as a sandbox would that forbids one system call. */
#include <err.h>
#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(EXIT_FAILURE, "usage: deny CALL error|kill COMMAND...");

	uint32_t action = strcmp(argv[2], "kill") ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_KILL_PROCESS;
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	if (!filter || seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(argv[1]), 0) ||
	    seccomp_load(filter))
		errx(EXIT_FAILURE, "cannot deny %s", argv[1]);
	execvp(argv[3], argv + 3);
	err(EXIT_FAILURE, "cannot run %s", argv[3]);
}
