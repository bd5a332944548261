/* A domain with a scheduler, and short ways to use it. Each test has a process of its own. */
#pragma once

#include "base/compiler.h"
#include "base/iov.h"

#include <check.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_weft.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#define PATIENCE_MS 60000

/* Check's own assertions write to a file each time that they pass. */
#define require(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))
#define require_equal(actual, wanted) \
	do { \
		long long is = (long long)(actual), should = (long long)(wanted); \
		if (is != should) \
			ck_abort_msg("%s is %lld, not %lld", #actual, is, should); \
	} while (0)
#define require_ok(call) require_equal(call, 0)

extern struct rig {
	bool auto_progress; /* Set it before opening. */
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_cntr *done;
	struct fi_weft_sched_ops *ops;
	struct fid_weft_sched *sched;
	uint64_t submitted;
	struct fid *opened[256]; /* Buffers and kernels. */
	size_t opened_count;
} rig;

/* FI_WEFT_SCHED_`name`. */
void set(const char *name, const char *value);
void rig_open_domain(void);
void rig_open(void);
/* Closes the buffers and kernels, which brings their data back; then the rest. */
void rig_close_objects(void);
void rig_close(void);

struct fid_cntr *open_counter(void);
struct fid_weft_buffer *open_buffer(void *base, size_t size);
/* One of the kernels in rig.c. */
struct fid_weft_kernel *open_kernel(const char *name);
/* What the kernel "stir" does: out = f(in, out if `keeps`, salt). */
struct mix {
	uint32_t in_size, out_size, keeps, salt;
};
void mix(const uint8_t *in, uint8_t *out, struct mix how);
int mix_on_host(void *const *args, void *context);

#define ARGS(...) \
	.args = (struct fi_weft_arg[]){__VA_ARGS__}, \
	.arg_count = sizeof((struct fi_weft_arg[]){__VA_ARGS__}) / sizeof(struct fi_weft_arg)
#define AFTER(...) \
	.after = (uint64_t[]){__VA_ARGS__}, \
	.after_count = sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)
#define AT(counter, count) \
	.thresholds = &(struct fi_trigger_threshold){counter, count}, .threshold_count = 1
#define RANGE(how, ...) ((struct fi_weft_arg){.kind = FI_WEFT_##how, .buffer = __VA_ARGS__})
#define VALUE(type, ...) ((struct fi_weft_arg){.size = sizeof(type), .value = &(type){__VA_ARGS__}})

#define SUBMIT(...) submit(&(struct fi_weft_task){__VA_ARGS__})
#define TRY(...) rig.ops->submit(rig.sched, &(struct fi_weft_task){__VA_ARGS__}, NULL)
uint64_t submit(const struct fi_weft_task *task);
/* Until every task submitted has ended. Returns how many have ever failed. */
uint64_t await_all(void);
/* Waits for the next entry, which is this error. Returns its text. */
const char *await_error(int error, const void *context);
enum fi_weft_task_state state_of(uint64_t id);
struct fi_weft_device_stats stats_of(size_t device);

/* A host function that counts its calls in its context, an atomic_uint. */
int count_call(void *const *args, void *context);
/* A host function that holds its worker until its context, an atomic_bool, is true. */
int hold(void *const *args, void *context);
void nap(void);
size_t count_threads(const char *name);

TCase *add_suite(SRunner *runner, const char *name);
void graph_suite(SRunner *runner);
void fabric_suite(SRunner *runner);
void devices_suite(SRunner *runner);
void random_suite(SRunner *runner);
void sharing_suite(SRunner *runner);

/* Runs a seeded graph over `total` bytes, and compares its result with a serial run's. */
void run_random_graph(unsigned seed, size_t tasks, size_t total, size_t largest_range);
