/* Order, failure and refusals, with host tasks on a machine that has no OpenCL. */
#include "rig.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void hide_opencl(void)
{
	setenv("OCL_ICD_VENDORS", "/dev/null", 1);
	set("WORKERS", "2");
}

static int fail_with_eio(void *const *args, void *context)
{
	(void)args;
	(void)context;
	return -FI_EIO;
}

struct journal {
	atomic_uint count;
	int entries[256];
};

static int note(void *const *args, void *context)
{
	struct journal *journal = context;

	journal->entries[journal->count++] = *(const int *)args[0];
	return 0;
}

START_TEST(nothing_starts_before_the_first_task)
{
	struct fi_weft_device device;
	atomic_uint calls = 0;
	struct fi_cq_entry entry;

	rig_open();
	open_buffer(NULL, 100);
	require_ok(rig.ops->device(rig.sched, 0, &device));
	require(device.type == FI_WEFT_HOST && device.elements == 2);
	require_equal(count_threads("weft-worker"), 0);
	SUBMIT(.function = count_call, .context = &calls, .flags = FI_COMPLETION);
	require_equal(count_threads("weft-worker"), 2);
	require_equal(count_threads("weft-opencl") + count_threads("weft-ledger"), 0);
	require_equal(fi_cq_sread(rig.cq, &entry, 1, NULL, PATIENCE_MS), 1);
	require(entry.op_context == &calls && calls == 1 && stats_of(0).tasks == 1);
	rig_close();
}
END_TEST

START_TEST(a_task_goes_through_its_states)
{
	atomic_bool go = false;
	atomic_uint calls = 0;

	rig_open();

	uint64_t first = SUBMIT(.function = hold, .context = &go);
	uint64_t second = SUBMIT(.function = count_call, .context = &calls, AFTER(first));
	uint64_t third = SUBMIT(.function = count_call, .context = &calls, AFTER(second, 0, first));
	require_equal(state_of(0), FI_WEFT_TASK_NONE);
	require_equal(state_of(first), FI_WEFT_TASK_EXEC_READY);
	require_equal(state_of(second), FI_WEFT_TASK_SCHED_READY);
	require_equal(state_of(third), FI_WEFT_TASK_WAIT);
	require_equal(rig.ops->cancel(rig.sched, first), -FI_EBUSY);
	require_equal(fi_close(&rig.sched->fid), -FI_EBUSY);
	require_equal(calls, 0);
	go = true;
	require_ok(await_all());
	require_equal(state_of(third), FI_WEFT_TASK_DONE);
	require_equal(rig.ops->cancel(rig.sched, third), -FI_ENOENT);

	SUBMIT(.function = count_call, .context = &calls, AFTER(first, third));
	require_ok(await_all());
	require_equal(calls, 3);
	rig_close();
}
END_TEST

START_TEST(a_failure_reaches_descendants_and_nothing_else)
{
	atomic_uint spared = 0, doomed = 0;
	atomic_bool go = false;
	uint64_t failed;

	rig_open();

	struct fid_weft_buffer *data = open_buffer(NULL, 100);
	uint64_t root = SUBMIT(.function = hold, .context = &go);
	failed = SUBMIT(.function = fail_with_eio, AFTER(root),
			ARGS(RANGE(OUT, data, 0, 10), RANGE(IN, data, 50, 10)));

	uint64_t child = SUBMIT(.function = count_call, .context = &doomed, AFTER(failed));
	SUBMIT(.function = count_call, .context = &doomed, AFTER(child, root));
	SUBMIT(.function = count_call, .context = &doomed, ARGS(RANGE(IN, data, 9, 5)));
	SUBMIT(.function = count_call, .context = &spared, AFTER(root));
	SUBMIT(.function = count_call, .context = &spared, ARGS(RANGE(INOUT, data, 10, 90)));
	if (_i)
		require_ok(rig.ops->cancel(rig.sched, failed));
	go = true;
	await_error(_i ? FI_ECANCELED : FI_EIO, NULL);
	for (int i = 0; i < 3; i++)
		require(strstr(await_error(FI_ECANCELED, &doomed), "depends on"));
	require_equal(await_all(), 4);

	/* It is the same long afterwards, until the range is written again. */
	for (int i = 0; i < 20; i++)
		SUBMIT(.type = FI_WEFT_SYNC);
	SUBMIT(.function = count_call, .context = &doomed, AFTER(failed));
	SUBMIT(.function = count_call, .context = &doomed, ARGS(RANGE(IN, data)));
	SUBMIT(.function = count_call, .context = &spared, ARGS(RANGE(OUT, data, 0, 10)));
	SUBMIT(.function = count_call, .context = &spared, ARGS(RANGE(IN, data)));
	require_equal(await_all(), 6);
	require(spared == 4 && doomed == 0);
	rig_close();
}
END_TEST

START_TEST(a_cancelled_task_still_orders_its_neighbours)
{
	atomic_bool go = false;
	atomic_uint calls = 0;

	rig_open();

	struct fid_weft_buffer *data = open_buffer(NULL, 8);
	SUBMIT(.function = hold, .context = &go, ARGS(RANGE(OUT, data)));

	uint64_t middle = SUBMIT(.function = fail_with_eio, ARGS(RANGE(OUT, data)));
	uint64_t last = SUBMIT(.function = count_call, .context = &calls, ARGS(RANGE(OUT, data)));
	require_ok(rig.ops->cancel(rig.sched, middle));
	await_error(FI_ECANCELED, NULL);
	require_equal(state_of(last), FI_WEFT_TASK_WAIT);
	require_equal(fi_close(&data->fid), -FI_EBUSY);
	go = true;
	require_equal(await_all(), 1);
	require_equal(calls, 1);
	rig_close();
}
END_TEST

START_TEST(a_chain_of_a_million_needs_no_deep_stack)
{
	enum {
		LENGTH = 1000000
	};
	atomic_uint calls = 0;

	rig_open_domain();
	require_ok(rig.ops->open(rig.domain, &(struct fi_weft_sched_attr){.cntr = rig.done},
				 &rig.sched, NULL));

	struct fid_cntr *gate = open_counter();
	uint64_t first = SUBMIT(.type = FI_WEFT_SYNC, AT(gate, 1)), last = first;
	/* Those with no function end within the call that releases them. */
	for (int i = 1; i < LENGTH; i++)
		last = i % 1000 ? SUBMIT(.type = FI_WEFT_SYNC, AFTER(last))
				: SUBMIT(.function = count_call, .context = &calls, AFTER(last));
	require_ok(_i ? rig.ops->cancel(rig.sched, first) : fi_cntr_add(gate, 1));
	require_equal(await_all(), _i ? LENGTH : 0);
	require_equal(calls, _i ? 0 : LENGTH / 1000 - 1);
	require_ok(fi_close(&gate->fid));
	rig_close();
}
END_TEST

START_TEST(priority_goes_first_and_then_age)
{
	static const unsigned priorities[] = {0, 3, 7, 3, 0};
	static const int order[] = {2, 1, 3, 0, 4};
	struct journal journal = {0};
	atomic_bool go = false;

	set("CLASS", _i ? "fifo" : "fffs");
	set("WORKERS", "1");
	rig_open();
	SUBMIT(.function = hold, .context = &go);
	for (int i = 0; i < (int)count_of(order); i++)
		SUBMIT(.function = note, .context = &journal, .priority = priorities[i],
		       ARGS(VALUE(int, i)));
	go = true;
	require_ok(await_all());
	ck_assert_mem_eq(journal.entries, order, sizeof(order));
	rig_close();
}
END_TEST

/* One worker is held throughout, so there is always room for a small task and never for the large.
 */
START_TEST(small_tasks_pass_a_large_one_only_for_a_while)
{
	const unsigned may_pass = _i ? 0 : 32;
	struct journal journal = {0};
	atomic_bool go = false;

	set("CLASS", _i ? "fifo" : "fffs");
	rig_open();
	SUBMIT(.function = hold, .context = &go);
	SUBMIT(.function = note, .context = &journal, .elements = 2, ARGS(VALUE(int, -1)));
	for (int i = 0; i < 200; i++)
		SUBMIT(.function = note, .context = &journal, ARGS(VALUE(int, i)));
	require_ok(fi_cntr_wait(rig.done, may_pass, PATIENCE_MS));
	go = true;
	require_ok(await_all());
	require_equal(journal.entries[may_pass], -1);
	rig_close();
}
END_TEST

START_TEST(thresholds_hold_a_task_and_errors_fail_it)
{
	atomic_uint calls = 0;

	rig_open();

	struct fid_cntr *gate = open_counter(), *own = open_counter();
	uint64_t id = SUBMIT(.function = count_call, .context = &calls, AT(gate, 2), .cntr = own);
	SUBMIT(.function = count_call, .context = &calls, AT(own, 1));
	SUBMIT(.function = fail_with_eio, AT(gate, 3));
	SUBMIT(.function = fail_with_eio, AT(gate, 100));
	require_ok(fi_cntr_add(gate, 1));
	require_equal(state_of(id), FI_WEFT_TASK_WAIT);
	require_ok(fi_cntr_add(gate, 1));
	require_ok(fi_cntr_wait(rig.done, 1, PATIENCE_MS));
	require(calls == 2 && fi_cntr_read(own) == 1);
	require_ok(fi_cntr_adderr(gate, 1));
	require(strstr(await_error(FI_ECANCELED, NULL), "counter"));
	require_equal(fi_close(&gate->fid), -FI_EBUSY);
	require_ok(rig.ops->cancel(rig.sched, FI_WEFT_EVERY_TASK));
	require_equal(await_all(), 2);
	require_ok(fi_close(&gate->fid));
	require_ok(fi_close(&rig.sched->fid));
	rig.sched = NULL;
	require_ok(fi_close(&own->fid));
	rig_close();
}
END_TEST

START_TEST(a_task_wakes_a_descriptor)
{
	struct pollfd waiting = {.events = POLLIN};
	atomic_bool go = false;
	struct fi_cq_entry entry;

	rig.auto_progress = _i;
	rig_open();
	require_ok(fi_control(&rig.cq->fid, FI_GETWAIT, &waiting.fd));
	SUBMIT(.function = hold, .context = &go, .flags = FI_COMPLETION);
	require_ok(fi_trywait(rig.fabric, (struct fid *[]){&rig.cq->fid}, 1));
	require_equal(poll(&waiting, 1, 0), 0);
	go = true;
	require_equal(poll(&waiting, 1, PATIENCE_MS), 1);
	require_equal(fi_cq_read(rig.cq, &entry, 1), 1);
	rig_close();
}
END_TEST

START_TEST(without_opencl_kernels_are_refused_and_copies_run)
{
	struct fid_weft_kernel *kernel;
	struct fi_weft_device device;
	char log[200], text[] = "abcdef";

	rig_open();
	require_equal(rig.ops->device(rig.sched, 1, &device), -FI_ENODEV);
	require_equal(
		rig.ops->kernel(rig.sched,
				&(struct fi_weft_kernel_attr){"", "k", NULL, log, sizeof(log)},
				&kernel),
		-FI_ENODEV);
	require(strstr(log, "needs an OpenCL device"));

	struct fid_weft_buffer *data = open_buffer(text, 6);
	struct fi_weft_task copy = {.type = FI_WEFT_COPY,
				    ARGS(RANGE(IN, data, 0, 2), RANGE(OUT, data, 4))};
	submit(&copy);
	require_ok(await_all());
	ck_assert_str_eq(text, "abcdab");
	copy.device_types = FI_WEFT_OPENCL;
	require_equal(rig.ops->submit(rig.sched, &copy, NULL), -FI_ENODEV);
	rig_close();
}
END_TEST

START_TEST(bad_tasks_are_refused_and_change_nothing)
{
	struct fid_weft_buffer *other;
	uint8_t bytes[100];
	atomic_uint calls = 0;

	rig_open();

	struct fid_weft_buffer *data = open_buffer(bytes, 90);
#define REFUSED(error, ...) require_equal(TRY(.function = fail_with_eio, __VA_ARGS__), -(error))
	require_equal(TRY(0), -FI_EINVAL);
	require_equal(TRY(.type = FI_WEFT_FABRIC), -FI_EINVAL);
	require_equal(TRY(.type = 9), -FI_EINVAL);
	require_equal(
		TRY(.type = FI_WEFT_COPY, ARGS(RANGE(IN, data, 0, 9), RANGE(OUT, data, 10, 8))),
		-FI_EINVAL);
	require_equal(rig.ops->submit(rig.sched, NULL, NULL), -FI_EINVAL);
	require_equal(rig.ops->submit(NULL, &(struct fi_weft_task){0}, NULL), -FI_EINVAL);
	REFUSED(FI_E2BIG, .elements = 3, ARGS(RANGE(OUT, data), {FI_WEFT_SCRATCH, .size = 9}));
	REFUSED(FI_EBADFLAGS, .flags = FI_INJECT);
	REFUSED(FI_EINVAL, .priority = 8);
	REFUSED(FI_EINVAL, .device_types = FI_WEFT_OPENCL);
	REFUSED(FI_EINVAL, .kernel = (struct fid_weft_kernel *)data);
	REFUSED(FI_EINVAL, .arg_count = 1);
	REFUSED(FI_EINVAL, .threshold_count = 1);
	REFUSED(FI_EINVAL, AT(NULL, 1));
	REFUSED(FI_EINVAL, AFTER(UINT64_C(1) << 50), ARGS(RANGE(OUT, data)));
	REFUSED(FI_EINVAL, ARGS(RANGE(OUT, data), RANGE(IN, NULL)));
	REFUSED(FI_EINVAL, ARGS(RANGE(IN, data, 90)));
	REFUSED(FI_EINVAL, ARGS(RANGE(IN, data, 1, SIZE_MAX)));
	REFUSED(FI_EINVAL, ARGS(RANGE(IN, data, 0, 10), RANGE(OUT, data, 9, 10)));
	REFUSED(FI_EINVAL, ARGS({.size = 4}));
	require_equal(rig.ops->cancel(rig.sched, 12345), -FI_EINVAL);
	require_equal(rig.ops->buffer(rig.sched, &(struct fi_weft_buffer_attr){bytes + 89, 5, NULL},
				      &other),
		      -FI_EADDRINUSE);
	require_equal(rig.ops->buffer(rig.sched, &(struct fi_weft_buffer_attr){0}, &other),
		      -FI_EINVAL);

	SUBMIT(.function = count_call, .context = &calls, ARGS(RANGE(IN, data)));
	require_ok(await_all());
	require_equal(calls, 1);

	pid_t child = fork();
	int status;
	if (!child)
		_exit(TRY(.type = FI_WEFT_SYNC) != -FI_EOPBADSTATE);
	require(waitpid(child, &status, 0) == child && !status);
	rig_close();
}
END_TEST

START_TEST(a_bad_policy_is_refused)
{
	static const char *const names[] = {"CLASS", "POLICY", "EVICTION", "TRACE"};

	set(names[_i], "/dev/null/best");
	rig_open_domain();
	require_equal(rig.ops->open(rig.domain, &(struct fi_weft_sched_attr){.cq = rig.cq},
				    &rig.sched, NULL),
		      _i < 3 ? -FI_EINVAL : -ENOTDIR);
	rig_close();
}
END_TEST

START_TEST(a_name_stays_text_in_the_trace)
{
	char folder[] = "/tmp/weft-trace-XXXXXX", path[100], text[4096] = "";
	atomic_uint calls = 0;

	require(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/t", folder);
	set("TRACE", path);
	rig_open();
	SUBMIT(.function = count_call, .context = &calls,
	       .name = "a\"},\n\\%s\xc3\xa9\xff\xed\xa0\x80");
	require_ok(await_all());
	rig_close();
	snprintf(path, sizeof(path), "%s/t.%d.0.json", folder, getpid());

	FILE *file = fopen(path, "r");
	require(file && fread(text, 1, sizeof(text) - 1, file));
	fclose(file);
	require(!unlink(path) && !rmdir(folder));
	require(strstr(
		text,
		"\"name\":\"a\\u0022},\\u000a\\u005c%s\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\","));
}
END_TEST

void graph_suite(SRunner *runner)
{
	TCase *tests = add_suite(runner, "graph");

	tcase_add_checked_fixture(tests, hide_opencl, NULL);
	tcase_add_test(tests, nothing_starts_before_the_first_task);
	tcase_add_test(tests, a_task_goes_through_its_states);
	tcase_add_loop_test(tests, a_failure_reaches_descendants_and_nothing_else, 0, 2);
	tcase_add_test(tests, a_cancelled_task_still_orders_its_neighbours);
	tcase_add_loop_test(tests, priority_goes_first_and_then_age, 0, 2);
	tcase_add_loop_test(tests, small_tasks_pass_a_large_one_only_for_a_while, 0, 2);
	tcase_add_test(tests, thresholds_hold_a_task_and_errors_fail_it);
	tcase_add_loop_test(tests, a_task_wakes_a_descriptor, 0, 2);
	tcase_add_test(tests, without_opencl_kernels_are_refused_and_copies_run);
	tcase_add_test(tests, bad_tasks_are_refused_and_change_nothing);
	tcase_add_loop_test(tests, a_bad_policy_is_refused, 0, 4);
	tcase_add_test(tests, a_name_stays_text_in_the_trace);

	tests = add_suite(runner, "chain");
	tcase_add_loop_test(tests, a_chain_of_a_million_needs_no_deep_stack, 0, 2);
}
