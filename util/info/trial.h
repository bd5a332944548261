/* libfabric objects opened only to see whether they work. */
#pragma once

#include "base/limits.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdbool.h>

/* Starts as zeros. */
struct trial {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *sender, *receiver;
	char received[8];
	char problem[WEFT_ERROR_TEXT_SIZE];
};

/* False for a negative `status`, which it records as the problem. */
bool succeeds(struct trial *trial, const char *call, ssize_t status);
#define attempt(trial, function, ...) succeeds(trial, #function, function(__VA_ARGS__))

/* Opens a domain and its CQ. Close the trial even if this fails. */
bool trial_open(struct trial *trial);
void trial_close(struct trial *trial);
