/* Seeded random graphs give the serial result. */
#include "rig.h"

#include <string.h>

#define BUFFERS 3
#define TILES 16

struct range {
	size_t buffer, offset, size;
};

/* Half are tiles, so that replicas are used again; the rest are anywhere. */
static struct range random_range(unsigned *seed, size_t buffer_size, size_t largest)
{
	struct range range = {rand_r(seed) % BUFFERS, 0, 1 + rand_r(seed) % largest};

	if (rand_r(seed) % 2) {
		range.size = weft_min(buffer_size / TILES, largest);
		range.offset = rand_r(seed) % TILES * (buffer_size / TILES);
	} else {
		range.offset = rand_r(seed) % (buffer_size - range.size + 1);
	}
	return range;
}

static bool overlap(struct range a, struct range b)
{
	return a.buffer == b.buffer && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

void run_random_graph(unsigned seed, size_t tasks, size_t total, size_t largest_range)
{
	size_t size = total / BUFFERS;
	uint8_t *real = malloc(2 * BUFFERS * size), *model = real + BUFFERS * size;
	struct fid_weft_kernel *kernel = open_kernel("stir");
	struct fid_weft_buffer *buffers[BUFFERS];
	struct range out = {0, 0, 1};
	uint64_t ids[8] = {0};

	for (size_t i = 0; i < BUFFERS * size; i++)
		real[i] = model[i] = rand_r(&seed);
	for (size_t i = 0; i < BUFFERS; i++)
		buffers[i] = open_buffer(real + i * size, size);
	for (size_t i = 0; i < tasks; i++) {
		/* Often it goes on from the last, and so queues behind it. */
		struct range in =
			rand_r(&seed) % 3 ? random_range(&seed, size, largest_range) : out;
		unsigned kind = rand_r(&seed) % 16;

		do
			out = random_range(&seed, size, largest_range);
		while (overlap(in, out));
		if (kind < 2)
			in.size = out.size = weft_min(in.size, out.size);

		struct mix how = {in.size, out.size, kind > 7, rand_r(&seed)};
		uint8_t *from = model + in.buffer * size + in.offset;
		uint8_t *to = model + out.buffer * size + out.offset;
		struct fi_weft_arg args[] = {RANGE(IN, buffers[in.buffer], in.offset, in.size),
					     {how.keeps ? FI_WEFT_INOUT : FI_WEFT_OUT,
					      buffers[out.buffer], out.offset, out.size, NULL},
					     {.size = sizeof(how), .value = &how}};
		struct fi_weft_task task = {.args = args,
					    .arg_count = 3,
					    .global = {1},
					    .priority = rand_r(&seed) % 4 ? 0 : rand_r(&seed) % 8,
					    .after = &ids[rand_r(&seed) % count_of(ids)],
					    .after_count = !(rand_r(&seed) % 4)};

		if (kind < 2) {
			task.type = FI_WEFT_COPY;
			task.arg_count = 2;
			task.device_types = kind ? FI_WEFT_OPENCL : 0;
			memcpy(to, from, in.size);
		} else {
			task.kernel = kind % 8 == 2 ? NULL : kernel;
			task.function = kind % 8 == 2 || kind % 8 == 3 ? mix_on_host : NULL;
			mix(from, to, how);
		}
		ids[i % count_of(ids)] = submit(&task);
		if (!(rand_r(&seed) % 400))
			require_ok(await_all());
	}
	require_ok(await_all());
	rig_close_objects();
	require(!memcmp(real, model, BUFFERS * size));
	free(real);
}

START_TEST(every_policy_gives_the_serial_result)
{
	static const char *const classes[] = {"fifo", "fffs"};
	static const char *const evictions[] = {"furthest", "lru", "clean_first"};
	static const char *const policies[] = {"first_fit", "round_robin", "delay", "hybrid",
					       "earliest"};
	const char *chosen = getenv("SCHED_SEED");
	const size_t total = 192 * WEFT_KIB;

	set("CLASS", classes[_i % 2]);
	set("POLICY", policies[_i / 2]);
	/* With room for all; then with a third of it on the two devices together. */
	for (unsigned run = 0; run < 3; run++) {
		set("MEMORY", run ? "32k" : "0");
		set("EVICTION", evictions[run == 2 ? 1 + _i / 2 % 2 : 0]);
		rig_open();
		run_random_graph((chosen ? strtoul(chosen, NULL, 10) * 100 : 0) + _i * 3 + run,
				 1200, total, run == 1 ? 16 * WEFT_KIB : 5 * WEFT_KIB);
		require(stats_of(0).tasks && stats_of(1).tasks + stats_of(2).tasks);
		require_equal(stats_of(1).evictions + stats_of(2).evictions > 0, run > 0);
		require_equal(stats_of(1).node_memory_held + stats_of(2).node_memory_held, 0);
		rig_close();
	}
}
END_TEST

void random_suite(SRunner *runner)
{
	tcase_add_loop_test(add_suite(runner, "random"), every_policy_gives_the_serial_result, 0,
			    10);
}
