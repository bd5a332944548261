/* Matching out of order, through indexes that are built when first needed. */
#include "proto/matcher.h"

/* Walking this far is cheaper than keeping an index. */
#define SHORT_WALK 8
#define ODD_PATTERN WEFT_RECEIVE_PATTERNS

void weft_matcher_fini(struct weft_matcher *matcher)
{
	for (size_t i = 0; i < count_of(matcher->queues); i++) {
		struct weft_match_queue *queue = &matcher->queues[i];

		weft_index_fini(&queue->by_tag);
		weft_index_fini(&queue->by_context);
		for (size_t slot = 0; slot < queue->message_index_count; slot++)
			weft_index_fini(&queue->message_indexes[slot].index);
	}
	weft_index_fini(&matcher->by_claimant);
}

static struct weft_pattern pattern_of(const struct weft_op *receive)
{
	return (struct weft_pattern){receive->ignore, receive->from};
}

static bool is_same(struct weft_pattern a, struct weft_pattern b)
{
	return a.ignore == b.ignore && a.directed == b.directed;
}

static uint32_t hash_of(struct weft_pattern pattern, uint64_t tag, const struct weft_peer *from)
{
	return weft_index_hash(tag | pattern.ignore, pattern.directed ? (uintptr_t)from : 0);
}

static size_t place_pattern(struct weft_match_queue *queue, struct weft_pattern pattern)
{
	size_t place = queue->pattern_count;

	for (size_t i = 0; i < queue->pattern_count; i++) {
		if (is_same(queue->patterns[i], pattern))
			return i;
		if (!queue->pattern_uses[i])
			place = i;
	}
	if (place != ODD_PATTERN) {
		queue->patterns[place] = pattern;
		queue->pattern_count += place == queue->pattern_count;
	}
	return place;
}

/* The oldest receive that an index lacks, or NULL. The caller adds it and all later ones. */
static struct weft_op *first_lacking(struct weft_match_queue *queue, bool by_context)
{
	struct weft_op *first = NULL;

	while (first != queue->receives) {
		struct weft_op *earlier = (first ?: queue->receives)->prev;

		if ((by_context ? earlier->by_context : earlier->by_tag).prev)
			break;
		first = earlier;
		queue->indexed = true;
	}
	return first;
}

static void index_receives(struct weft_match_queue *queue)
{
	for (struct weft_op *receive = first_lacking(queue, false); receive;
	     receive = receive->next) {
		struct weft_pattern pattern = pattern_of(receive);

		receive->pattern = place_pattern(queue, pattern);
		queue->pattern_uses[receive->pattern]++;
		if (receive->pattern == ODD_PATTERN)
			DL_APPEND(queue->oddities, &receive->by_tag);
		else
			weft_index_add(&queue->by_tag, &receive->by_tag,
				       hash_of(pattern, receive->tag, receive->from));
	}
}

void weft_match_unindex_receive(struct weft_match_queue *queue, struct weft_op *receive)
{
	weft_index_remove(&queue->by_context, &receive->by_context);
	if (receive->by_tag.prev) {
		queue->pattern_uses[receive->pattern]--;
		if (receive->pattern == ODD_PATTERN)
			DL_DELETE(queue->oddities, &receive->by_tag);
		else
			weft_index_remove(&queue->by_tag, &receive->by_tag);
		receive->by_tag.prev = NULL;
	}
	queue->indexed = queue->by_tag.count || queue->by_context.count || queue->oddities;
}

/* The first receive in `list` that matches, if it is older than `best`. */
static struct weft_op *improve(struct weft_op *best, struct weft_index_node *list, uint64_t tag,
			       const struct weft_peer *from)
{
	for (struct weft_index_node *node = list; node; node = node->next) {
		struct weft_op *receive = container_of(node, struct weft_op, by_tag);

		if (best && receive->number >= best->number)
			break;
		if (weft_matches(receive, tag, from))
			return receive;
	}
	return best;
}

struct weft_op *weft_match_search_receives(struct weft_match_queue *queue, uint64_t tag,
					   const struct weft_peer *from)
{
	struct weft_op *best = queue->receives;

	if (!queue->by_tag.count) {
		for (int step = 0; step < SHORT_WALK; step++) {
			best = best->next;
			if (!best || weft_matches(best, tag, from))
				return best;
		}
	}
	index_receives(queue);
	best = NULL;
	for (size_t i = 0; i < queue->pattern_count; i++) {
		uint32_t hash = hash_of(queue->patterns[i], tag, from);

		if (queue->pattern_uses[i])
			best = improve(best, *weft_index_bucket(&queue->by_tag, hash), tag, from);
	}
	return improve(best, queue->oddities, tag, from);
}

static uint32_t hash_context(const void *context)
{
	return weft_index_hash((uintptr_t)context, 0);
}

struct weft_op *weft_match_find_context(struct weft_match_queue *queue, const void *context)
{
	struct weft_op *receive;
	struct weft_index_node *node;

	for (receive = first_lacking(queue, true); receive; receive = receive->next)
		weft_index_add(&queue->by_context, &receive->by_context,
			       hash_context(receive->context));
	DL_FOREACH(*weft_index_bucket(&queue->by_context, hash_context(context)), node) {
		receive = container_of(node, struct weft_op, by_context);
		if (receive->context == context)
			return receive;
	}
	return NULL;
}

void weft_match_add_message(struct weft_match_queue *queue, struct weft_message *message)
{
	DL_APPEND(queue->messages, message);
	queue->message_count++;
	for (size_t slot = 0; slot < WEFT_MESSAGE_INDEXES; slot++)
		message->nodes[slot].prev = NULL;
}

static struct weft_message *message_of(struct weft_index_node *node, size_t slot)
{
	struct weft_index_node *first = node - slot;

	return container_of(first, struct weft_message, nodes[0]);
}

/* Likewise for messages. */
static struct weft_message *first_unindexed(const struct weft_match_queue *queue, size_t slot)
{
	struct weft_message *first = NULL;

	while (first != queue->messages && !(first ?: queue->messages)->prev->nodes[slot].prev)
		first = (first ?: queue->messages)->prev;
	return first;
}

static struct weft_message *search_index(struct weft_match_queue *queue, size_t slot,
					 const struct weft_op *receive)
{
	struct weft_message_index *index = &queue->message_indexes[slot];
	uint32_t hash = hash_of(index->pattern, receive->tag, receive->from);
	struct weft_message *message;
	struct weft_index_node *node;

	index->used_at = ++queue->searches;
	for (message = first_unindexed(queue, slot); message; message = message->next)
		weft_index_add(&index->index, &message->nodes[slot],
			       hash_of(index->pattern, message->envelope.tag, message->from));
	DL_FOREACH(*weft_index_bucket(&index->index, hash), node) {
		message = message_of(node, slot);
		if (node->hash == hash &&
		    weft_matches(receive, message->envelope.tag, message->from))
			return message;
	}
	return NULL;
}

/* Gives the pattern a new index, or the one unused for longest. */
static size_t start_index(struct weft_match_queue *queue, struct weft_pattern pattern)
{
	struct weft_message_index *indexes = queue->message_indexes;
	struct weft_message *message;
	size_t slot = 0;

	for (size_t i = 1; i < WEFT_MESSAGE_INDEXES; i++) {
		if (indexes[i].used_at < indexes[slot].used_at)
			slot = i;
	}
	queue->message_index_count += slot == queue->message_index_count;
	DL_FOREACH(queue->messages, message)
		weft_index_remove(&indexes[slot].index, &message->nodes[slot]);
	indexes[slot].pattern = pattern;
	queue->scanned = 0;
	return slot;
}

struct weft_message *weft_match_search_messages(struct weft_match_queue *queue,
						const struct weft_op *receive)
{
	struct weft_pattern pattern = pattern_of(receive);
	struct weft_message *message = queue->messages;

	if (queue->message_count > SHORT_WALK) {
		for (size_t slot = 0; slot < queue->message_index_count; slot++) {
			if (is_same(queue->message_indexes[slot].pattern, pattern))
				return search_index(queue, slot, receive);
		}
		/* Replacing an index costs a few scans, so wait until that many have been paid. */
		if (queue->message_index_count < WEFT_MESSAGE_INDEXES ||
		    queue->scanned > 4 * queue->message_count)
			return search_index(queue, start_index(queue, pattern), receive);
	}
	while ((message = message->next) &&
	       !weft_matches(receive, message->envelope.tag, message->from))
		queue->scanned++;
	return message;
}

void weft_matcher_remove_message(struct weft_matcher *matcher, struct weft_message *message)
{
	struct weft_match_queue *queue = weft_match_queue(matcher, message->envelope.flags);

	if (message->claimed) {
		weft_index_remove(&matcher->by_claimant, &message->nodes[0]);
		DL_DELETE(matcher->claimed, message);
		return;
	}
	for (size_t slot = 0; slot < queue->message_index_count; slot++)
		weft_index_remove(&queue->message_indexes[slot].index, &message->nodes[slot]);
	DL_DELETE(queue->messages, message);
	queue->message_count--;
}

void weft_matcher_claim(struct weft_matcher *matcher, struct weft_message *message, void *context)
{
	weft_matcher_remove_message(matcher, message);
	message->claimed = true;
	message->claimant = context;
	DL_APPEND(matcher->claimed, message);
	weft_index_add(&matcher->by_claimant, &message->nodes[0], hash_context(context));
}

struct weft_message *weft_matcher_find_claimed(struct weft_matcher *matcher, const void *context)
{
	struct weft_index_node *node;

	DL_FOREACH(*weft_index_bucket(&matcher->by_claimant, hash_context(context)), node) {
		if (message_of(node, 0)->claimant == context)
			return message_of(node, 0);
	}
	return NULL;
}
