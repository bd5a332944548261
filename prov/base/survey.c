/* The list of exhibits, and reading memory that belongs to other threads. */
#include "base/survey.h"

#include "base/limits.h"
#include "base/log.h"
#include "base/system.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#define TRIES 3
/* No list is longer, unless its owner appends as fast as we read. */
#define LONGEST_WALK (4 * WEFT_QUEUE_LIMIT)

static struct {
	pthread_mutex_t lock; /* Taken after a domain's, and after the service lock. */
	struct weft_exhibit *exhibits;
	unsigned last_number, epoch;
} gallery = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void forget_ancestors(void)
{
	pthread_mutex_init(&gallery.lock, NULL);
	gallery.exhibits = NULL;
	gallery.epoch++;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_ancestors);
}

static void lock_gallery(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&gallery.lock);
}

void weft_exhibit_show(struct weft_exhibit *exhibit, weft_describer *describe,
		       const struct weft_lock *domain)
{
	lock_gallery();
	*exhibit = (struct weft_exhibit){.describe = describe,
					 .domain = domain,
					 .number = ++gallery.last_number,
					 .epoch = gallery.epoch};
	DL_APPEND(gallery.exhibits, exhibit);
	pthread_mutex_unlock(&gallery.lock);
}

void weft_exhibit_withdraw(struct weft_exhibit *exhibit)
{
	lock_gallery();
	if (exhibit->describe && exhibit->epoch == gallery.epoch)
		DL_DELETE(gallery.exhibits, exhibit);
	exhibit->describe = NULL;
	pthread_mutex_unlock(&gallery.lock);
}

static bool describe_whole(const struct weft_exhibit *exhibit, struct weft_survey *survey)
{
	size_t start = survey->sheet.count;

	for (int try = 0; try < TRIES; try++) {
		survey->sheet.count = start;
		survey->torn = false;
		exhibit->describe(exhibit, survey);
		if (!survey->torn)
			return true;
	}
	return false;
}

int weft_survey_take(struct weft_survey *survey)
{
	const struct weft_exhibit *exhibit;
	bool whole = true;
	int ret = weft_new_fd(pipe2(survey->pipe, O_CLOEXEC | O_NONBLOCK));

	survey->sheet = (struct weft_sheet){0};
	if (ret)
		return weft_refuse(-ret, CORE, "no pipe for statistics: %s", strerror(-ret));
	lock_gallery();
	DL_FOREACH(gallery.exhibits, exhibit) {
		if (!survey->domain || !exhibit->domain || exhibit->domain == survey->domain)
			whole &= describe_whole(exhibit, survey);
	}
	pthread_mutex_unlock(&gallery.lock);
	close(survey->pipe[0]);
	close(survey->pipe[1]);
	survey->torn = !whole;
	if (!survey->sheet.incomplete)
		return 0;
	weft_sheet_fini(&survey->sheet);
	return weft_refuse(FI_ENOMEM, CORE, "no memory for statistics");
}

/*
 * Through a pipe, since sandboxes deny process_vm_readv. The system call is made directly, as a
 * sanitizer's wrapper would object to the very reads that this makes safe.
 */
bool weft_peek_bytes(struct weft_survey *survey, void *copy, const void *original, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t part = syscall(SYS_write, survey->pipe[1], (uintptr_t)original + done,
				       MIN(size - done, PIPE_BUF));

		if (part <= 0 || read(survey->pipe[0], (uint8_t *)copy + done, part) != part) {
			memset(copy, 0, size);
			survey->torn = true;
			return false;
		}
		done += part;
	}
	return true;
}

static const void *pointer_in(const void *element, size_t offset)
{
	const void *pointer;

	memcpy(&pointer, (const uint8_t *)element + offset, sizeof(pointer));
	return pointer;
}

bool weft_walk_on(struct weft_survey *survey, struct weft_walk *walk, void *copy)
{
	if (!walk->next || (walk->at && walk->at == walk->last) ||
	    !weft_peek_bytes(survey, copy, walk->next, walk->size))
		return false;

	const void *prev = pointer_in(copy, walk->prev_offset);
	if (!walk->at) {
		walk->first = walk->next;
		walk->last = prev;
	} else if (prev != walk->at || walk->next == walk->first || walk->count == LONGEST_WALK) {
		survey->torn = true;
		return false;
	}
	walk->at = walk->next;
	walk->next = pointer_in(copy, walk->next_offset);
	walk->count++;
	return true;
}
