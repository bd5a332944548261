/* The registration cache with a real device: a stale registration would move the old pages. */
#include "verbs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (160 * KIB)
#define ROUNDS 8
#define THREADS 3

/* Each gives the buffer new pages, at the old address if it can. */
typedef uint8_t *renewal(uint8_t *buffer);

static uint8_t *by_munmap(uint8_t *buffer)
{
	expect_ok(munmap(buffer, SIZE));
	return map_anonymous(NULL, SIZE);
}

static uint8_t *by_map_fixed(uint8_t *buffer)
{
	return map_anonymous(buffer, SIZE);
}

static uint8_t *by_mremap(uint8_t *buffer)
{
	expect(mremap(map_anonymous(NULL, SIZE), SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
		      buffer) == buffer);
	return buffer;
}

static uint8_t *by_madvise(uint8_t *buffer)
{
	expect_ok(madvise(buffer, SIZE, MADV_DONTNEED));
	return buffer;
}

static uint8_t *by_madvise_in_part(uint8_t *buffer)
{
	expect_ok(madvise(buffer + 64 * KIB, 64 * KIB, MADV_DONTNEED));
	return buffer;
}

static void renew_in_every_way(struct rank *self, unsigned thread)
{
	static renewal *const ways[] = {by_munmap, by_map_fixed, by_mremap, by_madvise,
					by_madvise_in_part};
	uint8_t *buffer = map_anonymous(NULL, SIZE);
	uint64_t seed = 1000 * thread;

	for (size_t i = 0; i < ROUNDS * ARRAY_SIZE(ways); i++) {
		carry(self, buffer, SIZE, seed++);
		buffer = ways[i % ARRAY_SIZE(ways)](buffer);
	}
	expect_ok(munmap(buffer, SIZE));

	/* Growing sizes stay above the threshold from which glibc maps, though it rises. */
	for (size_t size = SIZE; size < SIZE + ROUNDS * 8 * KIB; size += 8 * KIB) {
		buffer = allocate(size, 1);
		carry(self, buffer, size, seed++);
		free(buffer);
	}
}

/* Leaves, and sees that the device rather than a copy moved the bytes. */
static void expect_all_direct(struct rank *self)
{
	rank_leave(self);
	expect_equal(
		own_report(self, "verbs", "direct_bytes"),
		own_report(self, "verbs", self->id == SENDER ? "sent_bytes" : "received_bytes") /
			KIB * KIB);
}

static uint64_t cached(const struct rank *self, const char *key)
{
	return rcache_report(self->board, self->id, key);
}

static void survive_renewals(struct rank *self, unsigned threads)
{
	round_trip(self);
	run_threads(self, threads, renew_in_every_way);
	expect_all_direct(self);
	expect(cached(self, "unmap_invalidates") >= ROUNDS);
}

static void want_threads(struct rank *self)
{
	self->hints->domain_attr->threading = FI_THREAD_SAFE;
}

VERBS_TEST(addresses_are_reused, .ranks = 2, .prepare = want_threads)
{
	survive_renewals(self, 1);
}

VERBS_TEST(threads_trade_addresses, .ranks = 2, .prepare = want_threads)
{
	survive_renewals(self, THREADS);
}

/* What MPI_Init does for a transport that caches registrations: it patches libc's munmap. */
static void install_open_mpi_hooks(struct rank *self)
{
	void *library = dlopen("libopen-pal.so.40", RTLD_LAZY | RTLD_GLOBAL);

	expect_that(library, "%s", dlerror());

	int (*init)(int *, char ***) = dlsym(library, "opal_init_util");
	int (*open_framework)(void *, int) = dlsym(library, "mca_base_framework_open");
	int (*support_level)(void) = dlsym(library, "opal_mem_hooks_support_level");

	expect_ok(init(NULL, NULL));
	expect_ok(open_framework(dlsym(library, "opal_memory_base_framework"), 0));
	expect(support_level());
	want_threads(self);
}

VERBS_TEST(addresses_are_reused_under_open_mpi_hooks, .ranks = 2, .prepare = install_open_mpi_hooks)
{
	survive_renewals(self, THREADS);
}

VERBS_TEST(the_break_shrinks_and_grows, .ranks = 2)
{
	round_trip(self);
	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint8_t *buffer = sbrk(SIZE);

		carry(self, buffer, SIZE, round);
		/* Unless malloc has built on top of it. */
		if (sbrk(0) == buffer + SIZE)
			expect_ok(brk(buffer));
	}
	expect_all_direct(self);
	expect(cached(self, "unmap_invalidates"));
}

VERBS_TEST(fork_leaves_parent_and_child_their_bytes, .ranks = 2)
{
	uint8_t *buffer = map_anonymous(NULL, SIZE);
	int gate[2], status;

	round_trip(self);
	carry(self, buffer, SIZE, 1);
	expect_ok(pipe(gate));

	pid_t child = fork();

	if (!child) {
		close(gate[1]);
		_exit(read(gate[0], &status, 1) || !pattern_matches(buffer, SIZE, 1, 0));
	}
	carry(self, buffer, SIZE, 2);
	close(gate[1]);
	expect_equal(waitpid(child, &status, 0), child);
	expect_ok(status);
	carry(self, buffer, SIZE, 3);
	expect_all_direct(self);
}

static void deny_userfaultfd(struct rank *self)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	expect_ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(userfaultfd), 0));
	expect_ok(seccomp_load(filter));
	seccomp_release(filter);
	want_threads(self);
}

VERBS_TEST(nothing_is_cached_without_userfaultfd, .ranks = 2, .prepare = deny_userfaultfd)
{
	round_trip(self);
	renew_in_every_way(self, 0);
	expect_all_direct(self);
	expect_equal(cached(self, "regs"), cached(self, "gets"));
	expect_logged(self->board, self->id, "registrations will not be cached");
}

VERBS_TEST(holes_are_punched_in_a_mapped_file, .ranks = 2)
{
	int file = memfd_create("holes", MFD_CLOEXEC);

	expect_ok(ftruncate(file, SIZE));

	uint8_t *buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	round_trip(self);
	for (uint64_t round = 0; round < ROUNDS; round++) {
		carry(self, buffer, SIZE, round);
		expect_ok(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, SIZE));
	}
	expect_all_direct(self);
}

VERBS_TEST(read_only_memory_is_copied, .ranks = 2)
{
	uint8_t *buffer = map_anonymous(NULL, 3 * MIB);

	round_trip(self);
	if (self->id == SENDER) {
		pattern_fill(buffer, 3 * MIB, 1, 0);
		expect_ok(mprotect(buffer, 3 * MIB, PROT_READ));
	}
	carry_filled(self, buffer, 3 * MIB, 1);
	rank_leave(self);
	expect_equal(own_report(self, "verbs", "direct_bytes"), 0);
}

static void allow_few_buffers(struct rank *self)
{
	limit_locked_memory(self->id == SENDER ? 6 * MIB : 7 * MIB);
}

VERBS_TEST(low_memlock_limit_evicts, .ranks = 2, .prepare = allow_few_buffers)
{
	round_trip(self);
	for (uint64_t i = 0; i < ROUNDS; i++)
		carry(self, map_anonymous(NULL, MIB), MIB, i);
	carry(self, map_anonymous(NULL, 9 * MIB) + 1, 8 * MIB, ROUNDS);
	expect_all_direct(self);
	expect(cached(self, "evictions"));
}

VERBS_TEST(the_cache_makes_room_for_another_endpoint, .ranks = 2, .prepare = allow_few_buffers)
{
	round_trip(self);
	for (uint64_t i = 0; i < 7 * MIB / SIZE; i++)
		carry(self, map_anonymous(NULL, SIZE), SIZE, i);

	struct fid_ep *second = rank_enabled_endpoint(self);

	finish(post_send(self, other_rank(self),
			 MESSAGE(.size = SMALL, .ep = second, .flags = FI_DELIVERY_COMPLETE)));
	finish(post_receive(self, ANY_SOURCE, MESSAGE(.size = SMALL)));
	barrier(self);
	expect_ok(fi_close(&second->fid));
}

static void allow_receiver_no_buffer(struct rank *self)
{
	if (self->id == RECEIVER)
		limit_locked_memory(600 * KIB);
}

VERBS_TEST(receiver_that_cannot_register_gets_copies, .ranks = 2,
	   .prepare = allow_receiver_no_buffer)
{
	round_trip(self);
	carry(self, map_anonymous(NULL, 3 * MIB), 3 * MIB, 1);
	rank_leave(self);
	expect_equal(own_report(self, "verbs", "direct_bytes"), 0);
	expect_logged(self->board, RECEIVER, "RLIMIT_MEMLOCK");
}

VERBS_TEST(a_thousand_sends_take_one_registration, .ranks = 2)
{
	const size_t extent = 3 * MIB, piece = 65 * KIB;
	uint8_t *buffer = map_anonymous(NULL, extent + 1) + 1;

	round_trip(self);
	carry(self, buffer, extent, 0);
	for (uint64_t i = 1; i < 1000; i++)
		carry(self, buffer + i * 3001, piece, i);
	expect_all_direct(self);
	expect_equal(cached(self, "regs"), 1);
	expect_equal(spy.remote_registrations, 0);
}

VERBS_TEST(fi_mr_reg_registers_through_the_cache, .ranks = 2)
{
	uint8_t *buffer = map_anonymous(NULL, ROUNDS * SIZE);
	struct fid_mr *mr;

	round_trip(self);
	expect_ok(fi_mr_reg(self->domain, buffer, ROUNDS * SIZE, FI_SEND | FI_RECV, 0, 1, 0, &mr,
			    NULL));
	for (uint64_t i = 0; i < ROUNDS; i++)
		carry(self, buffer + i * SIZE, SIZE, i);
	expect_ok(fi_close(&mr->fid));
	expect_all_direct(self);
	expect_equal(cached(self, "regs"), 1);
}

VERBS_TEST(the_cache_can_be_turned_off, .ranks = 2, .setting = {"FI_WEFT_CACHE_BYTES", "0"})
{
	uint8_t *buffer = map_anonymous(NULL, SIZE);

	round_trip(self);
	for (uint64_t i = 0; i < ROUNDS; i++)
		carry(self, buffer, SIZE, i);
	expect_all_direct(self);
	expect_equal(cached(self, "regs"), ROUNDS);
}
