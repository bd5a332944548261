/* Fabric operations as tasks, on an endpoint that talks to itself. */
#include "rig.h"

#include <rdma/fi_cm.h>
#include <string.h>

static struct fid_av *av;
static struct fid_ep *ep;
static uint64_t tag;

static void open_endpoint(bool auto_progress)
{
	uint8_t name[256];
	size_t size = sizeof(name);

	rig.auto_progress = auto_progress;
	rig_open();
	require_ok(fi_av_open(rig.domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
	require_ok(fi_endpoint(rig.domain, rig.info, &ep, NULL));
	require_ok(fi_ep_bind(ep, &av->fid, 0));
	require_ok(fi_enable(ep));
	require_ok(fi_getname(&ep->fid, name, &size));
	require_equal(fi_av_insert(av, name, 1, NULL, 0, NULL), 1);
}

static void close_endpoint(void)
{
	require_ok(fi_close(&ep->fid));
	require_ok(fi_close(&av->fid));
}

#define MESSAGE(op_type_, base, size, ...) \
	.type = FI_WEFT_FABRIC, .work = &(struct fi_deferred_work) \
	{ \
		.op_type = (op_type_), .op.tagged = &(struct fi_op_tagged) \
		{ \
			.ep = ep, \
			.msg = {.msg_iov = &(struct iovec){base, size}, \
				.iov_count = 1, \
				.tag = tag}, \
			__VA_ARGS__ \
		} \
	}

static int add_on_host(void *const *args, void *context)
{
	uint32_t *words = args[0];

	(void)context;
	for (int i = 0; i < 64; i++)
		words[i] += *(const uint32_t *)args[1];
	return 0;
}

static int raise_flag(void *const *args, void *context)
{
	(void)args;
	*(atomic_bool *)context = true;
	return 0;
}

/* Each round computes on the first half, and sends part of it to the second. */
static void run_rounds(struct fid_weft_kernel *kernel)
{
	uint32_t words[2][64] = {0};
	struct fid_weft_buffer *data = open_buffer(words, sizeof(words));
	struct fid_cntr *start = open_counter();
	atomic_bool over = false;

	SUBMIT(.type = FI_WEFT_SYNC, AT(start, 1), ARGS(RANGE(INOUT, data)));
	for (int round = 0; round < 50; round++) {
		int from = round % 2;

		/* Nothing orders one round's receive before the next one's. */
		tag = round;
		for (int half = 0; half < 2; half++)
			SUBMIT(.kernel = kernel, .function = kernel ? NULL : add_on_host,
			       .global = {64},
			       ARGS(RANGE(INOUT, data, half * sizeof(*words), sizeof(*words)),
				    VALUE(uint32_t, half == from)));
		SUBMIT(MESSAGE(FI_OP_TSEND, words[from], 10 * sizeof(uint32_t)));
		SUBMIT(MESSAGE(FI_OP_TRECV, words[!from], 20 * sizeof(uint32_t)));
	}
	SUBMIT(.function = raise_flag, .context = &over, ARGS(RANGE(IN, data)));
	require_ok(fi_cntr_add(start, 1));
	/* No call is needed from here on. */
	while (rig.auto_progress && !over)
		nap();
	require_ok(await_all());
	for (int i = 0; i < 128; i++)
		require_equal(words[i / 64][i % 64], i % 64 < 10 ? 50 : 25);
	require_ok(fi_close(&start->fid));
	rig_close_objects();
}

START_TEST(messages_join_host_tasks)
{
	open_endpoint(_i);
	run_rounds(NULL);
	close_endpoint();
	rig_close();
}
END_TEST

START_TEST(messages_join_kernels)
{
	open_endpoint(_i);
	run_rounds(open_kernel("add"));
	close_endpoint();
	rig_close();
}
END_TEST

START_TEST(an_access_and_a_count_are_tasks)
{
	uint64_t target = 5, words[2] = {2, 0};
	struct fid_mr *region = NULL;

	open_endpoint(false);
	require_ok(fi_mr_reg(rig.domain, &target, sizeof(target), FI_REMOTE_READ | FI_REMOTE_WRITE,
			     0, 1, 0, &region, NULL));

	struct fid_cntr *counter = open_counter();
	struct fid_weft_buffer *data = open_buffer(words, sizeof(words));
	uint64_t address =
		rig.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)&target : 0;
	struct fi_op_fetch_atomic sum = {ep,
					 {&(struct fi_ioc){&words[0], 1}, NULL, 1, 0,
					  &(struct fi_rma_ioc){address, 1, fi_mr_key(region)}, 1,
					  FI_UINT64, FI_SUM, NULL, 0},
					 {&(struct fi_ioc){&words[1], 1}, NULL, 1},
					 0};
	uint64_t last = 0;
	for (int i = 0; i < 3; i++) {
		SUBMIT(.type = FI_WEFT_FABRIC,
		       .work = &(struct fi_deferred_work){.op_type = FI_OP_FETCH_ATOMIC,
							  .op.fetch_atomic = &sum});
		last = SUBMIT(.type = FI_WEFT_COPY,
			      ARGS(RANGE(IN, data, 8), RANGE(OUT, data, 0, 8)));
	}
	SUBMIT(.type = FI_WEFT_FABRIC, AFTER(last),
	       .work = &(struct fi_deferred_work){.op_type = FI_OP_CNTR_SET,
						  .op.cntr = &(struct fi_op_cntr){counter, 9}});
	require_ok(await_all());
	require(target == 19 && words[0] == 12 && fi_cntr_read(counter) == 9);
	require_ok(fi_close(&counter->fid));
	require_ok(fi_close(&region->fid));
	close_endpoint();
	rig_close();
}
END_TEST

START_TEST(a_receive_that_fails_fails_its_readers)
{
	enum {
		TRUNCATED,
		CANCELLED,
		ALL_CANCELLED,
		CLOSED
	};
	atomic_uint calls = 0;
	char bytes[8];

	open_endpoint(false);

	struct fid_weft_buffer *data = open_buffer(bytes, sizeof(bytes));
	uint64_t id = SUBMIT(MESSAGE(FI_OP_TRECV, bytes, 4));
	SUBMIT(MESSAGE(FI_OP_TSEND, bytes, 4));
	SUBMIT(.function = count_call, .context = &calls, ARGS(RANGE(IN, data)));
	if (_i == TRUNCATED)
		SUBMIT(MESSAGE(FI_OP_TSEND, "too long", 8));
	else if (_i == CLOSED)
		close_endpoint();
	else
		require_ok(rig.ops->cancel(rig.sched, _i == CANCELLED ? id : FI_WEFT_EVERY_TASK));
	if (_i == TRUNCATED)
		require(strstr(await_error(FI_ETRUNC, NULL), "longer than the buffer"));
	require_equal(await_all(), 3);
	require_equal(calls, 0);
	if (_i != CLOSED)
		close_endpoint();
	rig_close();
}
END_TEST

START_TEST(bad_operations_are_refused)
{
	char bytes[8] = "";

	open_endpoint(false);
	open_buffer(bytes + 2, 4);
	require_equal(TRY(MESSAGE(FI_OP_TSEND, bytes, 4)), -FI_EINVAL);
	require_equal(TRY(MESSAGE(FI_OP_TSEND, bytes + 4, 4)), -FI_EINVAL);
	require_equal(TRY(MESSAGE(FI_OP_TSEND, bytes + 2, 4, .flags = FI_INJECT)), -FI_EBADFLAGS);
	require_equal(TRY(MESSAGE(99, bytes, 1)), -FI_ENOSYS);
	close_endpoint();
	require_ok(await_all());
	rig_close();
}
END_TEST

void fabric_suite(SRunner *runner)
{
	TCase *tests = add_suite(runner, "fabric");

	tcase_add_loop_test(tests, messages_join_host_tasks, 0, 2);
	tcase_add_test(tests, an_access_and_a_count_are_tasks);
	tcase_add_loop_test(tests, a_receive_that_fails_fails_its_readers, 0, 4);
	tcase_add_test(tests, bad_operations_are_refused);
	tcase_add_loop_test(add_suite(runner, "fabric_kernels"), messages_join_kernels, 0, 2);
}
