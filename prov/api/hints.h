/* What Weft offers, and how a caller's hints narrow it. */
#pragma once

#include <rdma/fabric.h>
#include <stdbool.h>

/* An fi_info with its attributes in place, so that none is missing. It owns no pointer. */
struct weft_attrs {
	struct fi_info info;
	struct fi_tx_attr tx_attr;
	struct fi_rx_attr rx_attr;
	struct fi_ep_attr ep_attr;
	struct fi_domain_attr domain_attr;
	struct fi_fabric_attr fabric_attr;
};

/* An endpoint type, with what sets it apart from the others. */
struct weft_offer {
	enum fi_ep_type type;
	const char *name;
	uint64_t caps;
};

/* Best first; the last has no name. */
extern const struct weft_offer weft_offers[];
/* The most that a hint may ask of it. */
struct weft_attrs weft_offer_limits(const struct weft_offer *offer);

/* `info`, and any of its attributes, may be NULL. */
void weft_attrs_init(struct weft_attrs *attrs, const struct fi_info *info);

/* Logs the hint at fault if the offer cannot meet them all. */
bool weft_hints_fit(const struct weft_attrs *hints, const struct weft_offer *offer);

/* For hints that fit. Leaves out the addresses. `legacy_mr`: the caller predates mr_mode's bits. */
void weft_hints_answer(struct weft_attrs *answer, const struct weft_attrs *hints,
		       const struct weft_offer *offer, bool legacy_mr);

/* For the fi_info that an object is opened with: -FI_EINVAL unless some offer meets it. */
int weft_info_check(const struct fi_info *info);
