#include "rig.h"

#include "api/objects.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct rig rig;

static const char source[] =
	"typedef struct { uint in_size, out_size, keeps, salt; } how_t;\n"
	"kernel void stir(global const uchar *in, global uchar *out, how_t how) {\n"
	"  for (uint i = get_global_id(0); i < how.out_size; i += get_global_size(0))\n"
	"    out[i] = 3 * in[i % how.in_size] + (how.keeps ? 5 * out[i] : 0) + how.salt + i / 7;\n"
	"}\n"
	"kernel void add(global uint *words, uint amount) { words[get_global_id(0)] += amount; }\n"
	"kernel void reverse(global uint *words, global uint *scratch, local uint *near) {\n"
	"  size_t i = get_local_id(0);\n"
	"  near[i] = scratch[i] = words[i];\n"
	"  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n"
	"  words[i] = near[get_local_size(0) - 1 - i] + scratch[get_local_size(0) - 1 - i];\n"
	"}\n";

void mix(const uint8_t *in, uint8_t *out, struct mix how)
{
	for (uint32_t i = 0; i < how.out_size; i++)
		out[i] = 3 * in[i % how.in_size] + (how.keeps ? 5 * out[i] : 0) + how.salt + i / 7;
}

int mix_on_host(void *const *args, void *context)
{
	(void)context;
	mix(args[0], args[1], *(const struct mix *)args[2]);
	return 0;
}

void set(const char *name, const char *value)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "FI_WEFT_SCHED_%s", name);
	require_ok(setenv(variable, value, 1));
}

struct fid_cntr *open_counter(void)
{
	struct fid_cntr *counter = NULL;

	require_ok(fi_cntr_open(rig.domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC},
				&counter, NULL));
	return counter;
}

void rig_open_domain(void)
{
	struct fi_info *hints = fi_allocinfo();

	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->data_progress =
		rig.auto_progress ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL;
	/* Then the domain has no lock, unless progress is automatic. */
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	require_ok(weft_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &rig.info));
	fi_freeinfo(hints);
	rig.info->fabric_attr->api_version = FI_VERSION(1, 17);
	require_ok(weft_fabric_open(rig.info->fabric_attr, &rig.fabric, NULL));
	require_ok(fi_domain(rig.fabric, rig.info, &rig.domain, NULL));
	require_ok(fi_cq_open(rig.domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_UNSPEC}, &rig.cq,
			      NULL));
	rig.done = open_counter();
	require_ok(fi_open_ops(&rig.domain->fid, FI_WEFT_SCHED_OPS, 0, (void **)&rig.ops, NULL));
}

void rig_open(void)
{
	rig_open_domain();
	require_ok(rig.ops->open(
		rig.domain, &(struct fi_weft_sched_attr){rig.cq, rig.done, FI_SELECTIVE_COMPLETION},
		&rig.sched, NULL));
}

void rig_close_objects(void)
{
	while (rig.opened_count)
		require_ok(fi_close(rig.opened[--rig.opened_count]));
}

void rig_close(void)
{
	rig_close_objects();
	if (rig.sched)
		require_ok(fi_close(&rig.sched->fid));
	require_ok(fi_close(&rig.done->fid));
	require_ok(fi_close(&rig.cq->fid));
	require_ok(fi_close(&rig.domain->fid));
	require_ok(fi_close(&rig.fabric->fid));
	fi_freeinfo(rig.info);
	rig = (struct rig){0};
}

struct fid_weft_buffer *open_buffer(void *base, size_t size)
{
	struct fid_weft_buffer *buffer;

	require_ok(rig.ops->buffer(rig.sched, &(struct fi_weft_buffer_attr){base, size, NULL},
				   &buffer));
	rig.opened[rig.opened_count++] = &buffer->fid;
	return buffer;
}

struct fid_weft_kernel *open_kernel(const char *name)
{
	struct fid_weft_kernel *kernel;
	char log[2048];

	if (rig.ops->kernel(rig.sched,
			    &(struct fi_weft_kernel_attr){source, name, NULL, log, sizeof(log)},
			    &kernel))
		ck_abort_msg("%s", log);
	rig.opened[rig.opened_count++] = &kernel->fid;
	return kernel;
}

uint64_t submit(const struct fi_weft_task *task)
{
	uint64_t id = 0;

	require_ok(rig.ops->submit(rig.sched, task, &id));
	rig.submitted += !task->cntr;
	return id;
}

uint64_t await_all(void)
{
	uint64_t errors;
	int ret;

	do {
		errors = fi_cntr_readerr(rig.done);
		ret = fi_cntr_wait(rig.done, rig.submitted - errors, PATIENCE_MS);
	} while (ret == -FI_EAVAIL);
	require_ok(ret);
	return errors;
}

const char *await_error(int error, const void *context)
{
	struct fi_cq_err_entry entry = {0};

	require_equal(fi_cq_sread(rig.cq, &entry, 1, NULL, PATIENCE_MS), -FI_EAVAIL);
	require_equal(fi_cq_readerr(rig.cq, &entry, 0), 1);
	require_equal(entry.err, error);
	require(entry.op_context == context);
	return fi_cq_strerror(rig.cq, entry.prov_errno, entry.err_data, NULL, 0);
}

enum fi_weft_task_state state_of(uint64_t id)
{
	enum fi_weft_task_state state;

	require_ok(rig.ops->state(rig.sched, id, &state));
	return state;
}

struct fi_weft_device_stats stats_of(size_t device)
{
	struct fi_weft_device_stats stats;

	require_ok(rig.ops->stats(rig.sched, device, &stats));
	return stats;
}

int count_call(void *const *args, void *context)
{
	(void)args;
	++*(atomic_uint *)context;
	return 0;
}

void nap(void)
{
	usleep(200);
}

int hold(void *const *args, void *context)
{
	(void)args;
	while (!*(atomic_bool *)context)
		nap();
	return 0;
}

size_t count_threads(const char *name)
{
	size_t count = 0;
	glob_t paths;

	require_ok(glob("/proc/self/task/*/comm", 0, NULL, &paths));
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		FILE *file = fopen(paths.gl_pathv[i], "r");
		char text[32];

		count += file && fgets(text, sizeof(text), file) &&
			 !strncmp(text, name, strlen(name));
		if (file)
			fclose(file);
	}
	globfree(&paths);
	return count;
}
