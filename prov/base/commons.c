/* Creating shared state, handing it to newcomers, and receiving it. */
#include "base/commons.h"

#include "base/clock.h"
#include "base/local.h"
#include "base/log.h"
#include "base/system.h"

#include <limits.h>
#include <poll.h>
#include <sodium.h>
#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define JOIN_TIMEOUT (10 * WEFT_SECOND)
/* A member that failed to accept a call hears of it again only with the next. */
#define ANSWER_TIMEOUT (250 * WEFT_MILLISECOND)
#define RETRY_MICROSECONDS 200

struct weft_commons_header {
	pthread_mutex_t mutex;
	alignas(WEFT_CACHE_LINE) uint8_t state[];
};

static struct weft_local_name name_of(const char *kind, const char *name)
{
	uint8_t hash[crypto_generichash_BYTES_MIN];
	char text[2 * sizeof(hash) + 1];

	crypto_generichash(hash, sizeof(hash), (const uint8_t *)name, strlen(name), NULL, 0);
	return weft_local_name("%u/%s/%s", geteuid(), kind,
			       sodium_bin2hex(text, sizeof(text), hash, sizeof(hash)));
}

/* Every member is woken, since any of them may be stopped; one wins each newcomer. */
static void hand_out(struct weft_watch *watch, uint32_t events)
{
	struct weft_commons *commons = container_of(watch, struct weft_commons, listener);
	int fds[] = {commons->memory.fd, watch->fd}, newcomer;

	(void)events;
	while ((newcomer = weft_new_fd(accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC))) >= 0) {
		/* A newcomer that gets nothing tries again. */
		if (weft_local_peer(newcomer) >= 0)
			weft_local_send(newcomer, "", 1, fds, count_of(fds));
		close(newcomer);
	}
}

static int map(struct weft_commons *commons)
{
	ssize_t size = weft_sealed_size(commons->memory.fd);

	if (size <= (ssize_t)sizeof(*commons->header))
		return -FI_EIO;

	struct weft_commons_header *header =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, commons->memory.fd, 0);
	if (header == MAP_FAILED)
		return -errno;
	commons->header = header;
	commons->state = header->state;
	commons->size = size - sizeof(*header);
	return 0;
}

static void drop(struct weft_commons *commons)
{
	weft_watch_close(&commons->listener);
	weft_watch_close(&commons->memory);
	if (commons->header)
		munmap(commons->header, sizeof(*commons->header) + commons->size);
	commons->header = NULL;
}

int weft_commons_mutex_init(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	int error = pthread_mutex_init(mutex, &attr);
	pthread_mutexattr_destroy(&attr);
	return error;
}

/* Under the service lock. -FI_EADDRINUSE if there are members. */
static int create(struct weft_commons *commons, const struct weft_local_name *name, size_t size)
{
	int fd = weft_local_listen(name);
	int ret = fd < 0 ? fd : weft_watch_open(&commons->listener, fd, 0, hand_out);

	if (ret)
		return ret;
	fd = weft_sealed_memfd("weft-commons", sizeof(*commons->header) + size);
	ret = fd < 0 ? fd : weft_watch_open(&commons->memory, fd, 0, NULL);
	if (!ret)
		ret = map(commons);
	if (ret)
		return ret;
	weft_commons_mutex_init(&commons->header->mutex);
	commons->created = true;
	return 0;
}

/* Under the service lock. */
static int receive(struct weft_commons *commons, int member)
{
	int fds[2];
	char byte;
	ssize_t size = weft_local_receive(member, &byte, 1, fds, count_of(fds));

	if (size <= 0)
		return size && size != -FI_ECONNRESET ? (int)size : -FI_EAGAIN;

	int memory = fds[0] < 0 ? -FI_EIO : weft_watch_open(&commons->memory, fds[0], 0, NULL);
	int ret = fds[1] < 0 ? -FI_EIO : weft_watch_open(&commons->listener, fds[1], 0, hand_out);
	if (memory || ret)
		return memory ? memory : ret;
	return map(commons);
}

/* -FI_ECONNREFUSED if nobody listens, -FI_EAGAIN if no member has answered. */
static int ask(struct weft_commons *commons, const struct weft_local_name *name)
{
	uint64_t deadline = weft_now() + ANSWER_TIMEOUT;
	struct weft_watch member;

	weft_service_lock();
	int fd = weft_local_connect(name);
	int ret = fd < 0 ? fd : weft_watch_open(&member, fd, 0, NULL);
	weft_service_unlock();
	if (ret)
		return ret;

	struct pollfd answer = {.fd = fd, .events = POLLIN};
	pid_t peer = weft_local_peer(fd);
	ret = peer < 0 ? peer : 0;
	while (!ret && poll(&answer, 1, 100) <= 0 && weft_now() < deadline)
		continue;
	weft_service_lock();
	if (!ret)
		ret = receive(commons, fd);
	weft_watch_close(&member);
	weft_service_unlock();
	return ret;
}

static int try_join(struct weft_commons *commons, const struct weft_local_name *name, size_t size)
{
	int ret = ask(commons, name);

	if (ret == -FI_ECONNREFUSED) {
		weft_service_lock();
		ret = size ? create(commons, name, size) : -FI_ENOENT;
		weft_service_unlock();
	}
	/* Edge-triggered, so that a member with no descriptor to spare does not spin. */
	if (!ret)
		ret = weft_watch_change(&commons->listener, EPOLLIN | EPOLLET);
	if (ret)
		drop(commons);
	return ret == -FI_EADDRINUSE ? -FI_EAGAIN : ret;
}

int weft_commons_join(struct weft_commons *commons, const char *kind, const char *name, size_t size)
{
	struct weft_local_name address = name_of(kind, name);
	uint64_t deadline = weft_now() + JOIN_TIMEOUT;

	if (size > SSIZE_MAX - sizeof(*commons->header))
		return weft_refuse(FI_ENOMEM, CORE, "%zu bytes are too many to share", size);

	int ret = weft_service_get();
	if (ret)
		return ret;
	*commons = (struct weft_commons){
		.listener.fd = -1, .memory.fd = -1, .epoch = weft_service_epoch()};
	while ((ret = try_join(commons, &address, size)) == -FI_EAGAIN && weft_now() < deadline)
		usleep(RETRY_MICROSECONDS);
	if (!ret)
		return 0;
	weft_service_put();
	if (ret == -FI_EAGAIN)
		return weft_refuse(FI_ETIMEDOUT, CORE, "no process that shares %s \"%s\" answers",
				   kind, name);
	return weft_refuse(-ret, CORE, "cannot share %s \"%s\": %s", kind, name,
			   ret == -FI_EACCES ? "another user holds the name" : strerror(-ret));
}

void weft_commons_leave(struct weft_commons *commons)
{
	drop(commons);
	if (commons->epoch == weft_service_epoch())
		weft_service_put();
}

void weft_commons_lock(struct weft_commons *commons)
{
	if (pthread_mutex_lock(&commons->header->mutex) == EOWNERDEAD)
		pthread_mutex_consistent(&commons->header->mutex);
}

void weft_commons_unlock(struct weft_commons *commons)
{
	pthread_mutex_unlock(&commons->header->mutex);
}
