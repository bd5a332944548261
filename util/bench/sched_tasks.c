/* Timing the scheduler's tasks, and a bare OpenCL queue. Each timed run follows a warm-up. */
#include <rdma/fi_ext_weft.h>
#include <stdio.h>
#include <string.h>

#include "endpoint.h"
#include "fail.h"
#include "sched/opencl/library.h"
#include "sched_work.h"
#include "timing.h"

#define RUNS 2

static struct fi_weft_sched_ops *ops;
static struct fid_weft_sched *sched;
static struct fid_cntr *done;
static uint64_t submitted;

/* The process ends after its measurement, so nothing is closed. */
static void open_scheduler(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	if (!hints)
		fail("no memory for hints");
	hints->fabric_attr->prov_name = strdup("weft");
	must(fi_getinfo, FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info);
	must(fi_fabric, info->fabric_attr, &fabric, NULL);
	must(fi_domain, fabric, info, &domain, NULL);
	must(fi_cntr_open, domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC}, &done, NULL);
	must(fi_open_ops, &domain->fid, FI_WEFT_SCHED_OPS, 0, (void **)&ops, NULL);
	must(ops->open, domain, &(struct fi_weft_sched_attr){.cntr = done}, &sched, NULL);
}

static struct fid_weft_buffer *open_buffer(void *base, size_t size)
{
	struct fid_weft_buffer *buffer;

	must(ops->buffer, sched, &(struct fi_weft_buffer_attr){base, size, NULL}, &buffer);
	return buffer;
}

static struct fid_weft_kernel *open_kernel(const char *name)
{
	struct fid_weft_kernel *kernel;
	char log[1024];

	if (ops->kernel(sched,
			&(struct fi_weft_kernel_attr){SCHED_KERNELS, name, NULL, log, sizeof(log)},
			&kernel))
		fail("%s", log);
	return kernel;
}

static void submit(const struct fi_weft_task *task, uint64_t *id)
{
	must(ops->submit, sched, task, id);
	submitted++;
}

static void await_all(void)
{
	must(fi_cntr_wait, done, submitted, -1);
}

static struct sample per_task(double start, size_t count)
{
	return (struct sample){.nanoseconds = (clock_seconds() - start) * 1e9 / count};
}

static struct sample repeat(const struct fi_weft_task *task, size_t count, uint64_t *id, bool waits)
{
	double start = 0;

	for (int run = 0; run < RUNS; run++) {
		start = clock_seconds();
		for (size_t i = 0; i < count; i++) {
			submit(task, id);
			if (waits)
				await_all();
		}
		await_all();
	}
	return per_task(start, count);
}

static int nothing(void *const *args, void *context)
{
	(void)args;
	(void)context;
	return 0;
}

struct sample time_independent(const char *variant)
{
	(void)variant;
	open_scheduler();
	return repeat(&(struct fi_weft_task){.function = nothing}, HOST_TASKS, NULL, false);
}

struct sample time_chain(const char *variant)
{
	uint64_t last = 0;

	(void)variant;
	open_scheduler();
	return repeat(&(struct fi_weft_task){.function = nothing, .after = &last, .after_count = 1},
		      HOST_TASKS, &last, false);
}

struct sample time_buffer(const char *variant)
{
	(void)variant;
	open_scheduler();

	const struct fi_weft_arg arg = {FI_WEFT_INOUT, .buffer = open_buffer(NULL, 64)};
	return repeat(&(struct fi_weft_task){.function = nothing, .args = &arg, .arg_count = 1},
		      HOST_TASKS, NULL, false);
}

struct sample time_wait(const char *variant)
{
	(void)variant;
	open_scheduler();
	return repeat(&(struct fi_weft_task){.function = nothing}, WAITED_TASKS, NULL, true);
}

static void check_words(const uint32_t *words)
{
	if (words[KERNEL_ITEMS - 1] != RUNS * KERNELS)
		fail("the kernels gave a wrong result");
}

struct sample time_kernels(const char *variant)
{
	uint32_t words[KERNEL_ITEMS] = {0};

	(void)variant;
	open_scheduler();

	const struct fi_weft_arg arg = {FI_WEFT_INOUT, .buffer = open_buffer(words, sizeof(words))};
	struct sample sample = repeat(&(struct fi_weft_task){.kernel = open_kernel("add"),
							     .global = {KERNEL_ITEMS},
							     .local = {KERNEL_ITEMS},
							     .args = &arg,
							     .arg_count = 1},
				      KERNELS, NULL, false);
	must(fi_close, &arg.buffer->fid);
	check_words(words);
	return sample;
}

struct sample time_bare_kernels(const char *variant)
{
	uint32_t words[KERNEL_ITEMS] = {0};
	const char *source = SCHED_KERNELS;
	const size_t items = KERNEL_ITEMS;
	cl_platform_id platform;
	cl_device_id device;
	double start = 0;

	(void)variant;
	if (!weft_opencl_load() || weft_cl.GetPlatformIDs(1, &platform, NULL) ||
	    weft_cl.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		fail("there is no OpenCL device");

	cl_context context = weft_cl.CreateContext(NULL, 1, &device, NULL, NULL, NULL);
	cl_command_queue queue = weft_cl.CreateCommandQueue(context, device, 0, NULL);
	cl_program program = weft_cl.CreateProgramWithSource(context, 1, &source, NULL, NULL);
	cl_int error = weft_cl.BuildProgram(program, 1, &device, "", NULL, NULL);
	cl_kernel kernel = weft_cl.CreateKernel(program, "add", NULL);
	cl_mem memory =
		weft_cl.CreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(words), words, NULL);

	error |= weft_cl.SetKernelArg(kernel, 0, sizeof(cl_mem), &memory);
	for (int run = 0; run < RUNS; run++) {
		start = clock_seconds();
		for (int i = 0; i < KERNELS; i++)
			error |= weft_cl.EnqueueNDRangeKernel(queue, kernel, 1, NULL, &items,
							      &items, 0, NULL, NULL);
		error |= weft_cl.EnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof(words), words,
						   0, NULL, NULL);
	}

	struct sample sample = per_task(start, KERNELS);
	if (error)
		fail("an OpenCL call failed");
	check_words(words);
	return sample;
}

static double bytes_moved(void)
{
	struct fi_weft_device_stats stats;
	double total = 0;

	for (size_t i = 0; !ops->stats(sched, i, &stats); i++)
		total += stats.bytes_in + stats.bytes_out;
	return total;
}

/* It ends with the result in host memory. */
static void multiply(struct fid_weft_kernel *kernel, matrices *m)
{
	struct fid_weft_buffer *buffer = open_buffer(m, sizeof(*m));
	const size_t size = sizeof((*m)[0][0]);

	for (size_t step = 0; step < PRODUCTS; step++) {
		size_t tile = step / TILES_PER_SIDE, k = step % TILES_PER_SIDE;
		size_t column = tile % TILES_PER_SIDE;
		const struct fi_weft_arg args[] = {
			{FI_WEFT_IN, buffer, (tile - column + k) * size, size, NULL},
			{FI_WEFT_IN, buffer, (TILES + k * TILES_PER_SIDE + column) * size, size,
			 NULL},
			{FI_WEFT_INOUT, buffer, (2 * TILES + tile) * size, size, NULL}};

		submit(&(struct fi_weft_task){.kernel = kernel,
					      .global = {TILE_SIDE},
					      .local = {PRODUCT_GROUP},
					      .args = args,
					      .arg_count = ARRAY_LENGTH(args)},
		       NULL);
	}
	await_all();
	must(fi_close, &buffer->fid);
}

struct sample time_product(const char *variant)
{
	static matrices m;
	struct sample sample = {0};
	char cap[16];

	snprintf(cap, sizeof(cap), "%dm", DEVICE_MIB);
	setenv("FI_WEFT_SCHED_MEMORY", cap, 1);
	setenv("FI_WEFT_SCHED_LEDGER", "weft_bench", 1);
	setenv("FI_WEFT_SCHED_POLICY", variant, 1);
	setenv("POCL_DEVICES", "pthread pthread", 0);
	open_scheduler();

	struct fid_weft_kernel *kernel = open_kernel("product");
	for (int run = 0; run < RUNS; run++) {
		fill_matrices(&m);

		double before = bytes_moved(), start = clock_seconds();
		multiply(kernel, &m);
		sample = per_task(start, PRODUCTS);
		sample.bytes_moved = bytes_moved() - before;
	}
	if (!product_is_right(&m))
		fail("the product is wrong");
	return sample;
}
