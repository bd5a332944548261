/* Saving, posting and ending deferred operations. */
#include "proto/deferred.h"

#include "proto/access.h"

#include <rdma/fi_errno.h>

static const struct weft_fault cancelled = {
	FI_ECANCELED, "the operation was cancelled before its trigger", NULL, 0};

static uint64_t flags_of(const struct weft_deferred *deferred)
{
	switch (deferred->kind) {
	case WEFT_DEFERRED_SEND:
		return deferred->send.flags;
	case WEFT_DEFERRED_RECEIVE:
		return deferred->receive.flags;
	case WEFT_DEFERRED_ACCESS:
		return deferred->saved->access.flags;
	default:
		return 0;
	}
}

void weft_deferred_discard(struct weft_deferred *deferred)
{
	weft_trigger_disarm(&deferred->trigger, &deferred->engine->agenda);
	DL_DELETE(deferred->engine->deferred, deferred);
	if (deferred->completion)
		deferred->completion->pledges--;
	if (deferred->kind == WEFT_DEFERRED_COUNT)
		deferred->change.counter->pledges--;
	if (deferred->kind == WEFT_DEFERRED_ACCESS)
		free(deferred->saved);
	free(deferred);
}

static void hear(struct weft_hook *hook, struct weft_outlet *outlet,
		 const struct weft_ending *ending)
{
	struct weft_deferred *deferred = container_of(hook, struct weft_deferred, hook);
	const struct weft_fault *fault = ending->fault;
	struct fi_cq_tagged_entry entry = *ending->entry;
	bool counted = !deferred->quiet &&
		       deferred->completion == outlet->counters[weft_event_of(entry.flags)];

	entry.op_context = deferred->context;
	entry.flags &= ~FI_TRIGGER;
	if (!deferred->quiet && fault)
		weft_report_fault(outlet, &entry, fault);
	else if (!deferred->quiet)
		weft_report_unhooked(outlet, ending->flags, &entry, ending->source);
	else if (fault && !deferred->completion && !deferred->observer)
		weft_post_fault(outlet, &entry, fault); /* Nobody else would hear of it. */
	if (!counted)
		weft_count(deferred->completion, fault);
	if (flags_of(deferred) & FI_MULTI_RECV && !(entry.flags & FI_MULTI_RECV))
		return;
	if (deferred->observer)
		deferred->observer->ended(deferred->observer, fault);
	weft_deferred_discard(deferred);
}

static void fail(struct weft_deferred *deferred, const struct weft_fault *fault)
{
	const struct fi_cq_tagged_entry entry = {.flags = flags_of(deferred) &
							  (WEFT_ENTRY_FLAGS | FI_MULTI_RECV)};

	hear(&deferred->hook,
	     deferred->sender ? &deferred->sender->outlet : &deferred->receiver->outlet,
	     &(struct weft_ending){.entry = &entry, .fault = fault});
}

/* Its memory is spent already, so it may lengthen a backlog that would turn a caller away. */
static ssize_t transmit(struct weft_deferred *deferred)
{
	struct weft_sender *sender = deferred->sender;
	size_t limit = sender->backlog_limit;

	sender->backlog_limit = SIZE_MAX;
	ssize_t ret = deferred->kind == WEFT_DEFERRED_SEND
			      ? weft_send(sender, &deferred->send)
			      : weft_access(sender, &deferred->saved->access);
	sender->backlog_limit = limit;
	return ret;
}

static void change_count(struct weft_deferred *deferred)
{
	const struct weft_count_change *change = &deferred->change;

	weft_counter_set(change->counter,
			 (change->adds ? change->counter->value : 0) + change->value,
			 change->counter->errors);
	if (deferred->observer)
		deferred->observer->ended(deferred->observer, NULL);
	weft_deferred_discard(deferred);
}

static bool fire(struct weft_trigger *trigger)
{
	struct weft_deferred *deferred = container_of(trigger, struct weft_deferred, trigger);

	if (deferred->kind == WEFT_DEFERRED_COUNT) {
		change_count(deferred);
		return true;
	}
	deferred->posted = true;

	/* After a success it may be gone. */
	ssize_t ret = deferred->sender ? transmit(deferred)
				       : weft_receive(deferred->receiver, &deferred->receive);
	if (ret == -FI_EAGAIN)
		deferred->posted = false;
	else if (ret)
		fail(deferred, &(struct weft_fault){
				       -ret, "the operation was refused at its trigger", NULL, 0});
	return ret != -FI_EAGAIN;
}

static struct weft_deferred *create(struct weft_engine *engine, enum weft_deferred_kind kind,
				    size_t extra)
{
	struct weft_deferred *deferred = malloc(sizeof(*deferred) + extra);

	if (!deferred)
		return NULL;
	*deferred = (struct weft_deferred){
		.trigger.fire = fire, .kind = kind, .hook.hear = hear, .engine = engine};
	DL_APPEND(engine->deferred, deferred);
	return deferred;
}

/* What is injected has been saved, and lasts until the end. */
static void divert(struct weft_deferred *deferred, void **context, uint64_t *flags)
{
	deferred->context = *context;
	deferred->injected = *flags & FI_INJECT;
	*context = &deferred->hook;
	*flags = (*flags & ~FI_INJECT) | FI_TRIGGER;
}

static const struct iovec *save_parts(struct weft_deferred *deferred, const struct iovec *parts,
				      size_t count)
{
	for (size_t i = 0; i < count; i++)
		deferred->parts[i] = parts[i];
	return deferred->parts;
}

struct weft_deferred *weft_defer_send(struct weft_engine *engine, struct weft_sender *sender,
				      const struct weft_send *send)
{
	bool injects = send->flags & FI_INJECT;
	struct weft_deferred *deferred = create(engine, WEFT_DEFERRED_SEND,
						injects ? sizeof(struct iovec) + send->size
							: send->count * sizeof(struct iovec));

	if (!deferred)
		return NULL;
	deferred->sender = sender;
	deferred->send = *send;
	if (injects) {
		uint8_t *bytes = (uint8_t *)&deferred->parts[1];

		weft_iov_gather(bytes, send->parts, send->count, 0, send->size);
		deferred->send.parts = save_parts(deferred, &(struct iovec){bytes, send->size}, 1);
		deferred->send.count = 1;
	} else {
		deferred->send.parts = save_parts(deferred, send->parts, send->count);
	}
	divert(deferred, &deferred->send.context, &deferred->send.flags);
	return deferred;
}

struct weft_deferred *weft_defer_receive(struct weft_engine *engine, struct weft_receiver *receiver,
					 const struct weft_receive *receive)
{
	struct weft_deferred *deferred =
		create(engine, WEFT_DEFERRED_RECEIVE, receive->count * sizeof(struct iovec));

	if (!deferred)
		return NULL;
	deferred->receiver = receiver;
	deferred->receive = *receive;
	deferred->receive.parts = save_parts(deferred, receive->parts, receive->count);
	divert(deferred, &deferred->receive.context, &deferred->receive.flags);
	return deferred;
}

struct weft_deferred *weft_defer_access(struct weft_engine *engine, struct weft_sender *sender,
					const struct weft_access *access)
{
	struct weft_saved_access *saved = weft_access_save(access);
	struct weft_deferred *deferred = saved ? create(engine, WEFT_DEFERRED_ACCESS, 0) : NULL;

	if (!deferred) {
		free(saved);
		return NULL;
	}
	deferred->sender = sender;
	deferred->saved = saved;
	divert(deferred, &saved->access.context, &saved->access.flags);
	return deferred;
}

struct weft_deferred *weft_defer_count(struct weft_engine *engine, struct weft_count_change change)
{
	struct weft_deferred *deferred = create(engine, WEFT_DEFERRED_COUNT, 0);

	if (deferred) {
		deferred->change = change;
		change.counter->pledges++;
	}
	return deferred;
}

void weft_deferred_count_on(struct weft_deferred *deferred, struct weft_counter *completion)
{
	deferred->completion = completion;
	completion->pledges++;
}

void weft_deferred_cancel(struct weft_deferred *deferred)
{
	if (deferred->kind == WEFT_DEFERRED_COUNT)
		return;
	if (!deferred->posted)
		fail(deferred, &cancelled);
	else if (deferred->sender)
		weft_send_cancel(deferred->sender, &deferred->hook);
	else
		weft_receive_cancel(deferred->receiver, &deferred->hook);
}

static bool belongs(const struct weft_deferred *deferred, const struct weft_sender *sender,
		    const struct weft_receiver *receiver)
{
	return deferred->sender == sender || deferred->receiver == receiver;
}

bool weft_deferred_cancel_context(struct weft_engine *engine, const struct weft_sender *sender,
				  const struct weft_receiver *receiver, const void *context)
{
	struct weft_deferred *deferred;

	DL_FOREACH(engine->deferred, deferred) {
		if (deferred->context == context && !deferred->observer &&
		    belongs(deferred, sender, receiver)) {
			weft_deferred_cancel(deferred);
			return true;
		}
	}
	return false;
}

void weft_deferred_cancel_unposted(struct weft_engine *engine, const struct weft_sender *sender,
				   const struct weft_receiver *receiver)
{
	struct weft_deferred *deferred, *next;

	DL_FOREACH_SAFE(engine->deferred, deferred, next) {
		if (!deferred->posted && belongs(deferred, sender, receiver))
			fail(deferred, &cancelled);
	}
}
