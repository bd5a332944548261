/* The plugin's entry point. */
#include "api/objects.h"
#include "base/log.h"
#include "base/service.h"
#include "config.h"
#include "link/port.h"
#include "proto/driver.h"
#include "rcache/monitor.h"

#include <sodium.h>

/* libfabric unloads the plugin at exit even if objects are still open. */
static void cleanup(void)
{
	weft_driver_stop_all();
	weft_port_drain_all();
	weft_monitor_stop();
	weft_observer_stop();
	weft_service_stop();
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void)
{
	if (sodium_init() < 0) {
		weft_print("cannot initialise libsodium");
		return NULL;
	}
	weft_provider.version = FI_VERSION(WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR);
	/* The core skips a provider that is older than the request. */
	weft_provider.fi_version = fi_version();
	weft_provider.getinfo = weft_getinfo;
	weft_provider.fabric = weft_fabric_open;
	weft_provider.cleanup = cleanup;
	weft_settings_define();
	return &weft_provider;
}
