/* A port's links in order of their peers' identities. Use it under the service lock. */
#pragma once

#include "link/link.h"

RB_HEAD(weft_namesakes, weft_link);

void weft_namesakes_add(struct weft_link *link);
void weft_namesakes_remove(struct weft_link *link);
/* Visits the port's other links with the same identity: the one after `other`, or the first. */
struct weft_link *weft_namesake_after(struct weft_link *link, struct weft_link *other);
