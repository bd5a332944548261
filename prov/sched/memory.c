/* Placing and evicting replicas. */
#include "sched/memory.h"

#include "heap/heap.h"
#include "sched/buffer.h"
#include "sched/demand.h"
#include "sched/policy.h"
#include "sched/residency.h"
#include "sched/sharing.h"

/* A slab is what a process gives up to another, so a device has room for several. */
#define SLABS_PER_DEVICE 16
#define USUAL_SLAB_LIMIT (64 * WEFT_MIB)
#define PRESSED_JOBS 64

struct weft_slab {
	struct weft_slab *prev, *next;
	cl_mem memory;
	struct weft_heap *heap;
	uint64_t size;
	size_t replica_count;
};

static uint64_t block_size(const struct weft_device *device, size_t size)
{
	return weft_align_up(size, device->alignment);
}

static struct weft_replica_key key_of(const struct weft_device *device, const struct weft_arg *arg)
{
	return (struct weft_replica_key){arg->buffer->id, device->index, arg->offset, arg->size};
}

struct weft_replica *weft_replica_find(const struct weft_device *device, const struct weft_arg *arg)
{
	struct weft_replica_key key = key_of(device, arg);
	struct weft_replica *replica;

	HASH_FIND(hh, device->sched->replicas, &key, sizeof(key), replica);
	return replica;
}

void weft_replica_get(struct weft_replica *replica)
{
	struct weft_device *device = replica->device;

	if (replica->references++)
		return;
	DL_DELETE(device->idle_replicas, replica);
	device->pinned += block_size(device, replica->size);
}

void weft_replica_put(struct weft_replica *replica, bool spent)
{
	struct weft_device *device = replica->device;

	if (--replica->references)
		return;
	if (spent)
		DL_PREPEND(device->idle_replicas, replica);
	else
		DL_APPEND(device->idle_replicas, replica);
	device->pinned -= block_size(device, replica->size);
}

void weft_replica_drop(struct weft_replica *replica)
{
	struct weft_device *device = replica->device;

	weft_residency_forget(replica);
	DL_DELETE(device->idle_replicas, replica);
	DL_DELETE2(replica->buffer->replicas, replica, prev_of_buffer, next_of_buffer);
	HASH_DEL(device->sched->replicas, replica);
	weft_cl.ReleaseMemObject(replica->memory);
	weft_heap_release(replica->slab->heap, replica->address);
	replica->slab->replica_count--;
	free(replica);
}

static void slab_close(struct weft_device *device, struct weft_slab *slab)
{
	if (slab->heap)
		weft_heap_close(slab->heap);
	if (slab->memory)
		weft_cl.ReleaseMemObject(slab->memory);
	device->stats.memory_held -= slab->size;
	weft_sharing_give(device, slab->size);
	DL_DELETE(device->slabs, slab);
	free(slab);
}

void weft_memory_trim(struct weft_device *device)
{
	struct weft_slab *slab, *next;

	DL_FOREACH_SAFE(device->slabs, slab, next) {
		if (!slab->replica_count)
			slab_close(device, slab);
	}
}

/* A whole number of blocks, which leaves `spare` bytes of the device for the task's others. */
static int slab_open(struct weft_device *device, uint64_t block, uint64_t spare)
{
	uint64_t usual =
		weft_min(weft_min(device->info.memory / SLABS_PER_DEVICE, USUAL_SLAB_LIMIT),
			 device->largest_slab);
	struct weft_slab *slab = calloc(1, sizeof(*slab));

	if (!slab)
		return -FI_ENOMEM;
	slab->size = weft_sharing_take(device, block, weft_max(usual / block, 1), spare);
	if (!slab->size) {
		free(slab);
		return -FI_EAGAIN;
	}
	device->stats.memory_held += slab->size;
	DL_PREPEND(device->slabs, slab);
	slab->memory =
		weft_cl.CreateBuffer(device->context, CL_MEM_READ_WRITE, slab->size, NULL, NULL);
	if (slab->memory && !weft_heap_open(0, slab->size, &slab->heap))
		return 0;
	slab_close(device, slab);
	return -FI_ENOMEM;
}

static int place(struct weft_replica *replica, uint64_t spare)
{
	struct weft_device *device = replica->device;
	uint64_t block = block_size(device, replica->size);

	DL_FOREACH(device->slabs, replica->slab) {
		if (!weft_heap_alloc(replica->slab->heap, block, 0, &replica->address))
			return 0;
	}
	weft_memory_trim(device);

	int ret = slab_open(device, block, spare);
	replica->slab = device->slabs;
	return ret ?: weft_heap_alloc(replica->slab->heap, block, 0, &replica->address);
}

/* -FI_EAGAIN if the ledger has no room, and -FI_ENOMEM if the device or the host has none. */
static int create(struct weft_device *device, const struct weft_arg *arg, uint64_t spare,
		  struct weft_replica **created)
{
	struct weft_replica *replica = malloc(sizeof(*replica));

	if (!replica)
		return -FI_ENOMEM;
	*replica = (struct weft_replica){.buffer = arg->buffer,
					 .offset = arg->offset,
					 .size = arg->size,
					 .device = device,
					 .key = key_of(device, arg)};

	int ret = place(replica, spare);
	if (ret)
		goto free_replica;
	ret = -FI_ENOMEM;
	replica->memory = weft_cl.CreateSubBuffer(
		replica->slab->memory, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION,
		&(cl_buffer_region){replica->address, replica->size}, NULL);
	if (!replica->memory)
		goto release_block;
	HASH_ADD(hh, device->sched->replicas, key, sizeof(replica->key), replica);
	if (!replica->hh.tbl)
		goto release_memory;
	replica->slab->replica_count++;
	DL_APPEND2(arg->buffer->replicas, replica, prev_of_buffer, next_of_buffer);
	DL_APPEND(device->idle_replicas, replica);
	weft_replica_get(replica);
	*created = replica;
	return 0;

release_memory:
	weft_cl.ReleaseMemObject(replica->memory);
release_block:
	weft_heap_release(replica->slab->heap, replica->address);
free_replica:
	free(replica);
	return ret;
}

struct weft_replica *weft_memory_borrow(struct weft_device *device, const struct weft_arg *arg)
{
	struct weft_replica *replica = weft_replica_find(device, arg);

	if (replica)
		weft_replica_get(replica);
	else if (create(device, arg, 0, &replica))
		return NULL;
	return replica;
}

static bool is_new_use(const struct weft_task *task, const struct weft_arg *arg)
{
	for (const struct weft_arg *other = task->args.at; other < arg; other++)
		if (other->buffer == arg->buffer && other->offset == arg->offset &&
		    other->size == arg->size)
			return false;
	return arg->buffer;
}

uint64_t weft_footprint(const struct weft_device *device, const struct weft_task *task)
{
	uint64_t total = 0;

	WEFT_EACH(arg, task->args) {
		if (!is_new_use(task, arg))
			continue;
		if (block_size(device, arg->size) > device->largest_slab)
			return UINT64_MAX;
		total += block_size(device, arg->size);
	}
	return total;
}

bool weft_memory_may_fit(const struct weft_device *device, const struct weft_task *task)
{
	uint64_t total = device->pinned + weft_footprint(device, task);

	WEFT_EACH(arg, task->args) {
		if (total <= device->info.memory || !is_new_use(task, arg))
			continue;

		const struct weft_replica *replica = weft_replica_find(device, arg);
		if (replica && replica->references)
			total -= block_size(device, arg->size);
	}
	return total <= device->info.memory;
}

/* -FI_ENOENT if all are referenced; -FI_EINPROGRESS if the victim is being written back. */
static int evict_one(struct weft_device *device)
{
	struct weft_replica *victim = device->sched->eviction->choose(device);

	if (!victim)
		return -FI_ENOENT;
	if (weft_replica_is_sole_copy(victim))
		return weft_residency_clean(victim) ? -FI_EINPROGRESS : -FI_ENOMEM;
	if (weft_demand_next(victim) != WEFT_NEVER)
		device->pressure = PRESSED_JOBS;
	weft_replica_drop(victim);
	device->stats.evictions++;
	return 0;
}

static int evict_down_to(struct weft_device *device, uint64_t target)
{
	int ret = 0;

	weft_memory_trim(device);
	while (!ret && device->stats.memory_held > target) {
		ret = evict_one(device);
		weft_memory_trim(device);
	}
	return ret;
}

void weft_memory_shed(struct weft_device *device)
{
	if (device->shed_target != UINT64_MAX && !device->cleaning &&
	    !evict_down_to(device, device->shed_target))
		device->shed_target = UINT64_MAX;
}

static int obtain(struct weft_device *device, struct weft_arg *arg, uint64_t spare)
{
	int ret;

	arg->replica = weft_replica_find(device, arg);
	if (arg->replica) {
		weft_replica_get(arg->replica);
		return 0;
	}
	while ((ret = create(device, arg, spare, &arg->replica))) {
		int evicted = evict_one(device);

		if (evicted)
			return evicted == -FI_ENOENT ? ret : evicted;
	}
	return 0;
}

static int try_acquire(struct weft_device *device, struct weft_task *task)
{
	/* With nothing held it takes all or nothing, so that no two processes hold halves. */
	uint64_t spare = device->slabs ? 0 : weft_footprint(device, task);
	int ret = 0;

	/* Those that exist come first, lest they be evicted for the others. */
	WEFT_EACH(arg, task->args) {
		if (arg->buffer && (arg->replica = weft_replica_find(device, arg)))
			weft_replica_get(arg->replica);
	}
	WEFT_EACH(arg, task->args) {
		if (ret || !arg->buffer || arg->replica)
			continue;
		if (spare && is_new_use(task, arg))
			spare -= block_size(device, arg->size);
		ret = obtain(device, arg, spare);
	}
	WEFT_EACH(arg, task->args) {
		if (ret && arg->replica) {
			weft_replica_put(arg->replica, false);
			arg->replica = NULL;
		}
	}
	return ret;
}

int weft_memory_acquire(struct weft_device *device, struct weft_task *task)
{
	bool held_some = device->slabs;
	int ret = try_acquire(device, task);

	/* The task's own replicas may be what splits the room. */
	if (ret && !device->running) {
		int evicted = evict_down_to(device, 0);

		if (evicted || held_some)
			ret = evicted ?: try_acquire(device, task);
	}
	if (ret && device->running)
		return -FI_EAGAIN;
	if (ret == -FI_EAGAIN)
		weft_sharing_ask(device, weft_footprint(device, task));
	return ret;
}
