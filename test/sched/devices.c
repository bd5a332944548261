/* Kernels, residency and eviction, on two OpenCL devices. */
#include "rig.h"
#include "sched/opencl/library.h"

#include <string.h>

#define TILE (16 * WEFT_KIB)
#define TILE_WORDS (TILE / sizeof(uint32_t))

static uint32_t tiles[8][TILE_WORDS];
static struct fid_weft_buffer *data;
static struct fid_weft_kernel *add;

/* Each device has room for two tiles. */
static void open_tiles(const char *policy)
{
	set("POLICY", policy);
	set("MEMORY", "32k");
	rig_open();
	data = open_buffer(tiles, sizeof(tiles));
	add = open_kernel("add");
}

static uint64_t add_to(size_t tile, uint32_t amount)
{
	return SUBMIT(.kernel = add, .global = {TILE_WORDS},
		      ARGS(RANGE(INOUT, data, tile * TILE, TILE), VALUE(uint32_t, amount)));
}

static void add_and_wait(size_t tile, uint32_t amount)
{
	add_to(tile, amount);
	require_ok(await_all());
}

static void require_tile(size_t tile, uint32_t value)
{
	for (size_t i = 0; i < TILE_WORDS; i++)
		require_equal(tiles[tile][i], value);
}

START_TEST(devices_are_listed_under_distinct_ids)
{
	struct fi_weft_device first, second;

	open_tiles("earliest");
	require_ok(rig.ops->device(rig.sched, 1, &first));
	require_ok(rig.ops->device(rig.sched, 2, &second));
	require(first.type == FI_WEFT_OPENCL && first.memory == 2 * TILE && first.elements);
	ck_assert_str_ne(first.id, second.id);
	require_equal(count_threads("weft-opencl") + count_threads("weft-ledger"), 0);
	rig_close();
}
END_TEST

START_TEST(a_chain_stays_where_its_data_is)
{
	open_tiles(_i ? "hybrid" : "earliest");
	for (int i = 0; i < 100; i++)
		add_and_wait(0, 1);
	require_tile(0, 0);
	SUBMIT(.type = FI_WEFT_SYNC, ARGS(RANGE(IN, data, 40, 4)));
	require_ok(await_all());
	require(tiles[0][9] == 0 && tiles[0][10] == 100);

	struct fi_weft_device_stats stats = stats_of(1);
	require(stats.tasks == 100 && stats.hits == 99 && stats.misses == 1 && stats.busy_ns);
	require(stats.bytes_in == TILE && stats.bytes_out == 4 && stats.memory_held == TILE);

	/* A change on the host reaches the device, and only that part moves. */
	SUBMIT(.type = FI_WEFT_SYNC, ARGS(RANGE(INOUT, data, 40, 4)));
	require_ok(await_all());
	tiles[0][10] = 7;
	add_and_wait(0, 1);
	require_equal(stats_of(1).bytes_in, TILE + 4);
	rig_close();
	require(tiles[0][9] == 101 && tiles[0][10] == 8);
}
END_TEST

START_TEST(eviction_keeps_other_devices_copies_and_the_only_valid_bytes)
{
	/* Even turns are the first device's, and odd ones the second's. */
	static const size_t turns[] = {0, 7, 1, 7, 2, 7, 1, 7, 3, 7, 1, 7};

	open_tiles("round_robin");
	for (size_t i = 0; i < count_of(turns); i++)
		add_and_wait(turns[i], 1);

	struct fi_weft_device_stats first = stats_of(1), second = stats_of(2);
	require(first.evictions == 2 && first.bytes_out == 2 * TILE && first.hits == 2);
	require(second.evictions == 0 && second.bytes_out == 0 && second.bytes_in == TILE);
	require_tile(0, 1);
	require_tile(2, 1);
	require_tile(1, 0);
	rig_close();
	require_tile(1, 3);
	require_tile(7, 6);
}
END_TEST

START_TEST(eviction_spares_what_a_task_references)
{
	open_tiles("first_fit");

	struct fid_weft_kernel *kernel = open_kernel("stir");
	add_and_wait(0, 1);
	add_and_wait(1, 1);
	/* Its input is the least recently used, and its output needs room. */
	SUBMIT(.kernel = kernel, .global = {1},
	       ARGS(RANGE(IN, data, 0, TILE), RANGE(OUT, data, 2 * TILE, TILE),
		    VALUE(struct mix, TILE, TILE, 0, 0)));
	require_ok(await_all());
	require(stats_of(1).evictions == 1 && stats_of(1).bytes_in == 2 * TILE);
	require_tile(0, 0);
	require_tile(1, 1);
	rig_close();
	require_equal(*(uint8_t *)tiles[2], 3);
}
END_TEST

START_TEST(a_loop_over_too_much_data_keeps_what_comes_next)
{
	atomic_bool go = false;

	setenv("POCL_DEVICES", "pthread", 1);
	set("EVICTION", _i ? "lru" : "furthest");
	open_tiles("earliest");

	uint64_t last = SUBMIT(.function = hold, .context = &go);
	for (size_t i = 0; i < 12; i++)
		last = SUBMIT(.type = FI_WEFT_SYNC,
			      AFTER(SUBMIT(.kernel = add, .global = {TILE_WORDS}, AFTER(last),
					   ARGS(RANGE(INOUT, data, i % 3 * TILE, TILE),
						VALUE(uint32_t, 1)))));
	go = true;
	require_ok(await_all());
	require_equal(stats_of(1).bytes_in, (_i ? 12 : 7) * TILE);
	rig_close();
	for (size_t tile = 0; tile < 3; tile++)
		require_tile(tile, 4);
}
END_TEST

START_TEST(a_task_that_needs_a_whole_device_is_not_starved)
{
	atomic_uint large_ran = 0;

	open_tiles("first_fit");
	for (size_t i = 0; !large_ran; i++) {
		require(i < 100000);
		SUBMIT(.kernel = add, .global = {TILE_WORDS},
		       ARGS(RANGE(INOUT, data, i % 6 * TILE, TILE), VALUE(uint32_t, 1)));
		if (i == 20)
			SUBMIT(.function = count_call, .context = &large_ran,
			       AFTER(SUBMIT(.kernel = add, .global = {TILE_WORDS},
					    ARGS(RANGE(INOUT, data, 6 * TILE),
						 VALUE(uint32_t, 1)))));
		if (i > 50)
			require_ok(fi_cntr_wait(rig.done, i - 50, PATIENCE_MS));
	}
	require_ok(await_all());
	rig_close();
	require_tile(6, 1);
}
END_TEST

START_TEST(inputs_are_fetched_while_a_parent_runs)
{
	atomic_bool go = false;

	open_tiles("first_fit");

	uint64_t parent = SUBMIT(.function = hold, .context = &go);
	uint64_t child = SUBMIT(.kernel = add, .global = {TILE_WORDS}, AFTER(parent),
				ARGS(RANGE(INOUT, data, 0, 2 * TILE), VALUE(uint32_t, 1)));
	while (stats_of(1).bytes_in < 2 * TILE)
		nap();
	/* What was fetched for it keeps no other task from running. */
	add_to(5, 1);
	require_ok(fi_cntr_wait(rig.done, 1, PATIENCE_MS));
	require(stats_of(1).tasks == 1 && state_of(child) == FI_WEFT_TASK_SCHED_READY);
	go = true;
	require_ok(await_all());
	rig_close();
	require_tile(0, 1);
}
END_TEST

START_TEST(scratch_and_local_memory_are_arguments)
{
	open_tiles("earliest");

	struct fid_weft_kernel *reverse = open_kernel("reverse");
	for (uint32_t i = 0; i < 8; i++)
		tiles[0][i] = i;
	for (int i = 0; i < 5; i++)
		SUBMIT(.kernel = reverse, .global = {8}, .local = {8},
		       ARGS(RANGE(INOUT, data, 0, 32), {FI_WEFT_SCRATCH, .size = TILE},
			    {FI_WEFT_LOCAL, .size = 32}));
	require_ok(await_all());
	rig_close();
	for (uint32_t i = 0; i < 8; i++)
		require_equal(tiles[0][i], 32 * (7 - i));
}
END_TEST

START_TEST(a_kernel_that_does_not_build_gives_its_log)
{
	struct fid_weft_kernel *kernel;
	char log[4096];
	struct fi_weft_kernel_attr attr = {"kernel void k(void) { misspelt = 1; }", "k", NULL, log,
					   sizeof(log)};

	rig_open();
	require_equal(rig.ops->kernel(rig.sched, &attr, &kernel), -FI_EINVAL);
	require(strstr(log, "misspelt") && strstr(log, "CL_BUILD_PROGRAM_FAILURE"));
	attr.source = "kernel void other(void) {}";
	require_equal(rig.ops->kernel(rig.sched, &attr, &kernel), -FI_EINVAL);
	require(strstr(log, "CL_INVALID_KERNEL_NAME"));
	attr.log_size = 5;
	require_equal(rig.ops->kernel(rig.sched, &attr, &kernel), -FI_EINVAL);
	require_equal(strlen(log), 4);
	rig_close();
}
END_TEST

START_TEST(bad_launches_are_refused)
{
	open_tiles("earliest");

#define TILE_ARGS ARGS(RANGE(INOUT, data, 0, TILE), VALUE(uint32_t, 1))
#define REFUSED(error, ...) require_equal(TRY(.kernel = add, __VA_ARGS__), -(error))
	REFUSED(FI_E2BIG, .global = {1},
		ARGS(RANGE(INOUT, data, 0, 2 * TILE + 1), VALUE(uint32_t, 1)));
	REFUSED(FI_E2BIG, .global = {1}, .elements = 1000000, TILE_ARGS);
	REFUSED(FI_E2BIG, .global = {1 << 20}, .local = {1 << 20}, TILE_ARGS);
	REFUSED(FI_EINVAL, TILE_ARGS);
	REFUSED(FI_EINVAL, .global = {1, 0, 1}, TILE_ARGS);
	REFUSED(FI_EINVAL, .global = {10}, .local = {4}, TILE_ARGS);
	REFUSED(FI_EINVAL, .global = {4, 4}, .local = {4}, TILE_ARGS);
	REFUSED(FI_EINVAL, .global = {1}, ARGS(RANGE(INOUT, data, 0, TILE)));
	REFUSED(FI_EINVAL, .global = {1}, ARGS(VALUE(uint64_t, 1), VALUE(uint32_t, 1)));
	add_and_wait(0, 1);
	rig_close();
	require_tile(0, 1);
}
END_TEST

START_TEST(a_failed_launch_stops_the_kernels_queued_behind_it)
{
	open_tiles("first_fit");

	struct fid_cntr *gate = open_counter();
	SUBMIT(.type = FI_WEFT_SYNC, AT(gate, 1), ARGS(RANGE(INOUT, data)));
	add_to(0, 1);
	SUBMIT(.kernel = add, .global = {1}, .context = gate,
	       ARGS(RANGE(INOUT, data, 0, TILE), VALUE(uint64_t, 1)));
	for (int i = 0; i < 10; i++)
		add_to(0, 1);
	add_to(1, 5);
	require_equal(fi_close(&add->fid), -FI_EBUSY);
	require_ok(fi_cntr_add(gate, 1));
	require(strstr(await_error(FI_EINVAL, gate), "CL_INVALID_ARG_SIZE"));
	require_equal(await_all(), 11);
	require_ok(fi_close(&gate->fid));
	rig_close();
	require_tile(0, 1);
	require_tile(1, 5);
}
END_TEST

static cl_int refuse_to_read(cl_command_queue queue, cl_mem memory, cl_bool blocks, size_t offset,
			     size_t size, void *to, cl_uint count, const cl_event *after,
			     cl_event *event)
{
	(void)queue, (void)memory, (void)blocks, (void)offset, (void)size, (void)to, (void)count;
	(void)after, (void)event;
	return CL_OUT_OF_RESOURCES;
}

START_TEST(a_device_that_fails_loses_only_its_own_data)
{
	open_tiles("first_fit");
	add_and_wait(0, 1);

	__typeof__(weft_cl.EnqueueReadBuffer) real = weft_cl.EnqueueReadBuffer;
	weft_cl.EnqueueReadBuffer = refuse_to_read;
	for (int i = 0; i < 2; i++) {
		SUBMIT(.type = FI_WEFT_SYNC, ARGS(RANGE(IN, data, 0, TILE)));
		require(strstr(await_error(FI_EIO, NULL), "device"));
	}
	weft_cl.EnqueueReadBuffer = real;
	add_to(1, 4);
	require_equal(await_all(), 2);
	require_equal(stats_of(2).tasks, 1);
	require_equal(fi_close(&data->fid), -FI_EIO);
	rig.opened[0] = rig.opened[--rig.opened_count];
	rig_close();
	require_tile(1, 4);
}
END_TEST

void devices_suite(SRunner *runner)
{
	TCase *tests = add_suite(runner, "devices");

	tcase_add_test(tests, devices_are_listed_under_distinct_ids);
	tcase_add_loop_test(tests, a_chain_stays_where_its_data_is, 0, 2);
	tcase_add_test(tests, eviction_keeps_other_devices_copies_and_the_only_valid_bytes);
	tcase_add_test(tests, eviction_spares_what_a_task_references);
	tcase_add_loop_test(tests, a_loop_over_too_much_data_keeps_what_comes_next, 0, 2);
	tcase_add_test(tests, a_task_that_needs_a_whole_device_is_not_starved);
	tcase_add_test(tests, inputs_are_fetched_while_a_parent_runs);
	tcase_add_test(tests, scratch_and_local_memory_are_arguments);
	tcase_add_test(tests, a_kernel_that_does_not_build_gives_its_log);
	tcase_add_test(tests, bad_launches_are_refused);
	tcase_add_test(tests, a_failed_launch_stops_the_kernels_queued_behind_it);
	tcase_add_test(tests, a_device_that_fails_loses_only_its_own_data);
}
