/* Namespaces, child processes and fixed addresses. */
#include "sandbox.h"

#include <dirent.h>
#include <rdma/fi_cm.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_SKIPPED 77

void shell(const char *format, ...)
{
	char command[1024] = "PATH=$PATH:/usr/sbin:/sbin; set -e; ";
	size_t start = strlen(command);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command + start, sizeof(command) - start, format, arguments);
	va_end(arguments);
	expect_that(system(command) == 0, "this failed: %s", command + start);
}

static void write_line(const char *path, const char *line)
{
	FILE *file = fopen(path, "we");

	expect_that(file && fputs(line, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

static void map_id(const char *path, unsigned inside, unsigned outside)
{
	char line[32];

	snprintf(line, sizeof(line), "%u %u 1", inside, outside);
	write_line(path, line);
}

bool enter_user_namespace(uid_t uid)
{
	uid_t outer_uid = geteuid();
	gid_t outer_gid = getegid();

	if (unshare(CLONE_NEWUSER))
		return false;
	write_line("/proc/self/setgroups", "deny");
	map_id("/proc/self/uid_map", uid, outer_uid);
	map_id("/proc/self/gid_map", uid, outer_gid);
	return true;
}

void enter_network(void)
{
	expect_ok(unshare(CLONE_NEWNET));
	shell("ip link set lo up");
}

__attribute__((constructor)) static void enter_sandbox(void)
{
	if (unshare(CLONE_NEWNET) && !enter_user_namespace(0)) {
		fprintf(stderr, "this user cannot create namespaces\n");
		_exit(STATUS_SKIPPED);
	}
	enter_network();
}

pid_t spawn(void)
{
	pid_t child = fork();

	expect(child >= 0);
	if (child == 0)
		expect_ok(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return child;
}

void expect_clean_exit(pid_t child)
{
	int status;

	expect_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
	expect_that(status == 0, "a child ended with wait status %#x", status);
}

size_t open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	size_t count = 0;

	expect(folder);
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count - 1;
}

size_t shared_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t count = 0;
	char line[512];

	expect(maps);
	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "memfd:weft");
	fclose(maps);
	return count;
}

void *allocate_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	expect(memory != MAP_FAILED);
	return memory;
}

struct address invent_address(struct rank *self, uint16_t port)
{
	rank_open_domain(self);
	self->ep = rank_enabled_endpoint(self);

	struct address address = address_of(self->ep);

	rank_close(self);
	address.socket.sin6_port = htons(port);
	return address;
}

void open_endpoint_at(struct rank *self, const struct address *address, enum claim claim)
{
	if (claim == BY_SOURCE_ADDRESS) {
		free(self->info->src_addr);
		self->info->src_addr =
			memcpy(allocate(1, address->size), address->bytes, address->size);
		self->info->src_addrlen = address->size;
	}
	self->ep = rank_bound_endpoint(self);
	if (claim == BY_SETNAME)
		expect_ok(fi_setname(&self->ep->fid, (void *)address->bytes, address->size));
	expect_ok(fi_enable(self->ep));

	struct address taken = address_of(self->ep);

	expect(taken.size == address->size && !memcmp(taken.bytes, address->bytes, taken.size));
}

struct address open_for_restart(struct rank *self, int predecessor, enum claim claim)
{
	struct address *shared = &self->board->ranks[predecessor].address;

	if (self->id == predecessor)
		*shared = invent_address(self, FIXED_PORT);
	if (self->id == !predecessor)
		rank_open(self);
	else
		rank_open_domain(self);
	barrier_idle(self);
	for (int rank = SENDER; rank <= RECEIVER; rank++)
		expect_equal(rank_insert(self, rank == predecessor ? shared
								   : published_address(self, rank)),
			     rank);
	if (self->id == predecessor)
		open_endpoint_at(self, shared, claim);
	barrier_idle(self);
	return *shared;
}
