/* Requests, and the wait for their answers. */
#include "base/clock.h"
#include "base/observer.h"
#include "process.h"
#include "target.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* How often to look whether a process has stopped since it was asked. */
#define LOOK_MILLISECONDS 100

static void settle(struct target *target, enum target_state state, int error)
{
	if (target->socket >= 0)
		close(target->socket);
	target->socket = -1;
	target->state = state;
	target->error = error;
}

static bool still_listens(struct target *target)
{
	int fd = target_connect(target);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static void settle_on_error(struct target *target, int error)
{
	bool hung_up = error == ECONNRESET || error == EPIPE;

	/* One that hangs up and yet listens does not take us for its own user. */
	if (hung_up && still_listens(target))
		settle(target, TARGET_FAILED, EACCES);
	else if (hung_up || error == ECONNREFUSED)
		settle(target, TARGET_GONE, 0);
	else
		settle(target, error == EAGAIN ? TARGET_SILENT : TARGET_FAILED, error);
}

static void ask(struct target *target, uint32_t listed)
{
	const struct weft_observer_request request = {WEFT_OBSERVER_VERSION, listed};

	weft_sheet_fini(&target->before.sheet);
	target->before = target->now;
	target->now = (struct snapshot){0};
	if (process_is_stopped(target->pid)) {
		settle(target, TARGET_STOPPED, 0);
		return;
	}
	target->socket = target_connect(target);

	int ret = target->socket < 0
			  ? target->socket
			  : weft_local_send(target->socket, &request, sizeof(request), NULL, 0);
	if (ret)
		settle_on_error(target, -ret);
}

static int load(struct weft_sheet *sheet, int fd)
{
	ssize_t size = weft_sealed_size(fd);

	if (size <= 0)
		return (int)size;

	struct weft_cell *cells = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (cells == MAP_FAILED)
		return -errno;
	for (size_t i = 0; i < size / sizeof(*cells); i++)
		weft_sheet_add(sheet, &cells[i]);
	munmap(cells, size);
	return sheet->incomplete ? -ENOMEM : 0;
}

static void hear(struct target *target)
{
	struct weft_observer_reply reply = {0};
	int fd;
	ssize_t size = weft_local_receive(target->socket, &reply, sizeof(reply), &fd, 1);

	if (size <= 0) {
		settle_on_error(target, size ? (int)-size : ECONNRESET);
	} else if (size != sizeof(reply) || reply.version != WEFT_OBSERVER_VERSION) {
		settle(target, TARGET_INCOMPATIBLE, 0);
	} else {
		int error = reply.error ? reply.error : -load(&target->now.sheet, fd);

		target->now.time = weft_now();
		target->now.torn = reply.torn;
		if (error)
			weft_sheet_fini(&target->now.sheet);
		settle(target, error ? TARGET_FAILED : TARGET_ANSWERED, error);
	}
	if (fd >= 0)
		close(fd);
}

static bool await_answers(struct target *targets, struct pollfd *events, uint64_t deadline)
{
	size_t count = 0;

	for (const struct target *target = targets; target; target = target->hh.next)
		if (target->socket >= 0)
			events[count++] = (struct pollfd){.fd = target->socket, .events = POLLIN};
	if (!count)
		return false;

	int ready = poll(events, count, LOOK_MILLISECONDS);
	for (struct target *target = targets; target; target = target->hh.next) {
		if (target->socket < 0)
			continue;
		if (events++->revents)
			hear(target);
		else if (ready <= 0 && process_is_stopped(target->pid))
			settle(target, TARGET_STOPPED, 0);
		else if (weft_now() > deadline)
			settle(target, TARGET_SILENT, 0);
	}
	return true;
}

void targets_ask(struct target *targets, uint32_t listed, uint64_t timeout)
{
	struct pollfd *events = calloc(HASH_COUNT(targets) + 1, sizeof(*events));
	uint64_t deadline = weft_now() + timeout;

	if (!events)
		err(EXIT_FAILURE, "cannot ask the processes");
	for (struct target *target = targets; target; target = target->hh.next)
		if (target->state != TARGET_FOREIGN)
			ask(target, listed);
	while (await_answers(targets, events, deadline))
		continue;
	free(events);
}
