/* The link configurations on which every test body runs. */
#pragma once

#include <stdbool.h>

enum link_config_id {
	CONFIG_SHM,
	CONFIG_SHM_RING,
	CONFIG_TCP4,
	CONFIG_TCP6,
	CONFIG_VERBS,
	CONFIG_COUNT
};

#define ON(id) (1U << (id))
#define ON_SHM (ON(CONFIG_SHM) | ON(CONFIG_SHM_RING))
#define ON_TCP (ON(CONFIG_TCP4) | ON(CONFIG_TCP6))
/* Verbs needs a device, so it runs only when asked for. */
#define ON_ANY_MACHINE (ON_SHM | ON_TCP)
#define ON_NETWORK (~ON_SHM)
/* For slow tests: leaves out the configurations that only vary a link. */
#define ONCE_PER_LINK (~(ON(CONFIG_SHM_RING) | ON(CONFIG_TCP6)))

struct link_config {
	const char *name;
	const char *link;	   /* what must carry the traffic, as the report names it */
	const char *allowed_links; /* FI_WEFT_LINKS, or NULL to leave the choice to the provider */
	const char *iface;
	const char *host; /* the address that iface yields */
	bool direct_copies;
	void (*enter)(void); /* optional: prepares the process before it opens anything */
};

extern const struct link_config link_configs[CONFIG_COUNT];

/* Replaces every inherited provider setting of the calling process. */
void link_config_apply(const struct link_config *config);

void set_setting(const char *name, const char *value);
