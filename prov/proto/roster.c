/* A roster is sparse, so only the entries in use take memory. */
#include "proto/roster.h"

#include "base/commons.h"
#include "base/iov.h"
#include "base/log.h"

#include <stdatomic.h>
#include <stdlib.h>

struct state {
	atomic_size_t count;
	fi_addr_t map[WEFT_ROSTER_LIMIT];
	struct {
		struct weft_address address;
		atomic_bool removed;
	} entries[WEFT_ROSTER_LIMIT];
};

struct weft_roster {
	struct weft_commons commons;
	struct state *state;
};

int weft_roster_open(const char *name, bool may_create, struct weft_roster **opened)
{
	struct weft_roster *roster = malloc(sizeof(*roster));
	int ret = roster ? weft_commons_join(&roster->commons, "av1", name,
					     may_create ? sizeof(struct state) : 0)
			 : -FI_ENOMEM;

	if (!ret && roster->commons.size != sizeof(struct state)) {
		weft_commons_leave(&roster->commons);
		ret = -FI_EIO;
	}
	if (ret) {
		free(roster);
		return weft_refuse(-ret, AV, "cannot open the named AV: %s", fi_strerror(-ret));
	}
	roster->state = roster->commons.state;
	*opened = roster;
	return 0;
}

void weft_roster_close(struct weft_roster *roster)
{
	weft_commons_leave(&roster->commons);
	free(roster);
}

fi_addr_t *weft_roster_map(struct weft_roster *roster)
{
	return roster->state->map;
}

size_t weft_roster_count(const struct weft_roster *roster)
{
	return weft_min(roster->state->count, WEFT_ROSTER_LIMIT);
}

const struct weft_address *weft_roster_at(const struct weft_roster *roster, size_t index)
{
	return &roster->state->entries[index].address;
}

bool weft_roster_is_removed(const struct weft_roster *roster, size_t index)
{
	return roster->state->entries[index].removed;
}

int weft_roster_append(struct weft_roster *roster, const struct weft_address *address,
		       fi_addr_t *index)
{
	struct state *state = roster->state;

	weft_commons_lock(&roster->commons);
	size_t count = weft_roster_count(roster);
	if (count < WEFT_ROSTER_LIMIT) {
		state->entries[count].address = *address;
		state->map[count] = *index = count;
		state->count = count + 1;
	}
	weft_commons_unlock(&roster->commons);
	return count < WEFT_ROSTER_LIMIT
		       ? 0
		       : weft_refuse(FI_ENOSPC, AV, "a named AV takes %zu insertions", count);
}

void weft_roster_remove(struct weft_roster *roster, size_t index)
{
	roster->state->entries[index].removed = true;
}
