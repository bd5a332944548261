/*
 * The scheduler: a graph of tasks over the host and the OpenCL devices. It knows nothing of
 * endpoints or queues. Its owner collects mail, which says that a task has ended or that an
 * external one should begin. Any thread may call it, and its lock comes after the domain's.
 */
#pragma once

#include "base/settings.h"

#include <rdma/fi_ext_weft.h>

struct weft_sched;
/* The owner's record of what ties a task to the fabric. */
struct weft_ties;

struct weft_sched_owner {
	/* There is mail. Only the scheduler's threads call it, and with no lock held. */
	void (*notify)(struct weft_sched_owner *owner);
};

/* Host memory that an external task uses, which may lie in a buffer. */
struct weft_touch {
	struct iovec memory;
	enum fi_weft_arg_kind kind;
};

struct weft_submission {
	const struct fi_weft_task *task;
	struct weft_ties *ties;
	const struct weft_touch *touches;
	size_t touch_count;
};

struct weft_mail {
	bool ended; /* Otherwise the task is external and may begin. */
	bool wants_entry;
	int error;	  /* Positive, or 0. */
	int opencl_error; /* Behind `error`, or 0. */
	const char *cause;
	void *context;
	struct fid_cntr *counter;
	struct weft_ties *ties;
};

int weft_sched_open(const struct weft_sched_settings *settings, struct weft_sched_owner *owner,
		    struct weft_sched **sched);
/* -FI_EBUSY while it has tasks, mail, buffers or kernels. */
int weft_sched_check_unused(struct weft_sched *sched);
/* It waits for its threads. */
void weft_sched_close(struct weft_sched *sched);

/* Device 0 is the host. Only asking for another loads OpenCL. -FI_ENODEV past the last. */
int weft_sched_device(struct weft_sched *sched, size_t index, struct fi_weft_device *device);
/* The same numbers, but it loads nothing: devices that have not been looked for are absent. */
int weft_sched_stats(struct weft_sched *sched, size_t index, struct fi_weft_device_stats *stats);

/* The caller fills in the fids. */
int weft_kernel_open(struct weft_sched *sched, const struct fi_weft_kernel_attr *attr,
		     struct fid_weft_kernel **kernel);
int weft_kernel_close(struct fid *fid);
int weft_buffer_open(struct weft_sched *sched, struct fi_weft_buffer_attr *attr,
		     struct fid_weft_buffer **buffer);
int weft_buffer_close(struct fid *fid);

/* Before weft_sched_submit: checks the task, and starts the devices that it needs. It may block. */
int weft_sched_prepare(struct weft_sched *sched, const struct fi_weft_task *task);

/* These four may leave mail. The task waits for one weft_sched_pass for each of its thresholds. */
int weft_sched_submit(struct weft_sched *sched, const struct weft_submission *submission,
		      uint64_t *id);
void weft_sched_pass(struct weft_sched *sched, uint64_t id, bool failed);
/* Ends an external task, begun or not. `cause` lasts until its mail is collected. */
void weft_sched_end(struct weft_sched *sched, uint64_t id, int error, const char *cause);
/* -FI_EBUSY once it has started; then `ties` are set if it is external. */
int weft_sched_cancel(struct weft_sched *sched, uint64_t id, struct weft_ties **ties);

int weft_sched_state(struct weft_sched *sched, uint64_t id, enum fi_weft_task_state *state);

/* Takes no lock. */
bool weft_sched_has_mail(const struct weft_sched *sched);
/* True for a moment after a collection that has interrupted a stream of tiny tasks. No lock. */
bool weft_sched_is_streaming(const struct weft_sched *sched);
size_t weft_sched_collect(struct weft_sched *sched, struct weft_mail *mail, size_t room);
