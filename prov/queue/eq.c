/* Events and errors, each kept as the bytes that its reader will get. */
#include "queue/eq.h"

#include "base/log.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct weft_event {
	struct weft_event *prev, *next;
	uint32_t type;
	const struct fid *subject; /* NULL in a user's event. */
	struct fi_info *info;	   /* Passes to whoever reads the event. */
	size_t entry_size, data_size;
	uint8_t bytes[]; /* The entry, then its data. */
};

static void event_discard(struct weft_event *event)
{
	/* Nobody else can answer a connection request that was never read. */
	if (event->info && event->info->handle)
		fi_close(event->info->handle);
	fi_freeinfo(event->info);
	free(event);
}

int weft_eq_init(struct weft_eq *eq, enum fi_wait_obj wait_kind)
{
	*eq = (struct weft_eq){0};
	weft_lock_init(&eq->lock, true);
	return weft_wait_init(&eq->wait, &eq->lock, wait_kind);
}

void weft_eq_fini(struct weft_eq *eq)
{
	struct weft_event *event, *next;

	DL_FOREACH_SAFE(eq->events, event, next)
		event_discard(event);
	DL_FOREACH_SAFE(eq->errors, event, next)
		event_discard(event);
	weft_wait_fini(&eq->wait);
}

static int post(struct weft_eq *eq, struct weft_event **list, const struct weft_event *header,
		const void *entry, const uint8_t *data)
{
	struct weft_event *event = NULL;

	if (header->entry_size <= SSIZE_MAX)
		event = malloc(sizeof(*event) + header->entry_size + header->data_size);
	if (!event) {
		weft_warn(EQ, "no memory for an event of %zu bytes", header->entry_size);
		return -FI_ENOMEM;
	}
	*event = *header;
	if (event->entry_size)
		memcpy(event->bytes, entry, event->entry_size);
	if (data)
		memcpy(event->bytes + event->entry_size, data, event->data_size);

	weft_lock(&eq->lock);
	DL_APPEND(*list, event);
	weft_wait_wake(&eq->wait);
	weft_unlock(&eq->lock);
	return 0;
}

static void note_loss(struct weft_eq *eq, struct fid *subject)
{
	weft_lock(&eq->lock);
	eq->lost = !eq->overrun || eq->lost == subject ? subject : NULL;
	eq->overrun = true;
	weft_wait_wake(&eq->wait);
	weft_unlock(&eq->lock);
}

int weft_eq_post(struct weft_eq *eq, uint32_t type, const struct fi_eq_entry *entry)
{
	struct weft_event header = {
		.type = type, .subject = entry->fid, .entry_size = sizeof(*entry)};

	return post(eq, &eq->events, &header, entry, NULL);
}

int weft_eq_post_cm(struct weft_eq *eq, uint32_t type, const struct fi_eq_cm_entry *entry,
		    const uint8_t *data, size_t data_size)
{
	struct weft_event header = {.type = type,
				    .subject = entry->fid,
				    .info = entry->info,
				    .entry_size = sizeof(*entry),
				    .data_size = data_size};
	int ret = post(eq, &eq->events, &header, entry, data);

	if (ret && type != FI_CONNREQ)
		note_loss(eq, entry->fid);
	return ret;
}

int weft_eq_post_error(struct weft_eq *eq, const struct fi_eq_err_entry *error)
{
	struct weft_event header = {.subject = error->fid,
				    .entry_size = sizeof(*error),
				    .data_size = error->err_data_size};
	int ret = post(eq, &eq->errors, &header, error, error->err_data);

	if (ret)
		note_loss(eq, error->fid);
	return ret;
}

int weft_eq_post_bytes(struct weft_eq *eq, uint32_t type, const uint8_t *bytes, size_t size)
{
	struct weft_event header = {.type = type, .entry_size = size};

	return post(eq, &eq->events, &header, bytes, NULL);
}

static void move_out(struct weft_event **list, const struct fid *fid, struct weft_event **dropped)
{
	struct weft_event *kept = NULL, *event, *next;

	DL_FOREACH_SAFE(*list, event, next) {
		struct weft_event **to = event->subject == fid ? dropped : &kept;

		DL_APPEND(*to, event);
	}
	*list = kept;
}

void weft_eq_forget(struct weft_eq *eq, const struct fid *fid)
{
	struct weft_event *dropped = NULL, *event, *next;

	weft_lock(&eq->lock);
	move_out(&eq->events, fid, &dropped);
	move_out(&eq->errors, fid, &dropped);
	eq->overrun &= eq->lost != fid;
	weft_unlock(&eq->lock);
	DL_FOREACH_SAFE(dropped, event, next)
		event_discard(event);
}

static size_t copy_what_fits(uint8_t *to, size_t room, const uint8_t *from, size_t size)
{
	if (size > room)
		size = room;
	if (size)
		memcpy(to, from, size);
	return size;
}

static ssize_t read_locked(struct weft_eq *eq, uint32_t *type, uint8_t *buffer, size_t size,
			   bool peek)
{
	struct weft_event *event = eq->events;

	if (eq->errors || eq->overrun)
		return -FI_EAVAIL;
	if (!event)
		return -FI_EAGAIN;
	if (size < event->entry_size)
		return weft_refuse(FI_ETOOSMALL, EQ,
				   "the event needs %zu bytes, the buffer has %zu",
				   event->entry_size, size);

	if (type)
		*type = event->type;
	size = copy_what_fits(buffer, size, event->bytes, event->entry_size + event->data_size);
	if (!peek) {
		DL_DELETE(eq->events, event);
		free(event);
	}
	return (ssize_t)size;
}

ssize_t weft_eq_read(struct weft_eq *eq, uint32_t *type, uint8_t *buffer, size_t size, bool peek)
{
	weft_lock_politely(&eq->lock);
	ssize_t ret = read_locked(eq, type, buffer, size, peek);
	weft_unlock(&eq->lock);
	return ret;
}

int weft_eq_read_error(struct weft_eq *eq, struct fi_eq_err_entry *error, bool peek)
{
	bool lend = !error->err_data || !error->err_data_size || error->err_data == eq->loan;
	uint8_t *buffer = lend ? eq->loan : error->err_data;
	size_t room = lend ? sizeof(eq->loan) : error->err_data_size;

	weft_lock(&eq->lock);
	struct weft_event *event = eq->errors;
	int ret = event || eq->overrun ? 0 : -FI_EAGAIN;
	if (!event && eq->overrun) {
		*error = (struct fi_eq_err_entry){.fid = eq->lost,
						  .context = eq->lost ? eq->lost->context : NULL,
						  .err = FI_EOVERRUN,
						  .prov_errno = FI_ENOMEM,
						  .err_data = lend ? NULL : buffer};
		eq->overrun = peek;
	} else if (event) {
		memcpy(error, event->bytes, sizeof(*error));
		error->err_data = lend && !event->data_size ? NULL : buffer;
		error->err_data_size = copy_what_fits(buffer, room, event->bytes + sizeof(*error),
						      event->data_size);
	}
	if (event && !peek) {
		DL_DELETE(eq->errors, event);
		free(event);
	}
	weft_unlock(&eq->lock);
	return ret;
}

int weft_eq_arm(struct weft_eq *eq)
{
	weft_lock(&eq->lock);
	int ret = weft_wait_arm(&eq->wait);
	if (!ret && (eq->events || eq->errors || eq->overrun)) {
		/* Arming cleared the descriptor, though there is something to read. */
		weft_wait_wake(&eq->wait);
		ret = -FI_EAGAIN;
	}
	weft_unlock(&eq->lock);
	return ret;
}
