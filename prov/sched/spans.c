/* Cutting and joining a buffer's spans. They are listed in order, and indexed by a tree. */
#include "sched/buffer.h"
#include "sched/graph.h"

#include <string.h>

/* Spans that overlap are equal. */
static int compare(const struct weft_span *a, const struct weft_span *b)
{
	return (a->start >= b->end) - (a->end <= b->start);
}

RB_GENERATE_INTERNAL(weft_spans, weft_span, node, compare, __attribute__((unused)) static)

static void span_free(struct weft_span *span)
{
	free(span->readers.at);
	free(span->holders.at);
	free(span);
}

bool weft_spans_init(struct weft_buffer_object *buffer)
{
	struct weft_span *span = calloc(1, sizeof(*span));

	if (!span)
		return false;
	span->end = buffer->size;
	DL_APPEND(buffer->spans, span);
	RB_INSERT(weft_spans, &buffer->span_tree, span);
	return true;
}

void weft_spans_fini(struct weft_buffer_object *buffer)
{
	struct weft_span *span, *next;

	DL_FOREACH_SAFE(buffer->spans, span, next)
		span_free(span);
}

struct weft_span *weft_span_at(struct weft_buffer_object *buffer, size_t offset)
{
	if (offset < buffer->spans->end)
		return buffer->spans;
	return RB_FIND(weft_spans, &buffer->span_tree,
		       &((struct weft_span){.start = offset, .end = offset + 1}));
}

static bool cut_at(struct weft_buffer_object *buffer, size_t offset)
{
	struct weft_span *span = offset < buffer->size ? weft_span_at(buffer, offset) : NULL;

	if (!span || span->start == offset)
		return true;

	struct weft_span *rest = malloc(sizeof(*rest));
	if (!rest)
		return false;
	*rest = (struct weft_span){.start = offset,
				   .end = span->end,
				   .writer = span->writer,
				   .dirty = span->dirty,
				   .filler = span->filler};

	bool copied = true;
	WEFT_EACH(reader, span->readers)
		copied &= !weft_task_find(buffer->sched, *reader) ||
			  weft_vector_push(&rest->readers, *reader);
	WEFT_EACH(holder, span->holders)
		copied &= weft_vector_push(&rest->holders, *holder);
	if (!copied) {
		span_free(rest);
		return false;
	}
	span->end = offset;
	DL_APPEND_ELEM(buffer->spans, span, rest);
	RB_INSERT(weft_spans, &buffer->span_tree, rest);
	return true;
}

bool weft_spans_cut(struct weft_buffer_object *buffer, size_t offset, size_t size)
{
	return cut_at(buffer, offset) && cut_at(buffer, offset + size);
}

bool weft_span_reserve_readers(const struct weft_sched *sched, struct weft_span *span, size_t more)
{
	uint32_t kept = 0;

	if (span->readers.count + more <= span->readers.room)
		return true;
	WEFT_EACH(reader, span->readers) {
		if (weft_task_find(sched, *reader))
			span->readers.at[kept++] = *reader;
	}
	span->readers.count = kept;
	/* With room for as many again, the next sweep is far enough off to cost O(1) each. */
	return weft_vector_reserve(&span->readers, kept + more);
}

static bool is_history(const struct weft_sched *sched, uint64_t id)
{
	return !weft_task_find(sched, id) && !weft_task_has_failed(sched, id);
}

static void forget(const struct weft_sched *sched, struct weft_span *span)
{
	while (span->readers.count &&
	       !weft_task_find(sched, span->readers.at[span->readers.count - 1]))
		span->readers.count--;
	if (is_history(sched, span->writer))
		span->writer = 0;
	if (is_history(sched, span->filler))
		span->filler = 0;
}

static bool are_alike(const struct weft_span *a, const struct weft_span *b)
{
	return a->writer == b->writer && !a->readers.count && !b->readers.count &&
	       a->dirty == b->dirty && a->filler == b->filler &&
	       a->holders.count == b->holders.count &&
	       (!a->holders.count || !memcmp(a->holders.at, b->holders.at,
					     a->holders.count * sizeof(struct weft_replica *)));
}

void weft_spans_tidy(struct weft_buffer_object *buffer, size_t offset, size_t size)
{
	if (!buffer->spans->next)
		return;

	struct weft_span *span = weft_span_at(buffer, offset ? offset - 1 : 0), *next;
	forget(buffer->sched, span);
	while ((next = span->next) && next->start <= offset + size) {
		forget(buffer->sched, next);
		if (!are_alike(span, next)) {
			span = next;
			continue;
		}
		RB_REMOVE(weft_spans, &buffer->span_tree, next);
		DL_DELETE(buffer->spans, next);
		span->end = next->end;
		span_free(next);
	}
}
