/*
 * An array of addresses, and hash chains through it that are linked at the first search. A slot
 * costs 56 bytes, where uthash's handle alone takes 56 and would stop the array from moving.
 */
#include "proto/directory.h"

#include "base/log.h"
#include "base/survey.h"
#include "proto/roster.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#define WORD_BITS 64
#define MOST_SLOTS ((size_t)1 << 31)
#define MOST_COPIED ((size_t)1 << 20)
#define NO_SLOT UINT32_MAX

struct slot {
	struct weft_address address;
	uint32_t prev, next; /* A ring of the slots in one bucket, oldest first. */
};

struct weft_directory {
	size_t capacity; /* A power of two: the number of slots, of buckets and of bits in `used`.
			  */
	struct slot *slots;
	uint64_t *used;
	size_t first_open_word; /* Every word of `used` before it is full. */
	uint32_t *buckets;
	bool linked;
	struct weft_roster *roster; /* Or NULL. The slots mirror its first `mirrored` entries. */
	size_t mirrored;
};

struct weft_directory *weft_directory_open(struct weft_roster *roster)
{
	struct weft_directory *directory = calloc(1, sizeof(*directory));

	if (directory)
		directory->roster = roster;
	return directory;
}

void weft_directory_close(struct weft_directory *directory)
{
	free(directory->slots);
	free(directory->used);
	free(directory->buckets);
	free(directory);
}

static uint64_t bit_of(size_t index)
{
	return UINT64_C(1) << index % WORD_BITS;
}

static bool is_used(const struct weft_directory *directory, fi_addr_t index)
{
	return index < directory->capacity && directory->used[index / WORD_BITS] & bit_of(index);
}

/* By the socket alone: it has one listener at a time, and hashing tokens is slow. */
static uint32_t *bucket_of(struct weft_directory *directory,
			   const union weft_socket_address *socket)
{
	unsigned hash;

	HASH_VALUE(socket, sizeof(*socket), hash);
	return &directory->buckets[hash & (directory->capacity - 1)];
}

static void link_slot(struct weft_directory *directory, uint32_t index)
{
	struct slot *slots = directory->slots, *slot = &slots[index];
	uint32_t *first = bucket_of(directory, &slot->address.socket);

	if (*first == NO_SLOT) {
		*first = slot->prev = slot->next = index;
		return;
	}
	slot->next = *first;
	slot->prev = slots[*first].prev;
	slots[slot->prev].next = slots[*first].prev = index;
}

static void unlink_slot(struct weft_directory *directory, uint32_t index)
{
	struct slot *slots = directory->slots, *slot = &slots[index];
	uint32_t *first = bucket_of(directory, &slot->address.socket);

	slots[slot->prev].next = slot->next;
	slots[slot->next].prev = slot->prev;
	if (*first == index)
		*first = slot->next == index ? NO_SLOT : slot->next;
}

static void link_all(struct weft_directory *directory)
{
	for (size_t i = 0; i < directory->capacity; i++)
		directory->buckets[i] = NO_SLOT;
	for (size_t i = 0; i < directory->capacity; i++)
		if (is_used(directory, i))
			link_slot(directory, i);
	directory->linked = true;
}

/* The buckets are allocated here, untouched, so that a search cannot fail. */
static bool grow(struct weft_directory *directory)
{
	size_t old = directory->capacity, capacity = old ? 2 * old : WORD_BITS;

	if (capacity > MOST_SLOTS)
		return false;
	struct slot *slots = reallocarray(directory->slots, capacity, sizeof(*slots));
	if (!slots)
		return false;
	directory->slots = slots;
	uint32_t *buckets = reallocarray(directory->buckets, capacity, sizeof(*buckets));
	if (!buckets)
		return false;
	directory->buckets = buckets;
	uint64_t *used = reallocarray(directory->used, capacity / WORD_BITS, sizeof(*used));
	if (!used)
		return false;
	memset(used + old / WORD_BITS, 0, (capacity - old) / WORD_BITS * sizeof(*used));
	directory->used = used;
	directory->capacity = capacity;
	directory->linked = false;
	return true;
}

struct weft_directory *weft_directory_copy(struct weft_survey *survey,
					   const struct weft_directory *original)
{
	struct weft_directory seen;

	/* Growing to a capacity read from freed memory could take all there is. */
	if (!weft_peek(survey, &seen, original) || !seen.capacity || seen.capacity > MOST_COPIED)
		return NULL;

	struct weft_directory *copy = weft_directory_open(NULL);
	if (!copy)
		return NULL;
	while (copy->capacity < seen.capacity && grow(copy))
		continue;
	if (copy->capacity == seen.capacity &&
	    weft_peek_bytes(survey, copy->used, seen.used, seen.capacity / CHAR_BIT) &&
	    weft_peek_bytes(survey, copy->slots, seen.slots, seen.capacity * sizeof(*seen.slots)))
		return copy;
	weft_directory_close(copy);
	return NULL;
}

static int fill_slot(struct weft_directory *directory, const struct weft_address *address,
		     fi_addr_t *index)
{
	size_t word = directory->first_open_word, words = directory->capacity / WORD_BITS;

	while (word < words && directory->used[word] == UINT64_MAX)
		word++;
	directory->first_open_word = word;
	if (word == words && !grow(directory))
		return weft_refuse(FI_ENOMEM, AV, "no memory for more than %zu addresses",
				   directory->capacity);

	*index = word * WORD_BITS + __builtin_ctzll(~directory->used[word]);
	directory->used[word] |= bit_of(*index);
	directory->slots[*index].address = *address;
	if (directory->linked)
		link_slot(directory, *index);
	return 0;
}

int weft_directory_insert(struct weft_directory *directory, const struct weft_address *address,
			  fi_addr_t *index)
{
	return directory->roster ? weft_roster_append(directory->roster, address, index)
				 : fill_slot(directory, address, index);
}

static void catch_up(struct weft_directory *directory)
{
	fi_addr_t index;

	while (directory->roster && directory->mirrored < weft_roster_count(directory->roster) &&
	       !fill_slot(directory, weft_roster_at(directory->roster, directory->mirrored),
			  &index))
		directory->mirrored++;
}

static bool is_removed(const struct weft_directory *directory, fi_addr_t index)
{
	return directory->roster && weft_roster_is_removed(directory->roster, index);
}

int weft_directory_remove(struct weft_directory *directory, fi_addr_t index)
{
	if (!weft_directory_at(directory, index))
		return weft_refuse(FI_EINVAL, AV, "fi_addr %zu is not in the AV", (size_t)index);
	if (directory->roster) {
		weft_roster_remove(directory->roster, index);
		return 0;
	}
	if (directory->linked)
		unlink_slot(directory, index);
	directory->used[index / WORD_BITS] &= ~bit_of(index);
	if (index / WORD_BITS < directory->first_open_word)
		directory->first_open_word = index / WORD_BITS;
	return 0;
}

const struct weft_address *weft_directory_at(struct weft_directory *directory, fi_addr_t index)
{
	catch_up(directory);
	return is_used(directory, index) && !is_removed(directory, index)
		       ? &directory->slots[index].address
		       : NULL;
}

static bool has_identity(const struct weft_address *address, const struct weft_identity *identity)
{
	return !memcmp(&address->socket.v6, &identity->socket.v6, sizeof(identity->socket.v6)) &&
	       !memcmp(weft_address_identity(address).token_hash, identity->token_hash,
		       sizeof(identity->token_hash));
}

fi_addr_t weft_directory_find(struct weft_directory *directory,
			      const struct weft_identity *identity)
{
	catch_up(directory);
	if (!directory->capacity)
		return FI_ADDR_NOTAVAIL;
	if (!directory->linked)
		link_all(directory);

	uint32_t first = *bucket_of(directory, &identity->socket);
	for (uint32_t index = first; index != NO_SLOT;) {
		const struct slot *slot = &directory->slots[index];

		if (!is_removed(directory, index) && has_identity(&slot->address, identity))
			return index;
		index = slot->next == first ? NO_SLOT : slot->next;
	}
	return FI_ADDR_NOTAVAIL;
}
