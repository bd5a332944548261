/* Many processes, and what each of them uses. */
#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scale.h"

enum {
	USUAL_DESCRIPTOR_LIMIT = 1024,
	/* Debian reserves it, so it is nobody's. */
	SPARE_UID = 65533,
	LONGEST_NAP_MICROSECONDS = 50000,
};

void *crowd_share(size_t count, size_t size)
{
	void *memory =
		mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		fail_errno("cannot share %zu items of %zu bytes", count, size);
	return memory;
}

static void die_with(pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		fail("a process has lost its parent");
}

bool crowd_spawn(void)
{
	pid_t parent = getpid(), child = fork();

	if (child < 0)
		fail_errno("cannot start another process");
	if (!child)
		die_with(parent);
	return !child;
}

void crowd_leave(void)
{
	_exit(EXIT_SUCCESS);
}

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

void crowd_await(const atomic_size_t *count, size_t goal, struct endpoint *member)
{
	for (unsigned nap = 100; *count < goal; nap = MIN(2 * nap, LONGEST_NAP_MICROSECONDS)) {
		reap(WNOHANG);
		if (member)
			endpoint_count(member, fi_cq_sread(member->cq, member->completions,
							   COMPLETION_BATCH, NULL, 1 + nap / 1000));
		else
			usleep(nap);
	}
}

void become_ordinary(void)
{
	pid_t parent = getppid();
	struct endpoint first;
	struct rlimit limit;

	/* That loads the plugin, from a folder that another user may be unable to read. */
	member_open(&first, NULL, 0);
	member_close(&first);
	if (getrlimit(RLIMIT_NOFILE, &limit))
		fail_errno("cannot read the limit on descriptors");
	limit.rlim_cur = MIN(limit.rlim_max, USUAL_DESCRIPTOR_LIMIT);
	if (setrlimit(RLIMIT_NOFILE, &limit))
		fail_errno("cannot lower the limit on descriptors");
	/* Root of a user namespace may have no other uid, and has no privilege that matters here.
	 */
	if (!geteuid() && !setuid(SPARE_UID)) {
		prctl(PR_SET_DUMPABLE, 1);
		die_with(parent);
	}
}

static double read_kibibytes(const char *path, const char *label)
{
	FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, label, strlen(label)) == 0) {
			fclose(file);
			return KIB * strtod(line + strlen(label), NULL);
		}
	}
	fail("cannot read %s from %s", label, path);
}

double resident_memory(void)
{
	return private_memory() + read_kibibytes("/proc/self/smaps_rollup", "Pss_Shmem:");
}

double private_memory(void)
{
	return read_kibibytes("/proc/self/smaps_rollup", "Pss_Anon:");
}

double page_table_memory(void)
{
	return read_kibibytes("/proc/self/status", "VmPTE:");
}

double open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	double count = -1;

	if (!folder)
		fail_errno("cannot list /proc/self/fd");
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count;
}
