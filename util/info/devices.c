/* The devices that a scheduler finds. */
#include "finding.h"
#include "probes.h"
#include "trial.h"

#include <dlfcn.h>
#include <rdma/fi_ext_weft.h>
#include <stdio.h>
#include <stdlib.h>

static void show_device(size_t index, const struct fi_weft_device *device)
{
	char subject[40];

	snprintf(subject, sizeof(subject), "OpenCL device %zu", index);
	if (device->type == FI_WEFT_HOST)
		finding("host", VERDICT_OK, "%u worker threads", device->elements);
	else
		finding(subject, VERDICT_OK, "%s: %u compute units, %zu MiB for tasks",
			device->name, device->elements, (size_t)(device->memory / WEFT_MIB));
}

static void explain_no_opencl(void)
{
	if (dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
		finding("OpenCL", VERDICT_NONE, "no driver offers a device; only kernels need one");
		remedy("install the device's OpenCL driver, or pocl-opencl-icd for the CPU");
	} else {
		finding("OpenCL", VERDICT_NONE, "libOpenCL.so.1 is missing; only kernels need it");
		remedy("install ocl-icd-libopencl1 and a driver");
	}
}

void probe_devices(void)
{
	struct fi_weft_sched_ops *ops;
	struct fid_weft_sched *sched;
	struct fi_weft_device device;
	struct trial trial = {0};
	size_t count = 0;

	/* A job's trace must not be replaced by this scheduler's. */
	unsetenv("FI_WEFT_SCHED_TRACE");
	if (trial_open(&trial) &&
	    attempt(&trial, fi_open_ops, &trial.domain->fid, FI_WEFT_SCHED_OPS, 0, (void **)&ops,
		    NULL) &&
	    succeeds(&trial, "opening one",
		     ops->open(trial.domain, &(struct fi_weft_sched_attr){.cq = trial.cq}, &sched,
			       NULL))) {
		for (; !ops->device(sched, count, &device); count++)
			show_device(count, &device);
		if (count == 1)
			explain_no_opencl();
		fi_close(&sched->fid);
	} else {
		finding("scheduler", VERDICT_LIMITED, "%s", trial.problem);
	}
	trial_close(&trial);
}
