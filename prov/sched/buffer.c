/* Opening and closing buffers. */
#include "sched/buffer.h"

#include "sched/graph.h"
#include "sched/memory.h"
#include "sched/residency.h"

/* Buffers that overlap are equal. */
static int compare(const struct weft_buffer_object *a, const struct weft_buffer_object *b)
{
	uintptr_t first = (uintptr_t)a->base, second = (uintptr_t)b->base;

	return (first >= second + b->size) - (first + a->size <= second);
}

RB_GENERATE_INTERNAL(weft_buffers, weft_buffer_object, node, compare,
		     __attribute__((unused)) static)

struct weft_buffer_object *weft_buffer_overlapping(struct weft_sched *sched, uint8_t *base,
						   size_t size)
{
	return RB_FIND(weft_buffers, &sched->buffers,
		       &((struct weft_buffer_object){.base = base, .size = size}));
}

static void release(struct weft_buffer_object *buffer)
{
	if (buffer->shared)
		weft_commons_leave(&buffer->commons);
	if (buffer->allocated)
		free(buffer->base);
	weft_spans_fini(buffer);
	free(buffer);
}

static int share(struct weft_buffer_object *buffer, const char *name)
{
	size_t size = sizeof(*buffer->shared) + buffer->size;
	int ret = weft_commons_join(&buffer->commons, "buffer1", name, size);

	if (ret)
		return ret;
	buffer->shared = buffer->commons.state;
	buffer->base = (uint8_t *)(buffer->shared + 1);
	if (buffer->commons.size != size)
		return weft_refuse(FI_EINVAL, DOMAIN, "the shared buffer has %zu bytes, not %zu",
				   buffer->commons.size - sizeof(*buffer->shared), buffer->size);
	return 0;
}

static int create(struct weft_sched *sched, const struct fi_weft_buffer_attr *attr,
		  struct weft_buffer_object **created)
{
	struct weft_buffer_object *buffer = malloc(sizeof(*buffer));
	int ret = 0;

	if (!buffer)
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory for a buffer");
	*buffer = (struct weft_buffer_object){.sched = sched,
					      .base = attr->base,
					      .size = attr->size,
					      .allocated = !attr->base && !attr->name};
	if (attr->name)
		ret = share(buffer, attr->name);
	else if (buffer->allocated)
		buffer->base = calloc(1, attr->size);
	if (!ret && !(buffer->base && weft_spans_init(buffer)))
		ret = weft_refuse(FI_ENOMEM, DOMAIN, "no memory for %zu bytes", attr->size);
	if (ret)
		release(buffer);
	else
		*created = buffer;
	return ret;
}

struct weft_buffer_object *weft_scratch_open(struct weft_sched *sched, size_t size)
{
	struct weft_buffer_object *buffer;

	if (create(sched, &(struct fi_weft_buffer_attr){.size = size}, &buffer))
		return NULL;
	buffer->id = ++sched->last_buffer_id;
	buffer->is_scratch = true;
	return buffer;
}

void weft_scratch_close(struct weft_buffer_object *buffer)
{
	while (buffer->replicas)
		weft_replica_drop(buffer->replicas);
	release(buffer);
}

int weft_buffer_open(struct weft_sched *sched, struct fi_weft_buffer_attr *attr,
		     struct fid_weft_buffer **opened)
{
	struct weft_buffer_object *buffer;

	if (!attr->size || attr->size > WEFT_MAX_MESSAGE_SIZE ||
	    (uintptr_t)attr->base > UINTPTR_MAX - attr->size)
		return weft_refuse(FI_EINVAL, DOMAIN, "a buffer cannot have %zu bytes", attr->size);
	if (attr->name && attr->base)
		return weft_refuse(FI_EINVAL, DOMAIN, "a named buffer cannot be in given memory");

	int ret = create(sched, attr, &buffer);
	if (ret)
		return ret;
	weft_sched_lock(sched);
	bool overlaps = RB_INSERT(weft_buffers, &sched->buffers, buffer);
	buffer->id = ++sched->last_buffer_id;
	sched->object_count += !overlaps;
	weft_sched_unlock(sched);
	if (overlaps) {
		release(buffer);
		return weft_refuse(FI_EADDRINUSE, DOMAIN, "the memory overlaps another buffer");
	}
	attr->base = buffer->base;
	*opened = &buffer->fid;
	return 0;
}

static bool is_in_transfer(const struct weft_buffer_object *buffer)
{
	const struct weft_replica *replica;

	DL_FOREACH2(buffer->replicas, replica, next_of_buffer) {
		if (replica->references)
			return true;
	}
	return false;
}

static int empty(struct weft_sched *sched, struct weft_buffer_object *buffer)
{
	if (buffer->users)
		return weft_refuse(FI_EBUSY, DOMAIN, "tasks still use the buffer");
	if (!weft_residency_write_back(buffer))
		return weft_refuse(FI_ENOMEM, DOMAIN, "no memory to bring the buffer's data back");
	while (is_in_transfer(buffer))
		pthread_cond_wait(&sched->transferred, &sched->lock);
	while (buffer->replicas)
		weft_replica_drop(buffer->replicas);
	WEFT_EACH_DEVICE(device, sched, ~WEFT_HOST_ONLY)
		weft_memory_trim(device);
	RB_REMOVE(weft_buffers, &sched->buffers, buffer);
	sched->object_count--;
	return 0;
}

int weft_buffer_close(struct fid *fid)
{
	struct weft_buffer_object *buffer = container_of(fid, struct weft_buffer_object, fid.fid);

	weft_sched_lock(buffer->sched);
	int ret = empty(buffer->sched, buffer);
	weft_sched_unlock(buffer->sched);
	if (ret)
		return ret;
	if (buffer->lost)
		ret = weft_refuse(FI_EIO, DOMAIN,
				  "the buffer is closed, but a device lost its data");
	release(buffer);
	return ret;
}
