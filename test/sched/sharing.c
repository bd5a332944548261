/* Several processes on one capped device. The memory that they allocate is counted at OpenCL. */
#include "base/commons.h"
#include "rig.h"
#include "sched/ledger.h"
#include "sched/opencl/library.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROCESSES 4
#define CAP (64 * WEFT_KIB)
#define CAP_WORDS (CAP / sizeof(uint32_t))

static struct board {
	/* Sixteen bits for each process, in units of 16 bytes, so that one step sums them all. */
	_Atomic uint64_t allocated;
	atomic_bool exceeded;
	atomic_uint stage, allocations[PROCESSES];
} * board;

static unsigned self;
static struct weft_opencl real;
static struct {
	cl_mem memory;
	size_t size;
} slabs[1024];

static void count_memory(int64_t bytes)
{
	uint64_t change = (uint64_t)(bytes / 16) << 16 * self, total = 0;
	uint64_t all = atomic_fetch_add(&board->allocated, change) + change;

	for (; all; all >>= 16)
		total += (all & UINT16_MAX) * 16;
	if (total > CAP)
		board->exceeded = true;
}

/* The scheduler makes both calls under its lock. */
static cl_mem create_counted(cl_context context, cl_mem_flags flags, size_t size, void *host,
			     cl_int *error)
{
	size_t i = 0;

	while (slabs[i].memory)
		i++;
	count_memory(size);
	board->allocations[self]++;
	slabs[i].size = size;
	return slabs[i].memory = real.CreateBuffer(context, flags, size, host, error);
}

static cl_int release_counted(cl_mem memory)
{
	for (size_t i = 0; i < count_of(slabs); i++) {
		if (slabs[i].memory == memory) {
			count_memory(-(int64_t)slabs[i].size);
			slabs[i].memory = NULL;
		}
	}
	return real.ReleaseMemObject(memory);
}

static void set_up(void)
{
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	require(board != MAP_FAILED);
	setenv("POCL_DEVICES", "pthread", 1);
	set("MEMORY", "64k");
}

static void join(void)
{
	require(weft_opencl_load());
	real = weft_cl;
	weft_cl.CreateBuffer = create_counted;
	weft_cl.ReleaseMemObject = release_counted;
	rig_open();
}

/* OpenCL does not survive a fork, so the test's own process joins after its children, if at all. */
static pid_t spawn(unsigned number, void (*body)(void))
{
	pid_t child = check_fork();

	if (child)
		return child;
	self = number;
	body();
	_exit(0);
}

static void await_exit(pid_t child, int wanted)
{
	int status;

	require_equal(waitpid(child, &status, 0), child);
	require_equal(status, wanted);
}

static void await_stage(unsigned stage)
{
	while (board->stage < stage)
		nap();
}

static void run_graph(void)
{
	join();
	run_random_graph(self, 400, 96 * WEFT_KIB, self % 2 ? CAP / 2 - 128 : CAP / 8);
	rig_close();
}

static void run_forever(void)
{
	join();
	for (unsigned seed = 0;; seed++)
		run_random_graph(seed, 400, 96 * WEFT_KIB, CAP / 4);
}

START_TEST(four_processes_keep_within_the_cap)
{
	pid_t children[PROCESSES];
	unsigned seed = _i;

	/* Process 0 is the one to die. Its memory is then gone, but for the board's count of it. */
	for (unsigned i = 0; i < PROCESSES; i++)
		children[i] = spawn(i, _i && !i ? run_forever : run_graph);
	if (_i) {
		for (unsigned count = 1 + rand_r(&seed) % 60; board->allocations[0] < count;)
			nap();
		usleep(rand_r(&seed) % 2000);
		kill(children[0], SIGSTOP);
		require_equal(waitpid(children[0], NULL, WUNTRACED), children[0]);
		board->allocated &= ~(uint64_t)UINT16_MAX;
		kill(children[0], SIGKILL);
	}
	for (unsigned i = 0; i < PROCESSES; i++)
		await_exit(children[i], _i && !i ? SIGKILL : 0);
	require(!board->exceeded && !board->allocated);

	struct weft_commons leftover;
	require_equal(weft_commons_join(&leftover, "ledger1", getenv("FI_WEFT_SCHED_LEDGER"), 0),
		      -FI_ENOENT);
}
END_TEST

static uint32_t words[CAP_WORDS];

static void fill_device(void)
{
	SUBMIT(.kernel = open_kernel("add"), .global = {CAP_WORDS},
	       ARGS(RANGE(INOUT, open_buffer(words, CAP)), VALUE(uint32_t, 3)));
}

static void hoard(void)
{
	join();
	fill_device();
	require_ok(await_all());
	board->stage++;
	await_stage(2);
	require(stats_of(1).evictions == 1 && words[CAP_WORDS - 1] == 3);
	rig_close();
}

START_TEST(an_idle_process_makes_room)
{
	pid_t child = spawn(1, hoard);

	await_stage(1);
	join();
	fill_device();
	require_ok(await_all());
	board->stage++;
	await_exit(child, 0);
	require(!board->exceeded);
	rig_close();
}
END_TEST

START_TEST(a_dead_process_share_returns_at_once)
{
	pid_t child = spawn(1, hoard);

	await_stage(1);
	rig_open();
	/* It joins the ledger now, and asks for room once the other cannot answer. */
	SUBMIT(.type = FI_WEFT_COPY, .device_types = FI_WEFT_OPENCL, AT(rig.done, 1),
	       ARGS(RANGE(IN, open_buffer(NULL, CAP / 2)), RANGE(OUT, open_buffer(NULL, CAP / 2))));
	kill(child, SIGSTOP);
	require_equal(waitpid(child, NULL, WUNTRACED), child);
	SUBMIT(.type = FI_WEFT_SYNC);
	require_equal(fi_cntr_wait(rig.done, 2, 100), -FI_ETIMEDOUT);
	require(stats_of(1).node_memory_held == CAP && !stats_of(1).memory_held);
	kill(child, SIGKILL);
	await_exit(child, SIGKILL);
	/* Nothing but the scheduler's own look at the ledger may start the copy. */
	require_ok(await_all());
	require_equal(stats_of(1).node_memory_held, stats_of(1).memory_held);
	rig_close();
}
END_TEST

static int dawdle(void *const *args, void *context)
{
	usleep(20000);
	return count_call(args, context);
}

START_TEST(a_slower_device_takes_over_from_one_that_is_withheld)
{
	struct fi_weft_device device;
	struct weft_ledger other;
	uint64_t capacity = CAP;
	atomic_uint on_host = 0;

	rig_open();
	require_ok(rig.ops->device(rig.sched, 1, &device));

	struct fi_weft_task task = {.kernel = open_kernel("add"),
				    .function = dawdle,
				    .context = &on_host,
				    .global = {1},
				    ARGS({.kind = FI_WEFT_SCRATCH, .size = 4}, VALUE(uint32_t, 1))};
	for (int i = 0; i < 4; i++) {
		task.device_types = i % 2 ? FI_WEFT_HOST : FI_WEFT_OPENCL;
		submit(&task);
		require_ok(await_all());
	}
	/* Closing a buffer gives back the device's empty slabs. */
	open_buffer(NULL, 1);
	require_ok(fi_close(rig.opened[--rig.opened_count]));
	require_ok(weft_ledger_join(&other, getenv("FI_WEFT_SCHED_LEDGER")));
	require_equal(weft_ledger_account(&other, device.id, &capacity), 0);
	require_equal(weft_ledger_take(&other, 0, CAP, 1, 0), CAP);

	task.device_types = FI_WEFT_OPENCL;
	submit(&task);
	task.device_types = 0;
	submit(&task);
	require_ok(fi_cntr_wait(rig.done, rig.submitted - 1, PATIENCE_MS));
	require_equal(on_host, 3);
	weft_ledger_leave(&other);
	require_ok(await_all());
	rig_close();
}
END_TEST

static void die_holding_the_lock(void)
{
	struct weft_ledger ledger;
	uint64_t capacity = CAP;

	require_ok(weft_ledger_join(&ledger, getenv("FI_WEFT_SCHED_LEDGER")));
	require_equal(weft_ledger_account(&ledger, "device", &capacity), 0);
	require_equal(weft_ledger_take(&ledger, 0, CAP / 4, 3, 0), CAP / 4 * 3);
	weft_ledger_ask(&ledger, 0, CAP);
	weft_commons_lock(&ledger.commons);
	raise(SIGKILL);
}

START_TEST(death_under_the_lock_returns_the_share)
{
	struct weft_ledger ledger;
	uint64_t capacity = CAP;

	require_ok(weft_ledger_join(&ledger, getenv("FI_WEFT_SCHED_LEDGER")));
	require_equal(weft_ledger_account(&ledger, "device", &capacity), 0);
	await_exit(spawn(1, die_holding_the_lock), SIGKILL);
	require_equal(weft_ledger_take(&ledger, 0, CAP, 2, 0), CAP);
	weft_ledger_leave(&ledger);
}
END_TEST

static void take_turns(void)
{
	struct fi_weft_buffer_attr attr = {.size = 4096, .name = getenv("FI_WEFT_SCHED_LEDGER")};
	struct fid_weft_buffer *shared;

	join();
	require_ok(rig.ops->buffer(rig.sched, &attr, &shared));

	struct fid_weft_kernel *add = open_kernel("add");
	const uint32_t *values = attr.base;
	board->stage++;
	for (unsigned turn = self; turn < 10; turn += 2) {
		await_stage(2 + turn);
		for (int i = 0; i < 3; i++)
			SUBMIT(.kernel = add, .global = {1024},
			       ARGS(RANGE(INOUT, shared), VALUE(uint32_t, 1)));
		require_ok(await_all());
		require_equal(values[1023], 3 * (turn + 1));
		board->stage++;
	}
	require_equal(stats_of(1).bytes_in, 5 * attr.size);
	attr = (struct fi_weft_buffer_attr){.size = 100, .name = attr.name};
	require_equal(rig.ops->buffer(rig.sched, &attr, &(struct fid_weft_buffer *){0}),
		      -FI_EINVAL);
	require_ok(fi_close(&shared->fid));
	rig_close();
}

START_TEST(processes_take_turns_on_a_named_buffer)
{
	pid_t child = spawn(1, take_turns);

	take_turns();
	await_exit(child, 0);
}
END_TEST

void sharing_suite(SRunner *runner)
{
	TCase *tests = add_suite(runner, "sharing");

	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_loop_test(tests, four_processes_keep_within_the_cap, 0, 4);
	tcase_add_test(tests, an_idle_process_makes_room);
	tcase_add_test(tests, a_dead_process_share_returns_at_once);
	tcase_add_test(tests, a_slower_device_takes_over_from_one_that_is_withheld);
	tcase_add_test(tests, death_under_the_lock_returns_the_share);
	tcase_add_test(tests, processes_take_turns_on_a_named_buffer);
}
