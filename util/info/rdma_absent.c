/* In a build without libibverbs. */
#include "finding.h"
#include "probes.h"

bool probe_rdma(const struct weft_settings *settings, const struct weft_iface *iface)
{
	(void)settings;
	(void)iface;
	finding("RDMA devices", VERDICT_NONE, "Weft was built --without-verbs");
	return false;
}
