/* Each prints its findings. They try things out wherever they can, and do not infer them. */
#pragma once

#include "base/iface.h"
#include "base/settings.h"

/* Before any other use of libfabric. Afterwards libfabric finds the plugin in `dir`. */
void probe_plugin(const char *dir);
/* False if one is bad. */
bool probe_settings(struct weft_settings *settings);
bool probe_interface(const struct weft_settings *settings, struct weft_iface *iface);
/* True if an endpoint on this interface would have an RDMA device. */
bool probe_rdma(const struct weft_settings *settings, const struct weft_iface *iface);
void probe_links(const struct weft_settings *settings, bool has_rdma);

void probe_direct_copies(const struct weft_settings *settings);
void probe_barriers(void);
void probe_monitor(void);
void probe_huge_pages(void);
void probe_limits(void);
void probe_devices(void);
