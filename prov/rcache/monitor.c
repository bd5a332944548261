/*
 * The monitor thread and the invalidation queues.
 *
 * A thread that unmaps watched memory sleeps until its event is read, and may hold any lock
 * meanwhile, the allocator's included. So the monitor takes only its own spinlock, and nothing
 * that holds that lock calls malloc or free or unmaps anything.
 */
#include "rcache/monitor.h"

#include "base/log.h"
#include "base/system.h"
#include "rcache/mappings.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#define CHUNK_UNMAPS 512
#define CHUNK_LIMIT (WEFT_UNMAP_BACKLOG_LIMIT / CHUNK_UNMAPS)
/* How often a lookup yields to an unmap in flight before it does without the cache. */
#define PATIENCE 32

struct weft_unmap {
	struct weft_range range;
	struct weft_unmap *next;
};

#define CHUNK_SIZE (CHUNK_UNMAPS * sizeof(struct weft_unmap))

static struct monitor {
	pthread_mutex_t life; /* Guards starting and stopping; taken before `spinlock`. */
	bool running;
	pthread_t thread;
	int fd, stop_fd;

	atomic_flag spinlock; /* Guards the rest, and the queues. */
	struct weft_unmap_queue *queues;
	struct weft_unmap *spare, *chunks[CHUNK_LIMIT];
	size_t chunk_count;
} monitor = {.life = PTHREAD_MUTEX_INITIALIZER, .fd = -1};

/* Changes in a forked child, whose memory nobody watches. */
static unsigned epoch;

static void lock(void)
{
	/* The holder may share our core: reading an event wakes the thread that then looks up. */
	while (atomic_flag_test_and_set_explicit(&monitor.spinlock, memory_order_acquire))
		sched_yield();
}

static void unlock(void)
{
	atomic_flag_clear_explicit(&monitor.spinlock, memory_order_release);
}

static bool grow_pool(void)
{
	if (monitor.chunk_count == CHUNK_LIMIT)
		return false;

	struct weft_unmap *chunk =
		mmap(NULL, CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (chunk == MAP_FAILED)
		return false;
	monitor.chunks[monitor.chunk_count++] = chunk;
	for (size_t i = 0; i < CHUNK_UNMAPS; i++)
		LL_PREPEND(monitor.spare, &chunk[i]);
	return true;
}

static void enqueue(struct weft_unmap_queue *queue, struct weft_range range)
{
	if (queue->overflowed || (!monitor.spare && !grow_pool())) {
		queue->overflowed = true;
		return;
	}

	struct weft_unmap *unmap = monitor.spare;

	monitor.spare = unmap->next;
	unmap->range = range;
	LL_PREPEND(queue->unmaps, unmap);
}

static void discard_backlog(struct weft_unmap_queue *queue)
{
	LL_CONCAT(queue->unmaps, monitor.spare);
	monitor.spare = queue->unmaps;
	queue->unmaps = NULL;
}

static struct weft_range range_of(const struct uffd_msg *event)
{
	if (event->event == UFFD_EVENT_REMAP)
		return (struct weft_range){event->arg.remap.from,
					   event->arg.remap.from + event->arg.remap.len};
	return (struct weft_range){event->arg.remove.start, event->arg.remove.end};
}

static void read_events(void)
{
	struct uffd_msg events[16];
	struct weft_unmap_queue *queue;

	lock();
	/* Before the read, which releases the unmapping thread to reuse the address. */
	DL_FOREACH(monitor.queues, queue)
		atomic_store(&queue->pending, true);
	atomic_thread_fence(memory_order_release);

	ssize_t count = read(monitor.fd, events, sizeof(events)) / (ssize_t)sizeof(events[0]);

	for (ssize_t i = 0; i < count; i++) {
		DL_FOREACH(monitor.queues, queue)
			enqueue(queue, range_of(&events[i]));
	}
	unlock();
}

static void *run(void *unused)
{
	struct pollfd fds[] = {{monitor.fd, POLLIN, 0}, {monitor.stop_fd, POLLIN, 0}};

	while (!fds[1].revents) {
		if (poll(fds, 2, -1) > 0 && fds[0].revents)
			read_events();
	}
	/* Here and not after the join: an exiting thread discards its stack, which may be watched.
	 */
	close(monitor.fd);
	return unused;
}

/* EINVAL normally; EAGAIN from the start of an unmap until its event has been read. */
static int probe(void)
{
	struct uffdio_writeprotect nothing = {0};

	return ioctl(monitor.fd, UFFDIO_WRITEPROTECT, &nothing) ? errno : 0;
}

static int open_userfaultfd(void)
{
	struct uffdio_api api = {.api = UFFD_API,
				 .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
					     UFFD_FEATURE_EVENT_REMAP};
	int fd = weft_new_fd(
		(int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));

	if (fd >= 0 && ioctl(fd, UFFDIO_API, &api)) {
		int error = errno;

		close(fd);
		return -error;
	}
	return fd;
}

static int start(void)
{
	int ret = open_userfaultfd();

	if (ret < 0)
		return ret;
	monitor.fd = ret;
	ret = monitor.stop_fd = weft_new_fd(eventfd(0, EFD_CLOEXEC));
	if (ret < 0)
		goto close_fd;
	ret = weft_thread_start(&monitor.thread, "weft-monitor", run, NULL);
	if (ret)
		goto close_stop_fd;
	monitor.running = true;
	return 0;

close_stop_fd:
	close(monitor.stop_fd);
close_fd:
	close(monitor.fd);
	monitor.fd = -1;
	return ret;
}

static void stop(void)
{
	if (!monitor.running)
		return;
	eventfd_write(monitor.stop_fd, 1);
	pthread_join(monitor.thread, NULL);
	close(monitor.stop_fd);
	monitor.fd = -1;
	monitor.running = false;
}

/* Not the spinlock: fork goes on to take the allocator's locks. */
static void before_fork(void)
{
	pthread_mutex_lock(&monitor.life);
}

/* The parent's next write to a page that it now shares may give it a new one, with no event. */
static void after_fork_in_parent(void)
{
	struct weft_unmap_queue *queue;

	lock();
	DL_FOREACH(monitor.queues, queue) {
		queue->overflowed = true;
		atomic_store(&queue->pending, true);
	}
	unlock();
	pthread_mutex_unlock(&monitor.life);
}

/* A copy of the descriptor would keep the parent's memory watched after its monitor stops. */
static void after_fork_in_child(void)
{
	if (monitor.running) {
		close(monitor.fd);
		close(monitor.stop_fd);
	}
	pthread_mutex_unlock(&monitor.life);
	monitor = (struct monitor){.life = PTHREAD_MUTEX_INITIALIZER, .fd = -1};
	epoch++;
}

/* At load, so that a fork takes the service lock first, as those who open a cache under it do. */
__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int weft_monitor_subscribe(struct weft_unmap_queue *queue)
{
	*queue = (struct weft_unmap_queue){.epoch = epoch};
	pthread_mutex_lock(&monitor.life);
	int ret = monitor.running ? 0 : start();
	if (!ret) {
		lock();
		DL_APPEND(monitor.queues, queue);
		unlock();
	}
	pthread_mutex_unlock(&monitor.life);
	return ret;
}

void weft_monitor_unsubscribe(struct weft_unmap_queue *queue)
{
	if (queue->epoch != epoch)
		return;
	pthread_mutex_lock(&monitor.life);
	lock();
	DL_DELETE(monitor.queues, queue);
	discard_backlog(queue);
	unlock();
	if (!monitor.queues) {
		stop();
		while (monitor.chunk_count)
			munmap(monitor.chunks[--monitor.chunk_count], CHUNK_SIZE);
		monitor.spare = NULL;
	}
	pthread_mutex_unlock(&monitor.life);
}

void weft_monitor_stop(void)
{
	pthread_mutex_lock(&monitor.life);
	stop();
	pthread_mutex_unlock(&monitor.life);
}

/*
 * Whole mappings, because watching part of one splits it: that uses up vm.max_map_count, and makes
 * the owner's mremap fail. Write-protect mode intercepts no fault while nothing is protected.
 */
bool weft_monitor_watch(struct weft_range pages, struct weft_range *known)
{
	if (weft_range_holds(*known, pages))
		return true;

	struct weft_range whole = pages;
	unsigned count = weft_mappings_cacheable(&whole);
	struct uffdio_register request = {.range = {whole.start, weft_range_size(whole)},
					  .mode = UFFDIO_REGISTER_MODE_WP};

	if (!count)
		return false;
	if (ioctl(monitor.fd, UFFDIO_REGISTER, &request)) {
		weft_info(MR,
			  "userfaultfd cannot watch the memory at %#lx, so it is not cached: %s",
			  pages.start, strerror(errno));
		return false;
	}
	/* Beyond `pages` it may have changed unheard since we looked, unless watched already. */
	*known = count == 1 && weft_ranges_overlap(*known, whole) ? whole : pages;
	return true;
}

bool weft_monitor_caught_up(const struct weft_unmap_queue *queue)
{
	int answer;

	if (queue->epoch != epoch)
		return false;
	for (int turn = 0; (answer = probe()) == EAGAIN && turn < PATIENCE; turn++)
		sched_yield();
	/* The kernel's answer is a relaxed load, which must precede the caller's of `pending`. */
	atomic_thread_fence(memory_order_acquire);
	return answer == EINVAL;
}

bool weft_monitor_next(struct weft_unmap_queue *queue, struct weft_range *gone)
{
	if (queue->epoch != epoch)
		return false;
	lock();

	struct weft_unmap *unmap = queue->unmaps;
	bool found = unmap || queue->overflowed;

	if (queue->overflowed) {
		*gone = (struct weft_range){0, UINTPTR_MAX};
		discard_backlog(queue);
		queue->overflowed = false;
	} else if (unmap) {
		*gone = unmap->range;
		queue->unmaps = unmap->next;
		LL_PREPEND(monitor.spare, unmap);
	} else {
		atomic_store(&queue->pending, false);
	}
	unlock();
	return found;
}
