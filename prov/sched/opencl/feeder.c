/*
 * The thread of an OpenCL device. It enqueues all the jobs that it has been given, waits for the
 * oldest few, and ends them together, so that small kernels cost one wake-up for many.
 */
#include "sched/buffer.h"
#include "sched/crew.h"
#include "sched/dispatch.h"
#include "sched/graph.h"
#include "sched/memory.h"
#include "sched/trace.h"

/* The expected time by which the end of a job may be held back. */
#define BATCH_TIME (1000 * WEFT_MICROSECOND)

struct feeder {
	struct weft_device *device;
	struct weft_task *taken, *flying;
	unsigned flying_count;
	/* Of a transfer or of execution. After one, nothing in the device's memory can be trusted.
	 */
	cl_int fault;
};

static cl_int enqueue_step(cl_command_queue queue, struct weft_step *step)
{
	const struct weft_replica *from = step->from, *to = step->to;

	if (from && to)
		return weft_cl.EnqueueCopyBuffer(
			queue, from->memory, to->memory, step->offset - from->offset,
			step->offset - to->offset, step->size, 0, NULL, &step->event);
	if (from)
		return weft_cl.EnqueueReadBuffer(
			queue, from->memory, CL_FALSE, step->offset - from->offset, step->size,
			from->buffer->base + step->offset, 0, NULL, &step->event);
	return weft_cl.EnqueueWriteBuffer(queue, to->memory, CL_FALSE, step->offset - to->offset,
					  step->size, to->buffer->base + step->offset, 0, NULL,
					  &step->event);
}

static void enqueue_steps(struct feeder *feeder, struct weft_task *job, uint32_t first,
			  uint32_t end)
{
	for (uint32_t i = first; i < end && !feeder->fault; i++)
		feeder->fault = enqueue_step(feeder->device->queue, &job->steps.at[i]);
}

static cl_int set_arg(cl_kernel kernel, const struct weft_task *job, cl_uint index)
{
	const struct weft_arg *arg = &job->args.at[index];

	if (arg->buffer)
		return weft_cl.SetKernelArg(kernel, index, sizeof(cl_mem), &arg->replica->memory);
	return weft_cl.SetKernelArg(kernel, index, arg->size,
				    arg->kind == FI_WEFT_LOCAL ? NULL
							       : job->bytes.at + arg->offset);
}

static cl_int enqueue_work(const struct weft_device *device, struct weft_task *job)
{
	const struct weft_arg *args = job->args.at;

	if (job->type == FI_WEFT_COPY)
		return weft_cl.EnqueueCopyBuffer(device->queue, args[0].replica->memory,
						 args[1].replica->memory, 0, 0, args[0].size, 0,
						 NULL, &job->event);

	cl_kernel kernel = job->kernel->builds[device->index].kernel;
	const struct weft_launch *launch = weft_launch_of(job);
	cl_int error = 0;
	for (cl_uint i = 0; i < job->args.count && !error; i++)
		error = set_arg(kernel, job, i);
	return error
		       ?: weft_cl.EnqueueNDRangeKernel(
				  device->queue, kernel, launch->dimensions, NULL, launch->global,
				  launch->local[0] ? launch->local : NULL, 0, NULL, &job->event);
}

/* A job that does not run still makes its steps, since later ones count on them. */
static void launch(struct feeder *feeder, struct weft_task *job)
{
	job->begun = feeder->device->sched->trace ? weft_now() : 0;
	enqueue_steps(feeder, job, 0, job->leading_steps);
	if (job->type != WEFT_TRANSFER && !job->skipped && !feeder->fault)
		job->opencl_error = enqueue_work(feeder->device, job);
	enqueue_steps(feeder, job, job->leading_steps, job->steps.count);
	job->faulted = feeder->fault;
}

static cl_event last_event(const struct weft_task *job)
{
	for (uint32_t i = job->steps.count; i--;)
		if (job->steps.at[i].event && (i >= job->leading_steps || !job->event))
			return job->steps.at[i].event;
	return job->event;
}

/* Returns how many of the flying jobs are over. */
static unsigned fly(struct feeder *feeder)
{
	struct weft_task *job;
	bool refused = false;

	/* After a refusal the rest wait, to learn whether they descend from it. */
	while (!refused && (job = feeder->taken)) {
		DL_DELETE(feeder->taken, job);
		launch(feeder, job);
		DL_APPEND(feeder->flying, job);
		feeder->flying_count++;
		refused = job->opencl_error;
	}
	weft_cl.Flush(feeder->device->queue);

	cl_event awaited = NULL;
	uint64_t time = 0;
	unsigned count = 0;
	DL_FOREACH(feeder->flying, job) {
		time += job->expected_time;
		if (count && !refused && (time > BATCH_TIME || 2 * count >= feeder->flying_count))
			break;
		awaited = last_event(job) ?: awaited;
		count++;
	}
	if (awaited)
		weft_cl.WaitForEvents(1, &awaited);
	return count;
}

struct timing {
	uint64_t begun, time;
};

/* Releases the event. Only a command that has succeeded has times. */
static cl_int read_timing(const struct weft_task *job, cl_event event, struct timing *timing)
{
	static const cl_profiling_info moments[] = {
		CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_QUEUED};
	cl_ulong times[count_of(moments)] = {0};
	cl_int error = 0;

	for (size_t i = 0; i < count_of(moments) - !job->begun && !error; i++)
		error = weft_cl.GetEventProfilingInfo(event, moments[i], sizeof(times[i]),
						      &times[i], NULL);
	weft_cl.ReleaseEvent(event);
	*timing = (struct timing){job->begun + (times[0] - times[2]), times[1] - times[0]};
	return error;
}

static void account(struct feeder *feeder, struct weft_task *job, const struct weft_step *step)
{
	struct weft_device *device = feeder->device;
	cl_event event = step ? step->event : job->event;
	struct timing timing;

	if (!event)
		return;

	cl_int error = read_timing(job, event, &timing);
	if (error) {
		feeder->fault = feeder->fault ?: error;
		job->faulted = true;
	} else if (step) {
		weft_note_step(device, step, timing.time);
		if (job->begun)
			weft_trace_step(device, step, timing.begun, timing.time);
	} else {
		weft_note_run(device, job, timing.time);
		if (job->begun)
			weft_trace_run(device, job, timing.begun, timing.time);
	}
}

static void land(struct feeder *feeder, struct weft_task *job)
{
	struct weft_device *device = feeder->device;
	struct weft_sched *sched = device->sched;

	DL_DELETE(feeder->flying, job);
	feeder->flying_count--;
	account(feeder, job, NULL);
	WEFT_EACH(step, job->steps)
		account(feeder, job, step);
	if (job->faulted && !(sched->broken & weft_device_bit(device))) {
		sched->broken |= weft_device_bit(device);
		weft_warn(DOMAIN, "device %s has failed: %s (%d)", device->info.name,
			  weft_opencl_error_name(feeder->fault), feeder->fault);
	}
	if (sched->broken & weft_device_bit(device)) {
		job->opencl_error = feeder->fault;
		weft_task_fail(sched, job, FI_EIO, "its device has failed");
	} else if (job->opencl_error) {
		weft_task_fail(sched, job, FI_EINVAL, "OpenCL refused to launch it");
	}
	weft_task_end(sched, job);
}

void *weft_opencl_feed(void *argument)
{
	struct weft_device *device = argument;
	struct weft_sched *sched = device->sched;
	struct feeder feeder = {.device = device};
	struct weft_task *job;

	weft_sched_lock(sched);
	device->crew.looking++;
	while (feeder.flying || feeder.taken || weft_crew_await(device)) {
		while ((job = weft_crew_take(&device->crew)))
			DL_APPEND(feeder.taken, job);
		DL_FOREACH(feeder.taken, job)
			job->skipped = job->error;
		weft_sched_unlock(sched);
		weft_sched_announce(sched);

		unsigned over = fly(&feeder);
		weft_sched_lock(sched);
		while (over-- && feeder.flying)
			land(&feeder, feeder.flying);
		weft_sched_advance(sched);
		weft_memory_shed(device);
	}
	weft_sched_unlock(sched);
	return NULL;
}
