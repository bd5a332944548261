/* What the files of the address vector share. */
#pragma once

#include "api/objects.h"

static inline struct weft_av *weft_av_of(struct fid *fid)
{
	return container_of(fid, struct weft_av, fid.fid);
}

int weft_av_insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *indexes,
		   uint64_t flags, void *context);
int weft_av_insertsvc(struct fid_av *fid, const char *node, const char *service, fi_addr_t *index,
		      uint64_t flags, void *context);
int weft_av_insertsym(struct fid_av *fid, const char *node, size_t node_count, const char *service,
		      size_t service_count, fi_addr_t *indexes, uint64_t flags, void *context);
