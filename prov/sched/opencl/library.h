/* OpenCL's calls, loaded at first use, so that the plugin runs where there is no OpenCL. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdbool.h>

#define WEFT_OPENCL_CALLS(X) \
	X(GetPlatformIDs) \
	X(GetDeviceIDs) \
	X(GetDeviceInfo) \
	X(CreateContext) \
	X(ReleaseContext) \
	X(CreateCommandQueue) \
	X(ReleaseCommandQueue) \
	X(CreateBuffer) \
	X(CreateSubBuffer) \
	X(ReleaseMemObject) \
	X(CreateProgramWithSource) \
	X(BuildProgram) \
	X(GetProgramBuildInfo) \
	X(ReleaseProgram) \
	X(CreateKernel) \
	X(GetKernelInfo) \
	X(GetKernelArgInfo) \
	X(GetKernelWorkGroupInfo) \
	X(SetKernelArg) \
	X(ReleaseKernel) \
	X(EnqueueNDRangeKernel) \
	X(EnqueueReadBuffer) \
	X(EnqueueWriteBuffer) \
	X(EnqueueCopyBuffer) \
	X(Flush) \
	X(WaitForEvents) \
	X(GetEventProfilingInfo) \
	X(ReleaseEvent)

struct weft_opencl {
#define WEFT_OPENCL_MEMBER(name) __typeof__(cl##name) *(name);
	WEFT_OPENCL_CALLS(WEFT_OPENCL_MEMBER)
};

extern struct weft_opencl weft_cl;

/* Fills weft_cl once, or is false. */
bool weft_opencl_load(void);
/* For the errors that a caller can cause; others have no name here. */
const char *weft_opencl_error_name(cl_int error);
