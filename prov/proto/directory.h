/* The table behind an address vector: addresses by index, and back. The caller locks. */
#pragma once

#include "base/address.h"

#include <rdma/fabric.h>

struct weft_directory;
struct weft_roster;
struct weft_survey;

/* With a roster, which must outlive it, it is a view of that. */
struct weft_directory *weft_directory_open(struct weft_roster *roster);
/* A copy of one that may be changing, without its roster; or NULL. */
struct weft_directory *weft_directory_copy(struct weft_survey *survey,
					   const struct weft_directory *original);
void weft_directory_close(struct weft_directory *directory);

/* Takes the lowest free index. The same address may be inserted more than once. */
int weft_directory_insert(struct weft_directory *directory, const struct weft_address *address,
			  fi_addr_t *index);
int weft_directory_remove(struct weft_directory *directory, fi_addr_t index);

/* NULL if the index is not in use. Valid until the next call. */
const struct weft_address *weft_directory_at(struct weft_directory *directory, fi_addr_t index);

/* An index that holds this endpoint's address, or FI_ADDR_NOTAVAIL. Constant time. */
fi_addr_t weft_directory_find(struct weft_directory *directory,
			      const struct weft_identity *identity);
