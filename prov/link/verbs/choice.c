/* Ranks the active ports: by NUMA distance, then by how well a GID suits the endpoint's address. */
#include "link/verbs/choice.h"

#include "base/log.h"
#include "base/system.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PARTITION_MASK 0x7fff
#define UNKNOWN_DISTANCE 255

enum gid_rank {
	GID_UNUSABLE,
	GID_ROCE_V1,
	GID_LINK_LOCAL,
	GID_IPV6,
	GID_IPV4,
	GID_HOME, /* The address on which peers already reach us. */
	GID_INFINIBAND,
};

struct search {
	const struct weft_verbs_settings *settings;
	struct in6_addr home;
	const char *obstacle;
	int error; /* Of a call that failed. */

	struct ibv_context *context; /* Of the best port so far. */
	struct weft_verbs_choice choice;
	long distance;
	enum gid_rank rank;
};

/* The `index`th number in a file of sysfs, or -1. */
static long read_number(const char *path, long index)
{
	char text[1024], *next = text;
	FILE *file = fopen(path, "re");
	long number = -1;

	if (!file)
		return -1;
	if (fgets(text, sizeof(text), file)) {
		while (index-- >= 0)
			number = strtol(next, &next, 10);
	}
	fclose(file);
	return number;
}

static long distance_to(const struct ibv_device *device)
{
	char path[IBV_SYSFS_PATH_MAX + 32];
	unsigned cpu, our_node = 0;

	snprintf(path, sizeof(path), "%s/device/numa_node", device->ibdev_path);

	long its_node = read_number(path, 0);

	getcpu(&cpu, &our_node);
	snprintf(path, sizeof(path), "/sys/devices/system/node/node%u/distance", our_node);

	long distance = read_number(path, its_node);

	return distance > 0 ? distance : UNKNOWN_DISTANCE;
}

static enum gid_rank rank_gid(const struct ibv_gid_entry *entry, const struct in6_addr *home)
{
	struct in6_addr address;

	memcpy(&address, &entry->gid, sizeof(address));
	if (entry->gid_type == IBV_GID_TYPE_IB)
		return GID_INFINIBAND;
	if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
		return GID_ROCE_V1;
	if (IN6_ARE_ADDR_EQUAL(&address, home))
		return GID_HOME;
	if (IN6_IS_ADDR_V4MAPPED(&address))
		return GID_IPV4;
	return IN6_IS_ADDR_LINKLOCAL(&address) ? GID_LINK_LOCAL : GID_IPV6;
}

static enum gid_rank choose_gid(const struct search *search, struct ibv_context *context,
				struct weft_verbs_choice *choice)
{
	int wanted = search->settings->gid_index;
	enum gid_rank best = GID_UNUSABLE;

	for (int index = 0; index < choice->port.gid_tbl_len && index <= UINT8_MAX; index++) {
		struct ibv_gid_entry entry;

		if ((wanted >= 0 && index != wanted) ||
		    ibv_query_gid_ex(context, choice->port_number, index, &entry, 0))
			continue;

		enum gid_rank rank = rank_gid(&entry, &search->home);

		if (rank > best) {
			best = rank;
			choice->gid = entry.gid;
			choice->gid_index = index;
		}
	}
	return best;
}

static bool choose_partition(int wanted, struct ibv_context *context,
			     struct weft_verbs_choice *choice)
{
	if (wanted < 0)
		return true;
	for (; choice->pkey_index < choice->port.pkey_tbl_len; choice->pkey_index++) {
		__be16 pkey;

		if (!ibv_query_pkey(context, choice->port_number, choice->pkey_index, &pkey) &&
		    !((be16toh(pkey) ^ wanted) & PARTITION_MASK))
			return true;
	}
	return false;
}

static bool succeeds(struct search *search, int error)
{
	if (error)
		search->error = error;
	return !error;
}

static void consider_port(struct search *search, struct ibv_context *context, uint8_t number)
{
	struct weft_verbs_choice choice = {.port_number = number};

	if (!succeeds(search, ibv_query_port(context, number, &choice.port)) ||
	    choice.port.state != IBV_PORT_ACTIVE)
		return;

	enum gid_rank rank = choose_gid(search, context, &choice);
	long distance = distance_to(context->device);

	if (rank == GID_UNUSABLE) {
		search->obstacle = "no active port has a GID that FI_WEFT_VERBS_GID allows";
	} else if (!choose_partition(search->settings->pkey, context, &choice)) {
		search->obstacle = "no active port is in the partition of FI_WEFT_VERBS_PKEY";
	} else if (!search->context || distance < search->distance ||
		   (distance == search->distance && rank > search->rank)) {
		if (search->context && search->context != context)
			ibv_close_device(search->context);
		search->context = context;
		search->choice = choice;
		search->distance = distance;
		search->rank = rank;
	}
}

static void consider_device(struct search *search, struct ibv_device *device)
{
	const struct weft_verbs_port_name *wanted = &search->settings->device;
	struct ibv_device_attr limits;

	/* iWARP's queue pairs connect only through the RDMA connection manager. */
	if (device->transport_type != IBV_TRANSPORT_IB ||
	    (*wanted->device && strcasecmp(wanted->device, device->name) != 0))
		return;

	struct ibv_context *context = ibv_open_device(device);

	if (!context) {
		search->error = errno;
		return;
	}
	if (succeeds(search, ibv_query_device(context, &limits))) {
		for (int number = 1; number <= limits.phys_port_cnt; number++) {
			if (!wanted->number || wanted->number == number)
				consider_port(search, context, number);
		}
	}
	if (search->context != context)
		ibv_close_device(context);
}

static struct in6_addr as_gid(const union weft_socket_address *address)
{
	struct in6_addr gid = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

	if (address->any.sa_family == AF_INET6)
		return address->v6.sin6_addr;
	gid.s6_addr32[3] = address->v4.sin_addr.s_addr;
	return gid;
}

/* The library takes a want of descriptors for a want of devices. */
static struct ibv_device **list_devices(struct search *search, int *count)
{
	struct ibv_device **devices = NULL;
	int spare[2];

	if (weft_new_fd(pipe2(spare, O_CLOEXEC)) >= 0) {
		close(spare[0]);
		close(spare[1]);
		devices = ibv_get_device_list(count);
	}

	int error = errno;
	if (!devices && access("/dev/infiniband", F_OK) == 0)
		search->error = error;
	return devices;
}

struct ibv_context *weft_verbs_choose(const struct weft_verbs_settings *settings,
				      const union weft_socket_address *home,
				      struct weft_verbs_choice *choice, const char **obstacle)
{
	struct search search = {.settings = settings, .home = as_gid(home)};
	int count = 0;
	struct ibv_device **devices = list_devices(&search, &count);

	if (*settings->device.device)
		search.obstacle = "FI_WEFT_VERBS_DEVICE names no active port";
	for (int i = 0; i < count; i++)
		consider_device(&search, devices[i]);
	if (devices)
		ibv_free_device_list(devices);
	if (search.context)
		weft_info(EP_CTRL, "verbs uses port %u of %s with GID %u",
			  search.choice.port_number, search.context->device->name,
			  search.choice.gid_index);
	*choice = search.choice;
	choice->error = search.error;
	*obstacle = search.error ? "a device in /dev/infiniband cannot be opened" : search.obstacle;
	return search.context;
}
