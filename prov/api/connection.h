/* What passive endpoints and connected ones share. */
#pragma once

#include "api/objects.h"
#include "link/listener.h"

/* The handle of an FI_CONNREQ event. The service lock guards it. Closing it rejects the caller. */
struct weft_connection_request {
	struct fid fid;
	struct weft_fabric *fabric;
	struct weft_connection_request *prev, *next;
	struct weft_caller *caller; /* NULL once it has had its answer. */
	struct weft_connection_request *
		*taker; /* The field of the endpoint made for it, or NULL. */
};

/* As much of a user's connection data as a greeting holds. */
struct weft_greeting_data weft_connection_data(const uint8_t *bytes, size_t size);
/* Rejects those that nobody has answered. */
void weft_connection_requests_close(struct weft_fabric *fabric);
/* The address of a passive endpoint. */
const struct weft_address *weft_pep_address(struct fid *fid);
int weft_get_cm_option(struct fid *fid, int level, int name, void *value, size_t *size);
