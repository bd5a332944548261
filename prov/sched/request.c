/* Checking what the user asks for, and copying it into a task. */
#include "sched/request.h"

#include "sched/buffer.h"
#include "sched/memory.h"
#include "sched/slots.h"

#include <inttypes.h>
#include <string.h>

/* The largest OpenCL type, a vector of 16 doubles, is far smaller. */
#define VALUE_LIMIT ((size_t)4096)
#define VALUE_ALIGNMENT alignof(max_align_t)

#define refuse(...) weft_refuse(FI_EINVAL, DOMAIN, __VA_ARGS__)

static struct weft_kernel *kernel_of(const struct fi_weft_task *asked)
{
	return asked->kernel ? container_of(asked->kernel, struct weft_kernel, fid) : NULL;
}

/* The types of device that could run it, if the node has them. */
static unsigned types_of(const struct fi_weft_task *asked)
{
	unsigned able = FI_WEFT_HOST;

	if (asked->type == FI_WEFT_COMPUTE)
		able = (asked->function ? FI_WEFT_HOST : 0) | (asked->kernel ? FI_WEFT_OPENCL : 0);
	else if (asked->type == FI_WEFT_COPY)
		able |= FI_WEFT_OPENCL;
	return able & (asked->device_types ?: able);
}

static int check_request(const struct weft_sched *sched, const struct fi_weft_task *asked)
{
	if ((unsigned)asked->type > FI_WEFT_FABRIC)
		return refuse("there is no task type %d", asked->type);
	if (asked->flags & ~FI_COMPLETION)
		return weft_refuse(FI_EBADFLAGS, DOMAIN, "a task's only flag is FI_COMPLETION");
	if (asked->type != FI_WEFT_COMPUTE && (asked->kernel || asked->function))
		return refuse("only FI_WEFT_COMPUTE has a kernel or a function");
	if (asked->kernel &&
	    (asked->kernel->fid.fclass != FI_WEFT_CLASS_KERNEL || kernel_of(asked)->sched != sched))
		return refuse("the kernel is not this scheduler's");
	if (!types_of(asked) || asked->device_types & ~(FI_WEFT_HOST | FI_WEFT_OPENCL))
		return refuse("the task has no function or kernel for its device types");
	if (asked->priority > FI_WEFT_TOP_PRIORITY)
		return refuse("priority %u is above %d", asked->priority, FI_WEFT_TOP_PRIORITY);
	if (asked->arg_count > (asked->type == FI_WEFT_FABRIC ? 0 : FI_WEFT_ARG_LIMIT))
		return refuse("the task cannot have %zu arguments", asked->arg_count);
	if ((asked->arg_count && !asked->args) || (asked->after_count && !asked->after))
		return refuse("the task has a count with no array");
	return 0;
}

static int save_bytes(struct weft_task *task, const uint8_t *bytes, size_t size, size_t *offset)
{
	size_t padded = weft_align_up(size, VALUE_ALIGNMENT);

	if (!weft_vector_reserve(&task->bytes, padded))
		return weft_refuse_task_memory();
	*offset = task->bytes.count;
	memcpy(task->bytes.at + *offset, bytes, size);
	task->bytes.count += padded;
	return 0;
}

static int save_launch(struct weft_task *task, const struct fi_weft_task *asked)
{
	struct weft_launch launch = {.items = 1};
	size_t offset;

	for (unsigned i = 0; i < count_of(launch.global); i++) {
		size_t global = launch.global[i] = asked->global[i];
		size_t local = launch.local[i] = asked->local[i];

		if (global ? launch.dimensions != i : !i)
			return refuse("a kernel's global sizes start at the first, with no gap");
		if (!local != !(global && asked->local[0]) || (local && global % local))
			return refuse("local sizes are all 0, or each divides its global size");
		launch.dimensions += !!global;
		launch.items *= global ?: 1;
	}
	return save_bytes(task, (const uint8_t *)&launch, sizeof(launch), &offset);
}

static int take_range(const struct weft_sched *sched, const struct fi_weft_arg *given, size_t index,
		      struct weft_arg *arg)
{
	struct weft_buffer_object *buffer =
		given->buffer ? container_of(given->buffer, struct weft_buffer_object, fid) : NULL;

	if (!buffer || buffer->fid.fid.fclass != FI_WEFT_CLASS_BUFFER || buffer->sched != sched)
		return refuse("argument %zu has no buffer of this scheduler", index);
	if (given->offset >= buffer->size || given->size > buffer->size - given->offset)
		return refuse("argument %zu is outside its buffer of %zu bytes", index,
			      buffer->size);
	arg->buffer = buffer;
	arg->offset = given->offset;
	arg->size = given->size ?: buffer->size - given->offset;
	return 0;
}

static int take_arg(struct weft_sched *sched, struct weft_task *task,
		    const struct fi_weft_arg *given, size_t index, struct weft_arg *arg)
{
	*arg = (struct weft_arg){.kind = given->kind, .size = given->size};
	if (given->kind == FI_WEFT_IN || given->kind == FI_WEFT_OUT || given->kind == FI_WEFT_INOUT)
		return take_range(sched, given, index, arg);
	if (task->type != FI_WEFT_COMPUTE || !given->size || given->size > WEFT_MAX_MESSAGE_SIZE)
		return refuse("argument %zu has the wrong kind for its task, or a bad size", index);
	switch (given->kind) {
	case FI_WEFT_VALUE:
		if (!given->value || given->size > VALUE_LIMIT)
			return refuse("argument %zu needs a value of up to %zu bytes", index,
				      VALUE_LIMIT);
		return save_bytes(task, given->value, given->size, &arg->offset);
	case FI_WEFT_SCRATCH:
		arg->buffer = weft_scratch_open(sched, given->size);
		return arg->buffer ? 0 : -FI_ENOMEM;
	case FI_WEFT_LOCAL:
		return 0;
	default:
		return refuse("argument %zu has no kind %d", index, given->kind);
	}
}

static void keep_arg(struct weft_task *task, const struct weft_arg *arg)
{
	task->args.at[task->args.count++] = *arg;
	if (arg->buffer)
		arg->buffer->users++;
}

static int take_touch(struct weft_sched *sched, struct weft_task *task,
		      const struct weft_touch *touch)
{
	uint8_t *base = touch->memory.iov_base;
	size_t size = touch->memory.iov_len;
	struct weft_buffer_object *buffer =
		size ? weft_buffer_overlapping(sched, base, size) : NULL;

	if (!buffer)
		return 0;
	if (base < buffer->base || size > buffer->size - (base - buffer->base))
		return refuse("a piece of the operation's memory is only partly in a buffer");
	keep_arg(task, &(struct weft_arg){buffer, base - buffer->base, size, .kind = touch->kind});
	return 0;
}

/* On a device, two such ranges would be two pieces of memory. */
static int check_aliases(const struct weft_task *task)
{
	WEFT_EACH(arg, task->args) {
		for (const struct weft_arg *other = task->args.at; arg->buffer && other < arg;
		     other++)
			if (other->buffer == arg->buffer &&
			    (weft_arg_writes(arg) || weft_arg_writes(other)) &&
			    other->offset < arg->offset + arg->size &&
			    arg->offset < other->offset + other->size &&
			    (task->type == FI_WEFT_COPY || other->offset != arg->offset ||
			     other->size != arg->size))
				return refuse("arguments %td and %td overlap, and one is written",
					      other - task->args.at, arg - task->args.at);
	}
	return 0;
}

static bool suits(const struct weft_arg *arg, cl_kernel_arg_address_qualifier space)
{
	if (arg->buffer)
		return space == CL_KERNEL_ARG_ADDRESS_GLOBAL ||
		       space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
	return space == (arg->kind == FI_WEFT_LOCAL ? CL_KERNEL_ARG_ADDRESS_LOCAL
						    : CL_KERNEL_ARG_ADDRESS_PRIVATE);
}

static int check_args(const struct weft_task *task)
{
	const struct weft_kernel *kernel = task->kernel;
	const struct weft_arg *args = task->args.at;

	if (task->type == FI_WEFT_COPY &&
	    (task->args.count != 2 || args[0].kind != FI_WEFT_IN || args[1].kind != FI_WEFT_OUT ||
	     args[0].size != args[1].size))
		return refuse("a copy has an FI_WEFT_IN and an FI_WEFT_OUT of one size");
	if (kernel && kernel->parameter_count != task->args.count)
		return refuse("kernel %s takes %u arguments, not %u", kernel->name,
			      kernel->parameter_count, task->args.count);
	for (uint32_t i = 0; kernel && i < task->args.count; i++)
		if (kernel->spaces[i] && !suits(&args[i], kernel->spaces[i]))
			return refuse("argument %u is of the wrong kind for kernel %s", i,
				      kernel->name);
	return task->type <= FI_WEFT_COPY ? check_aliases(task) : 0;
}

static bool could_hold(const struct weft_device *device, const struct weft_task *task)
{
	const struct weft_kernel *kernel = task->kernel;
	double group = 1;

	if (task->elements > device->info.elements)
		return false;
	if (weft_is_host(device))
		return true;
	for (unsigned i = 0; kernel && i < weft_launch_of(task)->dimensions; i++)
		group *= weft_launch_of(task)->local[i];
	return weft_footprint(device, task) <= device->info.memory &&
	       (!kernel || (kernel->built & weft_device_bit(device) &&
			    group <= kernel->builds[device->index].group_limit));
}

static int find_candidates(struct weft_sched *sched, struct weft_task *task, unsigned types)
{
	weft_devices offered =
		(types & FI_WEFT_HOST ? WEFT_HOST_ONLY : 0) |
		(types & FI_WEFT_OPENCL && sched->opencl_started ? ~WEFT_HOST_ONLY : 0);

	WEFT_EACH_DEVICE(device, sched, offered)
		task->candidates |= could_hold(device, task) ? weft_device_bit(device) : 0;
	if (!task->candidates)
		return weft_refuse(
			FI_E2BIG, DOMAIN,
			"no device has the memory, elements and group size for the task");
	return 0;
}

int weft_task_describe(struct weft_sched *sched, struct weft_task *task,
		       const struct weft_submission *submission)
{
	const struct fi_weft_task *asked = submission->task;

	task->function = asked->function;
	task->context = asked->context;
	task->counter = asked->cntr;
	task->ties = submission->ties;
	task->wants_entry = asked->flags & FI_COMPLETION;
	task->priority = asked->priority;
	task->elements = asked->elements ?: 1;
	task->unstarted = asked->threshold_count;
	task->name = sched->trace && asked->name ? strdup(asked->name) : NULL;
	task->kernel = kernel_of(asked);
	if (task->kernel)
		task->kernel->users++;

	int ret = task->kernel ? save_launch(task, asked) : 0;

	if (!ret && !weft_vector_reserve(&task->args, asked->arg_count + submission->touch_count))
		ret = weft_refuse_task_memory();
	for (size_t i = 0; !ret && i < asked->arg_count; i++) {
		struct weft_arg arg;

		ret = take_arg(sched, task, &asked->args[i], i, &arg);
		if (!ret)
			keep_arg(task, &arg);
	}
	for (size_t i = 0; !ret && i < submission->touch_count; i++)
		ret = take_touch(sched, task, &submission->touches[i]);
	for (size_t i = 0; !ret && i < asked->after_count; i++)
		if (asked->after[i] &&
		    (asked->after[i] == task->id || !weft_task_existed(sched, asked->after[i])))
			ret = refuse("the scheduler has had no task %" PRIu64, asked->after[i]);
	return ret ?: check_args(task) ?: find_candidates(sched, task, types_of(asked));
}

static int start_devices(struct weft_sched *sched, const struct fi_weft_task *asked)
{
	unsigned types = asked->type <= FI_WEFT_COPY ? types_of(asked) : 0;
	int ret = types & FI_WEFT_HOST && !sched->host_started ? weft_sched_start_host(sched) : 0;

	/* A copy that the host may make is no reason to load OpenCL. */
	if (!ret && types & FI_WEFT_OPENCL && (asked->kernel || types == FI_WEFT_OPENCL) &&
	    !sched->opencl_started)
		ret = weft_sched_start_opencl(sched);
	return ret;
}

int weft_sched_prepare(struct weft_sched *sched, const struct fi_weft_task *task)
{
	return check_request(sched, task) ?: start_devices(sched, task);
}
