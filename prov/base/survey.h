/*
 * A survey asks each exhibit, an object that has statistics, to describe itself.
 *
 * The data path must not pay for this, and often holds no lock, so a survey reads objects while
 * their owners change and free them. It follows no pointer itself: the kernel makes each copy.
 */
#pragma once

#include "base/sheet.h"

struct weft_lock;

#define WEFT_DEFAULT_LISTED 20

struct weft_survey {
	/* What to take. */
	const struct weft_lock *domain; /* The lock that stands for one, or NULL for all. */
	size_t listed;			/* The most entries to list from each queue. */

	struct weft_sheet sheet;
	bool torn; /* Something changed as it was read, so counts may be short. */
	int pipe[2];
};

struct weft_exhibit;

/* On any thread, while the exhibit cannot be withdrawn. It takes no domain or service lock. */
typedef void weft_describer(const struct weft_exhibit *exhibit, struct weft_survey *survey);

struct weft_exhibit {
	struct weft_exhibit *prev, *next;
	weft_describer *describe;
	const struct weft_lock *domain; /* NULL if the process's domains share it. */
	unsigned number;		/* Unique in the process. */
	unsigned epoch;
};

void weft_exhibit_show(struct weft_exhibit *exhibit, weft_describer *describe,
		       const struct weft_lock *domain);
/* Waits for a survey in progress. Harmless on an exhibit of zeros. */
void weft_exhibit_withdraw(struct weft_exhibit *exhibit);

/* On success the caller finishes survey->sheet. */
int weft_survey_take(struct weft_survey *survey);

/* Copies memory that may be changing. False, with zeros, if it is no longer mapped. */
bool weft_peek_bytes(struct weft_survey *survey, void *copy, const void *original, size_t size);
#define weft_peek(survey, copy, original) \
	weft_peek_bytes(survey, copy, 1 ? (original) : (copy), sizeof(*(copy)))

/* A place in a doubly linked list: utlist's DL, or the order of a uthash table. */
struct weft_walk {
	const void *next;
	size_t size, prev_offset, next_offset;
	const void *at, *first, *last;
	size_t count;
};

#define WEFT_WALK(head, prev_member, next_member) \
	((struct weft_walk){.next = (head), \
			    .size = sizeof(__typeof__(*(head))), \
			    .prev_offset = offsetof(__typeof__(*(head)), prev_member), \
			    .next_offset = offsetof(__typeof__(*(head)), next_member)})

/* Copies the next element, whose address becomes walk->at. False at the end, or at a tear. */
bool weft_walk_on(struct weft_survey *survey, struct weft_walk *walk, void *copy);
