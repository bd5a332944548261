/* The check of available memory, on made-up trees of /proc and cgroup files. */
#include "base/memory_limit.h"
#include "base/compiler.h"
#include "unit.h"

#include <ftw.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define V2_MOUNT "30 20 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
#define V1_UNLIMITED "9223372036854771712\n"

static char root[64];

static void put(const char *name, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}

	FILE *file = fopen(path, "w");
	ck_assert_ptr_nonnull(file);
	fputs(text, file);
	ck_assert_int_eq(fclose(file), 0);
}

/* libfabric reads the level when it starts, which any call for its settings makes it do. */
static void show_warnings(void)
{
	struct fi_param *params;
	int count;

	setenv("FI_LOG_LEVEL", "warn", 1);
	ck_assert_int_eq(fi_getparams(&params, &count), 0);
	fi_freeparams(params);
}

static void make_tree(void)
{
	snprintf(root, sizeof(root), "/tmp/weft-memory-XXXXXX");
	ck_assert_ptr_nonnull(mkdtemp(root));
	put("proc/meminfo", "MemTotal:  9000 kB\nMemFree:  10 kB\nMemAvailable:    1024 kB\n");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void remove_tree(void)
{
	ck_assert_int_eq(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* Exactly that many bytes pass. One more is refused, with a warning that has `reason` in it. */
static void assert_room(size_t bytes, const char *reason)
{
	ck_assert_int_eq(weft_memory_check_under(root, bytes), 0);
	unit_capture();

	int error = weft_memory_check_under(root, bytes + 1);
	assert_contains(unit_captured(), reason);
	ck_assert_int_eq(error, -FI_ENOMEM);
}

START_TEST(the_machine_limits)
{
	assert_room(WEFT_MIB, "the machine has 1048576 bytes");
}
END_TEST

START_TEST(the_tightest_ancestor_limits)
{
	put("proc/self/cgroup", "0::/job/step/task\n");
	put("proc/self/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n" V2_MOUNT);
	put("cg/job/step/task/memory.max", "max\n");
	put("cg/other/memory.max", "1\n");
	assert_room(WEFT_MIB, "the machine");

	put("cg/job/step/memory.max", "5000\n");
	put("cg/job/step/memory.current", "1000\n");
	assert_room(4000, "/cg/job/step has a memory limit of 5000");

	put("cg/job/memory.max", "9000\n");
	put("cg/job/memory.current", "6000\n");
	assert_room(3000, "/cg/job has a memory limit of 9000");

	put("cg/job/memory.current", "9500\n");
	assert_room(0, "uses 9500");
}
END_TEST

START_TEST(cache_counts_as_free_but_shared_memory_does_not)
{
	put("proc/self/cgroup", "0::/\n");
	put("proc/self/mountinfo", V2_MOUNT);
	put("cg/memory.max", "9000\n");
	put("cg/memory.current", "9000\n");
	put("cg/memory.stat", "file 5300\nshmem 5000\ninactive_file 100\nactive_file 200\n"
			      "slab_reclaimable 40\n");
	assert_room(340, "uses 8660");

	put("cg/memory.current", "300\n");
	assert_room(9000, "uses 0");
}
END_TEST

START_TEST(version_1_limits_beside_an_empty_version_2)
{
	put("proc/self/cgroup", "5:cpu:/other\n4:blkio,memory:/job/task\n0::/\n");
	put("proc/self/mountinfo",
	    V2_MOUNT "31 20 0:27 / /cpu rw - cgroup cgroup rw,cpu\n"
		     "32 20 0:28 / /memory rw - cgroup cgroup rw,blkio,memory\n");
	put("cpu/job/memory.limit_in_bytes", "1\n");
	put("memory/job/task/memory.limit_in_bytes", V1_UNLIMITED);
	put("memory/job/memory.limit_in_bytes", "8000\n");
	put("memory/job/memory.usage_in_bytes", "5000\n");
	put("memory/job/memory.stat",
	    "inactive_file 7\ntotal_inactive_file 100\ntotal_active_file 20\n");
	assert_room(3120, "/memory/job has a memory limit of 8000");
}
END_TEST

START_TEST(a_container_sees_part_of_the_hierarchy)
{
	put("proc/self/cgroup", "4:memory:/pods/a\\x2db/task\n");
	put("proc/self/mountinfo",
	    "31 20 0:28 /pods/a /elsewhere rw - cgroup cgroup rw,memory\n"
	    "32 20 0:28 /pods/a\\134x2db /my\\040memory rw - cgroup cgroup rw,memory\n");
	put("elsewhere/memory.limit_in_bytes", "1\n");
	put("my memory/memory.limit_in_bytes", V1_UNLIMITED);
	put("my memory/memory.stat", "hierarchical_memory_limit 7000\n");
	assert_room(7000, "/my memory has a memory limit of 7000");

	put("my memory/task/memory.limit_in_bytes", "600\n");
	assert_room(600, "/my memory/task has");
}
END_TEST

START_TEST(what_cannot_be_read_refuses_nothing)
{
	put("proc/meminfo", "MemAvailable: plenty\n");
	put("proc/self/cgroup", "\nnonsense\n0:\n0::/job\n");
	put("proc/self/mountinfo", "\n - \n1 - cgroup2\n1 2 3 / - cgroup2\n" V2_MOUNT);
	put("cg/job/memory.max", "");
	ck_assert_int_eq(weft_memory_check_under(root, SIZE_MAX), 0);
}
END_TEST

START_TEST(this_machine_has_a_page_but_not_everything)
{
	ck_assert_int_eq(weft_memory_check(4096), 0);
	unit_capture();

	int error = weft_memory_check(SIZE_MAX);
	assert_contains(unit_captured(), "MemAvailable");
	ck_assert_int_eq(error, -FI_ENOMEM);
}
END_TEST

void memory_limit_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "memory_limit");

	tcase_add_checked_fixture(tests, show_warnings, NULL);
	tcase_add_checked_fixture(tests, make_tree, remove_tree);
	tcase_add_test(tests, the_machine_limits);
	tcase_add_test(tests, the_tightest_ancestor_limits);
	tcase_add_test(tests, cache_counts_as_free_but_shared_memory_does_not);
	tcase_add_test(tests, version_1_limits_beside_an_empty_version_2);
	tcase_add_test(tests, a_container_sees_part_of_the_hierarchy);
	tcase_add_test(tests, what_cannot_be_read_refuses_nothing);
	tcase_add_test(tests, this_machine_has_a_page_but_not_everything);
}
