/*
 * Posted receives and unexpected messages, each in order of arrival. Traffic in that order matches
 * at the head and costs no more. Otherwise the queue is indexed, once for each pattern in use.
 */
#pragma once

#include "proto/message.h"
#include "proto/op.h"

#define WEFT_RECEIVE_PATTERNS 8

/* Receives with one pattern differ only in the tag and source that they want. */
struct weft_pattern {
	uint64_t ignore;
	bool directed;
};

struct weft_message_index {
	struct weft_pattern pattern;
	uint64_t used_at;
	struct weft_index index;
};

/* Starts as zeros. */
struct weft_match_queue {
	struct weft_op *receives;
	struct weft_message *messages;
	uint64_t posted;
	bool indexed; /* Some receive is in an index. An index always holds the oldest ones. */
	size_t message_count, message_index_count;

	struct weft_index by_tag, by_context;
	struct weft_pattern patterns[WEFT_RECEIVE_PATTERNS];
	size_t pattern_uses[WEFT_RECEIVE_PATTERNS + 1], pattern_count;
	struct weft_index_node *oddities; /* Receives whose pattern found no room. */

	struct weft_message_index message_indexes[WEFT_MESSAGE_INDEXES];
	uint64_t searches;
	size_t scanned; /* For want of an index, since one was last replaced. */
};

struct weft_matcher {
	struct weft_match_queue queues[2]; /* Untagged, and tagged. */
	size_t least_multi_receive;	   /* A buffer with less room is retired. */
	struct weft_message *claimed;
	struct weft_index by_claimant;
};

/* Once it is empty. */
void weft_matcher_fini(struct weft_matcher *matcher);

WEFT_INLINE struct weft_match_queue *weft_match_queue(struct weft_matcher *matcher, uint64_t flags)
{
	return flags & FI_TAGGED ? &matcher->queues[1] : &matcher->queues[0];
}

WEFT_INLINE bool weft_matches(const struct weft_op *receive, uint64_t tag,
			      const struct weft_peer *from)
{
	return !((receive->tag ^ tag) & ~receive->ignore) &&
	       (!receive->from || receive->from == from);
}

WEFT_INLINE void weft_match_add_receive(struct weft_match_queue *queue, struct weft_op *receive)
{
	receive->number = queue->posted++;
	DL_APPEND(queue->receives, receive);
}

void weft_match_unindex_receive(struct weft_match_queue *queue, struct weft_op *receive);

WEFT_INLINE void weft_match_remove_receive(struct weft_match_queue *queue, struct weft_op *receive)
{
	struct weft_op *next = receive->next;

	if (weft_likely(receive == queue->receives)) {
		queue->receives = next;
		if (next)
			next->prev = receive->prev;
	} else {
		DL_DELETE(queue->receives, receive);
	}
	if (weft_unlikely(queue->indexed))
		weft_match_unindex_receive(queue, receive);
}

struct weft_op *weft_match_search_receives(struct weft_match_queue *queue, uint64_t tag,
					   const struct weft_peer *from);

/* The oldest receive that takes this message, or NULL. */
WEFT_INLINE struct weft_op *weft_match_find_receive(struct weft_match_queue *queue, uint64_t tag,
						    const struct weft_peer *from)
{
	if (!queue->receives || weft_likely(weft_matches(queue->receives, tag, from)))
		return queue->receives;
	return weft_match_search_receives(queue, tag, from);
}

struct weft_op *weft_match_find_context(struct weft_match_queue *queue, const void *context);

void weft_match_add_message(struct weft_match_queue *queue, struct weft_message *message);
struct weft_message *weft_match_search_messages(struct weft_match_queue *queue,
						const struct weft_op *receive);

/* The oldest message that this receive takes, or NULL. */
WEFT_INLINE struct weft_message *weft_match_find_message(struct weft_match_queue *queue,
							 const struct weft_op *receive)
{
	struct weft_message *oldest = queue->messages;

	if (!oldest || weft_matches(receive, oldest->envelope.tag, oldest->from))
		return oldest;
	return weft_match_search_messages(queue, receive);
}

/* Sets a message aside for the receive that will name the same context. */
void weft_matcher_claim(struct weft_matcher *matcher, struct weft_message *message, void *context);
struct weft_message *weft_matcher_find_claimed(struct weft_matcher *matcher, const void *context);
/* Claimed or not. */
void weft_matcher_remove_message(struct weft_matcher *matcher, struct weft_message *message);
