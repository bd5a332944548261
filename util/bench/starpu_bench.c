/* The work of "weft_bench sched" on StarPU 1.3. Prints one row of the same CSV. */
#define CL_TARGET_OPENCL_VERSION 120
#include <starpu.h>
#include <stdbool.h>
#include <string.h>

#include "fail.h"
#include "sched_work.h"

#define RUNS 2
#define must(call) ((call) ? fail("%s failed", #call) : (void)0)

static struct starpu_opencl_program program;
static cl_kernel kernels[STARPU_NMAXWORKERS];
static uint32_t words[KERNEL_ITEMS];
static matrices m;

static void nothing(void **buffers, void *argument)
{
	(void)buffers;
	(void)argument;
}

static void launch(void **buffers, const char *name, cl_uint count, size_t items, size_t group)
{
	int worker = starpu_worker_get_id(), device = starpu_worker_get_devid(worker);
	cl_command_queue queue;

	if (!kernels[worker])
		must(starpu_opencl_load_kernel(&kernels[worker], &queue, &program, name, device));
	starpu_opencl_get_current_queue(&queue);
	for (cl_uint i = 0; i < count; i++) {
		cl_mem memory = (cl_mem)STARPU_VECTOR_GET_DEV_HANDLE(buffers[i]);

		must(clSetKernelArg(kernels[worker], i, sizeof(cl_mem), &memory));
	}
	must(clEnqueueNDRangeKernel(queue, kernels[worker], 1, NULL, &items, &group, 0, NULL,
				    NULL));
}

static void add(void **buffers, void *argument)
{
	(void)argument;
	launch(buffers, "add", 1, KERNEL_ITEMS, KERNEL_ITEMS);
}

static void product(void **buffers, void *argument)
{
	(void)argument;
	launch(buffers, "product", 3, TILE_SIDE, PRODUCT_GROUP);
}

static struct starpu_perfmodel model = {.type = STARPU_HISTORY_BASED, .symbol = "product"};
static struct starpu_codelet empty = {.cpu_funcs = {nothing}};
static struct starpu_codelet writing = {
	.cpu_funcs = {nothing}, .nbuffers = 1, .modes = {STARPU_RW}};
static struct starpu_codelet adding = {.opencl_funcs = {add},
				       .opencl_flags = {STARPU_OPENCL_ASYNC},
				       .nbuffers = 1,
				       .modes = {STARPU_RW}};
static struct starpu_codelet multiplying = {.opencl_funcs = {product},
					    .opencl_flags = {STARPU_OPENCL_ASYNC},
					    .nbuffers = 3,
					    .modes = {STARPU_R, STARPU_R, STARPU_RW},
					    .model = &model};

static void repeat(struct starpu_codelet *codelet, size_t count, bool chained, bool waits)
{
	struct starpu_task *task = starpu_task_create();
	starpu_data_handle_t handle;

	starpu_vector_data_register(&handle, STARPU_MAIN_RAM, (uintptr_t)words, KERNEL_ITEMS,
				    sizeof(*words));
	for (size_t i = 0; i < count; i++) {
		/* A dependency is declared before its parent is submitted, and so may be freed. */
		struct starpu_task *next = i + 1 < count ? starpu_task_create() : NULL;

		if (chained && next)
			starpu_task_declare_deps_array(next, 1, &task);
		task->cl = codelet;
		task->handles[0] = handle;
		task->synchronous = waits;
		must(starpu_task_submit(task));
		task = next;
	}
	must(starpu_task_wait_for_all());
	starpu_data_unregister(handle);
}

static void multiply(void)
{
	starpu_data_handle_t tiles[3][TILES];

	for (size_t i = 0; i < 3 * TILES; i++)
		starpu_vector_data_register(&tiles[i / TILES][i % TILES], STARPU_MAIN_RAM,
					    (uintptr_t)m[i / TILES][i % TILES], TILE_FLOATS,
					    sizeof(float));
	for (size_t step = 0; step < PRODUCTS; step++) {
		size_t tile = step / TILES_PER_SIDE, k = step % TILES_PER_SIDE;
		size_t column = tile % TILES_PER_SIDE;

		must(starpu_task_insert(&multiplying, STARPU_R, tiles[0][tile - column + k],
					STARPU_R, tiles[1][k * TILES_PER_SIDE + column], STARPU_RW,
					tiles[2][tile], 0));
	}
	must(starpu_task_wait_for_all());
	for (size_t i = 0; i < 3 * TILES; i++)
		starpu_data_unregister(tiles[i / TILES][i % TILES]);
}

/* Since the last call. */
static double bytes_moved(void)
{
	struct starpu_profiling_bus_info info;
	double total = 0;

	for (int bus = 0; bus < starpu_bus_get_count(); bus++) {
		starpu_bus_get_profiling_info(bus, &info);
		total += info.transferred_bytes;
	}
	return total;
}

static size_t run(const char *test)
{
	bool chain = !strcmp(test, "chain"), waits = !strcmp(test, "wait");
	size_t count = waits ? WAITED_TASKS : HOST_TASKS;

	if (!strcmp(test, "product"))
		return multiply(), PRODUCTS;
	if (!strcmp(test, "kernels"))
		return repeat(&adding, KERNELS, false, false), KERNELS;
	if (!strcmp(test, "buffer"))
		return repeat(&writing, count, false, false), count;
	if (!chain && !waits && strcmp(test, "independent") != 0)
		fail_usage("there is no test \"%s\"", test);
	repeat(&empty, count, chain, waits);
	return count;
}

int main(int argc, char **argv)
{
	struct sample sample = {0};

	if (argc != 2)
		fail_usage("usage: starpu_bench TEST");

	bool multiplies = !strcmp(argv[1], "product"), adds = !strcmp(argv[1], "kernels");
	must(starpu_init(NULL));
	if (multiplies || adds)
		must(starpu_opencl_load_opencl_from_string(SCHED_KERNELS, &program, NULL));
	for (int i = 0; i < RUNS; i++) {
		fill_matrices(&m);
		bytes_moved();

		double start = starpu_timing_now();
		size_t count = run(argv[1]);
		sample.nanoseconds = (starpu_timing_now() - start) * 1e3 / count;
		sample.bytes_moved = multiplies ? bytes_moved() : 0;
	}
	if ((multiplies && !product_is_right(&m)) || (adds && words[0] != RUNS * KERNELS))
		fail("the result is wrong");
	printf("%s,starpu,%.1f,%.0f\n", argv[1], sample.nanoseconds, sample.bytes_moved);
	fflush(stdout);
	starpu_shutdown();
	return EXIT_SUCCESS;
}
