/* Building a kernel for every device. It runs on those where that works. */
#include "sched/state.h"

#include <stdarg.h>
#include <string.h>

WEFT_PRINTF(2)
static void add_to_log(const struct fi_weft_kernel_attr *attr, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return;
	weft_info(DOMAIN, "%s", text);
	if (attr->log && attr->log_size)
		snprintf(attr->log + strlen(attr->log), attr->log_size - strlen(attr->log), "%s\n",
			 text);
	free(text);
}

static void log_build(const struct fi_weft_kernel_attr *attr, const struct weft_device *device,
		      cl_program program)
{
	size_t size = 0;

	weft_cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);

	char *text = calloc(size + 1, 1);
	if (text &&
	    !weft_cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, text,
					 NULL) &&
	    text[strspn(text, " \n")])
		add_to_log(attr, "%s", text);
	free(text);
}

static cl_int build_for(const struct weft_device *device, const struct fi_weft_kernel_attr *attr,
			const char *options, struct weft_kernel_build *build)
{
	const char *source = attr->source;
	cl_int error;

	build->program = weft_cl.CreateProgramWithSource(device->context, 1, &source, NULL, &error);
	if (error)
		return error;
	error = weft_cl.BuildProgram(build->program, 1, &device->id, options, NULL, NULL);
	log_build(attr, device, build->program);
	if (error)
		return error;
	build->kernel = weft_cl.CreateKernel(build->program, attr->name, &error);
	return error
		       ?: weft_cl.GetKernelWorkGroupInfo(
				  build->kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE,
				  sizeof(build->group_limit), &build->group_limit, NULL);
}

static int read_parameters(struct weft_kernel *kernel, const struct fi_weft_kernel_attr *attr)
{
	cl_kernel any = kernel->builds[__builtin_ctz(kernel->built)].kernel;

	if (weft_cl.GetKernelInfo(any, CL_KERNEL_NUM_ARGS, sizeof(kernel->parameter_count),
				  &kernel->parameter_count, NULL) ||
	    kernel->parameter_count > FI_WEFT_ARG_LIMIT) {
		add_to_log(attr, "a kernel has at most %d parameters", FI_WEFT_ARG_LIMIT);
		return -FI_E2BIG;
	}
	for (cl_uint i = 0; i < kernel->parameter_count; i++)
		weft_cl.GetKernelArgInfo(any, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER,
					 sizeof(kernel->spaces[i]), &kernel->spaces[i], NULL);
	return 0;
}

static int build_everywhere(struct weft_kernel *kernel, const struct fi_weft_kernel_attr *attr)
{
	char *options;

	kernel->name = strdup(attr->name);
	if (!kernel->name || asprintf(&options, "-cl-kernel-arg-info %s", attr->options ?: "") < 0)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a kernel");
	WEFT_EACH_DEVICE(device, kernel->sched, ~WEFT_HOST_ONLY) {
		cl_int error = build_for(device, attr, options, &kernel->builds[device->index]);

		if (error)
			add_to_log(attr, "kernel %s on %s: %s (%d)", attr->name, device->info.name,
				   weft_opencl_error_name(error), error);
		else
			kernel->built |= weft_device_bit(device);
	}
	free(options);
	return kernel->built ? read_parameters(kernel, attr) : -FI_EINVAL;
}

static void release(struct weft_kernel *kernel)
{
	for (size_t i = 0; i < count_of(kernel->builds); i++) {
		if (kernel->builds[i].kernel)
			weft_cl.ReleaseKernel(kernel->builds[i].kernel);
		if (kernel->builds[i].program)
			weft_cl.ReleaseProgram(kernel->builds[i].program);
	}
	free(kernel->name);
	free(kernel);
}

int weft_kernel_open(struct weft_sched *sched, const struct fi_weft_kernel_attr *attr,
		     struct fid_weft_kernel **opened)
{
	if (attr->log && attr->log_size)
		*attr->log = '\0';
	if (!attr->source || !attr->name) {
		add_to_log(attr, "a kernel needs its source and its name");
		return -FI_EINVAL;
	}
	if (weft_sched_discover(sched)) {
		add_to_log(attr, "a kernel needs an OpenCL device, and there is none");
		return -FI_ENODEV;
	}

	struct weft_kernel *kernel = calloc(1, sizeof(*kernel));
	if (!kernel)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a kernel");
	kernel->sched = sched;

	int ret = build_everywhere(kernel, attr);
	if (ret) {
		release(kernel);
		return ret;
	}
	weft_sched_lock(sched);
	sched->object_count++;
	weft_sched_unlock(sched);
	*opened = &kernel->fid;
	return 0;
}

int weft_kernel_close(struct fid *fid)
{
	struct weft_kernel *kernel = container_of(fid, struct weft_kernel, fid.fid);

	weft_sched_lock(kernel->sched);
	bool busy = kernel->users;
	kernel->sched->object_count -= !busy;
	weft_sched_unlock(kernel->sched);
	if (busy)
		return weft_refuse(FI_EBUSY, DOMAIN, "tasks still use kernel %s", kernel->name);
	release(kernel);
	return 0;
}
