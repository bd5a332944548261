/* Opening and closing a trial. */
#include "trial.h"

#include <rdma/fi_errno.h>
#include <stdio.h>
#include <string.h>

bool succeeds(struct trial *trial, const char *call, ssize_t status)
{
	if (status < 0)
		snprintf(trial->problem, sizeof(trial->problem), "%s: %s", call,
			 fi_strerror((int)-status));
	return status >= 0;
}

static int find_weft(struct fi_info **info)
{
	struct fi_info *hints = fi_allocinfo();
	int ret = -FI_ENOMEM;

	if (hints && (hints->fabric_attr->prov_name = strdup("weft"))) {
		hints->ep_attr->type = FI_EP_RDM;
		ret = fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, info);
	}
	fi_freeinfo(hints);
	return ret;
}

bool trial_open(struct trial *trial)
{
	struct fi_cq_attr cq_attr = {.wait_obj = FI_WAIT_UNSPEC};

	return succeeds(trial, "fi_getinfo", find_weft(&trial->info)) &&
	       attempt(trial, fi_fabric, trial->info->fabric_attr, &trial->fabric, NULL) &&
	       attempt(trial, fi_domain, trial->fabric, trial->info, &trial->domain, NULL) &&
	       attempt(trial, fi_cq_open, trial->domain, &cq_attr, &trial->cq, NULL);
}

void trial_close(struct trial *trial)
{
	/* Each object starts with its fid. */
	struct fid *fids[] = {(struct fid *)trial->sender, (struct fid *)trial->receiver,
			      (struct fid *)trial->cq,	   (struct fid *)trial->av,
			      (struct fid *)trial->domain, (struct fid *)trial->fabric};

	for (size_t i = 0; i < count_of(fids); i++)
		if (fids[i])
			fi_close(fids[i]);
	fi_freeinfo(trial->info);
}
