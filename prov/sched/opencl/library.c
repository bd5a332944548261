/* Loading the OpenCL loader. It is never unloaded, since drivers leave threads behind. */
#include "sched/opencl/library.h"

#include "base/compiler.h"
#include "base/log.h"

#include <dlfcn.h>
#include <pthread.h>

struct weft_opencl weft_cl;
static bool loaded;

static void load(void)
{
	void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);

	loaded = library;
#define LOAD(name) loaded = loaded && (weft_cl.name = dlsym(library, "cl" #name));
	WEFT_OPENCL_CALLS(LOAD)
	if (!loaded)
		weft_info(DOMAIN, "no OpenCL 1.2: %s", dlerror());
}

bool weft_opencl_load(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return loaded;
}

const char *weft_opencl_error_name(cl_int error)
{
#define NAME(code) \
	case code: \
		return #code
	switch (error) {
		NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
		NAME(CL_OUT_OF_RESOURCES);
		NAME(CL_OUT_OF_HOST_MEMORY);
		NAME(CL_BUILD_PROGRAM_FAILURE);
		NAME(CL_INVALID_BUILD_OPTIONS);
		NAME(CL_INVALID_KERNEL_NAME);
		NAME(CL_INVALID_ARG_VALUE);
		NAME(CL_INVALID_ARG_SIZE);
		NAME(CL_INVALID_WORK_GROUP_SIZE);
		NAME(CL_INVALID_WORK_ITEM_SIZE);
		NAME(CL_INVALID_GLOBAL_WORK_SIZE);
	default:
		return "OpenCL error";
	}
}
