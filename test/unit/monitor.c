/* The cache with its real monitor: no way of replacing a page gives a stale hit. */
#include "base/log.h"
#include "base/service.h"
#include "rcache_device.h"
#include "unit.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define THREADS 4
#define ROUNDS 200

static struct device device;

static void open_device(void)
{
	device_open(&device, MANY_REGIONS, MANY_BYTES);
}

static void close_device(void)
{
	device_close(&device);
}

/* The kernel hands the same address to the next caller, whichever thread that is. */
static void reuse_by_munmap(uint64_t *own_page)
{
	uint64_t *word = mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)own_page;
	device_check(&device, word);
	munmap(word, PAGE);
}

static void reuse_by_fixed_mmap(uint64_t *own_page)
{
	device_check(&device, own_page);
	replace_pages(own_page, 1);
}

static void reuse_by_mremap(uint64_t *own_page)
{
	uint64_t *other = mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	device_check(&device, own_page);
	device_check(&device, other);
	mremap(other, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, own_page);
}

static void reuse_by_madvise(uint64_t *own_page)
{
	device_check(&device, own_page);
	madvise(own_page, PAGE, MADV_DONTNEED);
}

static void reuse_by_free(uint64_t *own_page)
{
	/* Large enough that allocators give it back to the kernel. */
	size_t size = 40 * WEFT_MIB;
	uint64_t *block = malloc(size);

	(void)own_page;
	device_check(&device, block + size / 2 / sizeof(*block));
	free(block);
}

static void (*const reuses[])(uint64_t *own_page) = {
	reuse_by_munmap, reuse_by_fixed_mmap, reuse_by_madvise, reuse_by_free, reuse_by_mremap,
};

#ifdef __SANITIZE_THREAD__
/* ThreadSanitizer does not follow mremap, and so takes a reused address for a shared one. */
#define THREADED_REUSES (count_of(reuses) - 1)
#else
#define THREADED_REUSES count_of(reuses)
#endif

static void *repeat(void *index)
{
	uint64_t *own_page = (uint64_t *)map_pages(1);

	for (int round = 0; round < ROUNDS; round++)
		reuses[(uintptr_t)index](own_page);
	return NULL;
}

static void start_threads(pthread_t *threads, uintptr_t reuse)
{
	for (int i = 0; i < THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, repeat, (void *)reuse), 0);
}

static void join_threads(const pthread_t *threads)
{
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

START_TEST(sees_new_pages_at_an_old_address)
{
	repeat((void *)(uintptr_t)_i);

	struct weft_rcache_counters counters = weft_rcache_counters(device.cache);

	/* Otherwise nothing was cached. What free does with a block is the allocator's choice. */
	ck_assert(counters.unmap_invalidates >= ROUNDS - 1 || reuses[_i] == reuse_by_free);
}
END_TEST

START_TEST(sees_new_pages_while_threads_trade_addresses)
{
	pthread_t threads[THREADS];

	start_threads(threads, _i);
	join_threads(threads);

	struct weft_rcache_counters counters = weft_rcache_counters(device.cache);

	ck_assert_uint_ge(counters.gets, THREADS * ROUNDS);
	ck_assert_uint_eq(counters.puts, counters.gets);
}
END_TEST

START_TEST(sees_new_pages_after_the_break_shrinks)
{
	for (int round = 0; round < 3; round++) {
		/* The cache's own allocations must not move the break under us. */
		void *volatile room = malloc(32 * WEFT_KIB);

		free(room);

		uint8_t *grown = sbrk(4 * PAGE);

		device_check(&device, (uint64_t *)weft_align_up((uintptr_t)grown + PAGE, PAGE));
		ck_assert_ptr_eq(sbrk(-4 * PAGE), grown + 4 * PAGE);
	}
	ck_assert_uint_eq(weft_rcache_counters(device.cache).unmap_invalidates, 2);
}
END_TEST

static void *open_and_close(void *unused)
{
	for (int round = 0; round < ROUNDS / 4; round++) {
		struct device own = {0};
		uint64_t *block = malloc(WEFT_MIB), on_stack;

		device_open(&own, MANY_REGIONS, MANY_BYTES);
		device_check(&own, block);
		device_check(&own, &on_stack);
		free(block);
		device_close(&own);
	}
	return unused;
}

START_TEST(starts_and_stops_while_threads_unmap)
{
	pthread_t threads[THREADS];

	close_device();
	mallopt(M_MMAP_THRESHOLD, 64 * WEFT_KIB);
	for (int i = 0; i < THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, open_and_close, NULL), 0);
	join_threads(threads);
	open_device();
}
END_TEST

static void *reopen_under_the_service_lock(void *done)
{
	for (int round = 0; round < 100; round++) {
		struct device own = {.counts_only = true};

		weft_service_lock();
		device_open(&own, MANY_REGIONS, MANY_BYTES);
		device_close(&own);
		weft_service_unlock();
		sched_yield();
	}
	*(atomic_bool *)done = true;
	return NULL;
}

START_TEST(forks_while_a_link_opens_a_cache)
{
	atomic_bool done = false;
	pthread_t thread;

	ck_assert(!weft_service_get());
	ck_assert(!pthread_create(&thread, NULL, reopen_under_the_service_lock, &done));
	while (!done) {
		pid_t child = fork();

		if (!child)
			_exit(0);
		ck_assert_int_eq(waitpid(child, NULL, 0), child);
	}
	pthread_join(thread, NULL);
	weft_service_put();
}
END_TEST

START_TEST(leaves_parent_and_child_their_own_bytes)
{
	uint64_t *word = (uint64_t *)map_pages(1);
	int status, go[2];

	device_check(&device, word);
	ck_assert_int_eq(pipe(go), 0);

	uint64_t before = *word;
	pid_t child = fork();

	if (!child) {
		bool kept = read(go[0], &status, 1) == 1 && *word == before;

		*word = 0;
		_exit(kept && device_read(&device, word) == 0 ? 0 : 1);
	}
	device_check(&device, word);
	/* With the child alive, which must not keep our memory watched. */
	close_device();
	munmap(word, PAGE);
	open_device();
	ck_assert_int_eq(write(go[1], "", 1), 1);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}
END_TEST

START_TEST(caches_no_file_since_holes_give_no_event)
{
	int file = memfd_create("file", 0);

	ck_assert_int_eq(ftruncate(file, PAGE), 0);

	uint64_t *word = mmap(NULL, PAGE, READ_WRITE, _i ? MAP_SHARED : MAP_PRIVATE, file, 0);

	device_check(&device, word);
	ck_assert_int_eq(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE), 0);
	device_check(&device, word);
	ck_assert_uint_eq(device.deregs, 2);
}
END_TEST

START_TEST(caches_wefts_own_heaps)
{
	int file = memfd_create("weft-heap", 0);

	ck_assert_int_eq(ftruncate(file, PAGE), 0);

	uint64_t *word = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, file, 0);

	device_check(&device, word);
	device_check(&device, word);
	ck_assert_uint_eq(device.regs, 1);
	madvise(word, PAGE, MADV_REMOVE);
	device_check(&device, word);
}
END_TEST

START_TEST(follows_read_only_memory_that_is_later_written)
{
	uint64_t *word = (uint64_t *)map_pages(1);

	mprotect(word, PAGE, PROT_READ);
	ck_assert_uint_eq(device_read(&device, word), 0);
	mprotect(word, PAGE, READ_WRITE);
	device_check(&device, word);
}
END_TEST

START_TEST(leaves_a_mapping_in_one_piece_for_mremap)
{
	uint8_t *memory = map_pages(8);

	device_check(&device, (uint64_t *)(memory + 3 * PAGE));
	ck_assert_ptr_ne(mremap(memory, 8 * PAGE, 16 * PAGE, MREMAP_MAYMOVE), MAP_FAILED);
}
END_TEST

START_TEST(caches_nothing_where_userfaultfd_is_denied)
{
	struct sock_filter deny[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {count_of(deny), deny};

	close_device();
	ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
	open_device();
	repeat(0);
	ck_assert_uint_eq(device.deregs, ROUNDS);
}
END_TEST

static bool holds_userfaultfd(void)
{
	DIR *fds = opendir("/proc/self/fd");
	bool found = false;

	for (struct dirent *entry; (entry = readdir(fds));) {
		char target[64] = "";

		found |= readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) > 0 &&
			 strstr(target, "userfaultfd");
	}
	closedir(fds);
	return found;
}

START_TEST(runs_only_while_something_may_be_cached)
{
	ck_assert(holds_userfaultfd());
	close_device();
	device_open(&device, 0, MANY_BYTES);
	repeat(0);
	ck_assert(!holds_userfaultfd());
}
END_TEST

void monitor_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "monitor");

	tcase_add_checked_fixture(tests, open_device, close_device);
	tcase_add_loop_test(tests, sees_new_pages_at_an_old_address, 0, count_of(reuses));
	tcase_add_loop_test(tests, sees_new_pages_while_threads_trade_addresses, 0,
			    THREADED_REUSES);
	tcase_add_test(tests, sees_new_pages_after_the_break_shrinks);
	tcase_add_test(tests, starts_and_stops_while_threads_unmap);
	tcase_add_test(tests, forks_while_a_link_opens_a_cache);
	tcase_add_test(tests, leaves_parent_and_child_their_own_bytes);
	tcase_add_loop_test(tests, caches_no_file_since_holes_give_no_event, 0, 2);
	tcase_add_test(tests, caches_wefts_own_heaps);
	tcase_add_test(tests, follows_read_only_memory_that_is_later_written);
	tcase_add_test(tests, leaves_a_mapping_in_one_piece_for_mremap);
	tcase_add_test(tests, caches_nothing_where_userfaultfd_is_denied);
	tcase_add_test(tests, runs_only_while_something_may_be_cached);
}
