/* The event queue object. */
#include "queue/eq.h"

#include "api/queues.h"
#include "api/unsupported.h"
#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct eq_object {
	struct fid_eq fid;
	struct weft_eq queue;
	struct weft_fabric *fabric;
	atomic_uint users;
	struct weft_wait_member member;
};

static struct eq_object *eq_of(struct fid *fid)
{
	return container_of(fid, struct eq_object, fid.fid);
}

struct weft_eq *weft_eq_queue(struct fid_eq *eq)
{
	return &eq_of(&eq->fid)->queue;
}

static ssize_t eq_read(struct fid_eq *eq, uint32_t *type, void *buffer, size_t size, uint64_t flags)
{
	return weft_eq_read(weft_eq_queue(eq), type, buffer, buffer ? size : 0, flags & FI_PEEK);
}

static ssize_t eq_sread(struct fid_eq *eq, uint32_t *type, void *buffer, size_t size, int timeout,
			uint64_t flags)
{
	struct weft_waiter waiter;
	ssize_t ret;

	weft_waiter_init(&waiter, &weft_eq_queue(eq)->wait, timeout);
	do
		ret = eq_read(eq, type, buffer, size, flags);
	while (ret == -FI_EAGAIN && weft_waiter_pause(&waiter));
	weft_waiter_fini(&waiter);
	return ret;
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
	struct eq_object *eq = eq_of(&fid->fid);
	struct fi_eq_err_entry error = {0};
	/* Before API 1.5 the entry ended with err_data. */
	size_t size = weft_fabric_is_since(eq->fabric, 1, 5)
			      ? sizeof(error)
			      : offsetof(struct fi_eq_err_entry, err_data_size);

	if (!entry)
		return weft_refuse(FI_EINVAL, EQ, "no place to store the error");
	memcpy(&error, entry, size);
	int ret = weft_eq_read_error(&eq->queue, &error, flags & FI_PEEK);
	if (ret)
		return ret;
	memcpy(entry, &error, size);
	return (ssize_t)size;
}

static ssize_t eq_write(struct fid_eq *eq, uint32_t type, const void *buffer, size_t size,
			uint64_t flags)
{
	(void)flags;
	if (size && !buffer)
		return weft_refuse(FI_EINVAL, EQ, "the event to write is missing");
	int ret = weft_eq_post_bytes(weft_eq_queue(eq), type, buffer, size);
	return ret ? ret : (ssize_t)size;
}

/* The error's data is a peer's and need not be text, so only the number is explained. */
static const char *eq_strerror(struct fid_eq *eq, int error, const void *data, char *buffer,
			       size_t size)
{
	const char *text = fi_strerror(error < 0 ? -error : error);

	(void)eq;
	(void)data;
	if (!buffer || !size)
		return text;
	snprintf(buffer, size, "%s", text);
	return buffer;
}

static int eq_control(struct fid *fid, int command, void *argument)
{
	return weft_wait_control(&eq_of(fid)->queue.wait, command, argument);
}

static int eq_close(struct fid *fid)
{
	struct eq_object *eq = eq_of(fid);
	int ret = weft_check_unused(&eq->users, "EQ");

	if (ret)
		return ret;
	weft_wait_set_leave(&eq->member);
	weft_eq_fini(&eq->queue);
	eq->fabric->users--;
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = WEFT_FID_OPS(eq_close, weft_no_bind, eq_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(struct fi_ops_eq),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int weft_eq_get(struct fid *fid, struct fid_eq **eq)
{
	if (!fid || fid->ops != &eq_fid_ops)
		return weft_refuse(FI_EINVAL, EQ, "the object to bind is not a Weft EQ");
	eq_of(fid)->users++;
	*eq = &eq_of(fid)->fid;
	return 0;
}

void weft_eq_put(struct fid_eq *eq)
{
	eq_of(&eq->fid)->users--;
}

int weft_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **fid,
		 void *context)
{
	if (!attr)
		return weft_refuse(FI_EINVAL, EQ, "the EQ's attributes are missing");
	if (attr->flags & ~(FI_WRITE | FI_AFFINITY))
		return weft_refuse(FI_EBADFLAGS, EQ, "an EQ takes only FI_WRITE and FI_AFFINITY");

	struct eq_object *eq = calloc(1, sizeof(*eq));
	if (!eq)
		return weft_refuse(FI_ENOMEM, EQ, "no memory for an EQ");
	eq->fid = (struct fid_eq){.fid = {FI_CLASS_EQ, context, &eq_fid_ops}, .ops = &eq_ops};

	int ret = weft_eq_init(&eq->queue, weft_own_wait_kind(attr->wait_obj));
	if (ret)
		goto free_eq;
	ret = weft_wait_set_join(&eq->member, &eq->fid.fid, &eq->queue.wait, attr->wait_obj,
				 attr->wait_set);
	if (ret)
		goto fini_queue;
	eq->fabric = container_of(fabric, struct weft_fabric, fid);
	eq->fabric->users++;
	*fid = &eq->fid;
	return 0;

fini_queue:
	weft_eq_fini(&eq->queue);
free_eq:
	free(eq);
	return ret;
}
