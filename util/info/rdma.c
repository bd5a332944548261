/* RDMA devices, the one that Weft would choose, and the limit on the memory that they pin. */
#include "finding.h"
#include "link/verbs/choice.h"
#include "probes.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/resource.h>

static void show_device(struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr limits = {0};
	struct ibv_port_attr port;

	if (!context) {
		finding(device->name, VERDICT_LIMITED, "cannot be opened: %s", strerror(errno));
		remedy("give this user, or the container, the files in /dev/infiniband");
		return;
	}
	if (device->transport_type != IBV_TRANSPORT_IB)
		finding(device->name, VERDICT_LIMITED, "Weft uses only InfiniBand and RoCE");
	else
		ibv_query_device(context, &limits);
	for (int number = 1; number <= limits.phys_port_cnt; number++) {
		if (ibv_query_port(context, number, &port))
			continue;

		bool active = port.state == IBV_PORT_ACTIVE;
		finding(device->name, active ? VERDICT_OK : VERDICT_LIMITED, "port %d, %s, %s",
			number, port.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand",
			ibv_port_state_str(port.state));
		if (!active)
			remedy("check its cable, and its interface or the subnet manager");
	}
	ibv_close_device(context);
}

static void explain_no_device(void)
{
	glob_t known;

	if (glob("/sys/class/infiniband/*", 0, NULL, &known)) {
		finding("RDMA devices", VERDICT_NONE, "the kernel has none");
		return;
	}
	finding("RDMA devices", VERDICT_LIMITED, "the kernel has %zu, but libibverbs finds none",
		known.gl_pathc);
	remedy("load ib_uverbs, install ibverbs-providers, and give a container /dev/infiniband");
	globfree(&known);
}

static void show_locked_memory(size_t wanted)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY) {
		finding("locked memory", VERDICT_OK, "unlimited");
		return;
	}
	finding("locked memory", limit.rlim_cur < wanted ? VERDICT_LIMITED : VERDICT_OK,
		"%zu MiB, and the cache may want %zu", (size_t)limit.rlim_cur / WEFT_MIB,
		wanted / WEFT_MIB);
	if (limit.rlim_cur < wanted)
		remedy("raise it (ulimit -l; memlock in limits.conf)");
}

bool probe_rdma(const struct weft_settings *settings, const struct weft_iface *iface)
{
	struct weft_verbs_choice choice;
	const char *obstacle;
	int count = 0;
	struct ibv_device **devices = ibv_get_device_list(&count);

	for (int i = 0; i < count; i++)
		show_device(devices[i]);
	if (devices)
		ibv_free_device_list(devices);
	if (!count)
		explain_no_device();

	struct ibv_context *context =
		weft_verbs_choose(&settings->verbs, &iface->socket, &choice, &obstacle);
	if (!context) {
		if (obstacle)
			finding("RDMA port", VERDICT_LIMITED, "%s", obstacle);
		return false;
	}
	finding("RDMA port", VERDICT_OK, "%s:%u with GID %u; FI_WEFT_VERBS_DEVICE chooses another",
		context->device->name, choice.port_number, choice.gid_index);
	ibv_close_device(context);
	show_locked_memory(settings->cache_bytes);
	return true;
}
