/* Fixtures of the control plane's suites. */
#include "control.h"

#include "api/objects.h"

#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

void clear_settings(void)
{
	for (char **entry = environ; *entry;) {
		char name[128];

		if (strncmp(*entry, "FI_WEFT_", strlen("FI_WEFT_")) != 0) {
			entry++;
			continue;
		}
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(*entry, "="), *entry);
		unsetenv(name);
		entry = environ;
	}
}

void start_libfabric(void)
{
	struct fi_param *params;
	int count;

	setenv("FI_PROVIDER", "weft", 1);
	unit_capture();
	int ret = fi_getparams(&params, &count);
	unit_captured();
	ck_assert_int_eq(ret, 0);
	fi_freeparams(params);
}

static void become_root_of_user_namespace(void)
{
	uid_t uid = geteuid();

	ck_assert_msg(!unshare(CLONE_NEWUSER), "this test needs root or user namespaces");
	FILE *map = fopen("/proc/self/uid_map", "w");
	ck_assert_ptr_nonnull(map);
	fprintf(map, "0 %u 1\n", uid);
	ck_assert_int_eq(fclose(map), 0);
}

void enter_private_network(void)
{
	if (unshare(CLONE_NEWNET)) {
		become_root_of_user_namespace();
		ck_assert_int_eq(unshare(CLONE_NEWNET), 0);
	}
	clear_settings();
	run_ip("link set lo up");
}

void run_ip(const char *commands)
{
	FILE *ip = popen("PATH=$PATH:/usr/sbin:/sbin ip -batch -", "w");

	ck_assert_ptr_nonnull(ip);
	fprintf(ip, "%s\n", commands);
	ck_assert_msg(!pclose(ip), "ip failed: %s", commands);
}

/* The kernel notes a new carrier some time after the device comes up. */
void await_carrier(const char *name)
{
	struct ifreq request = {0};
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	while (!ioctl(fd, SIOCGIFFLAGS, &request) && !(request.ifr_flags & IFF_RUNNING))
		usleep(1000);
	ck_assert(request.ifr_flags & IFF_RUNNING);
	close(fd);
}

void add_device(const char *name, const char *cidr)
{
	char commands[512];

	snprintf(commands, sizeof(commands),
		 "link add %1$s type veth peer name p%1$s\n"
		 "address add %2$s dev %1$s %3$s\n"
		 "link set p%1$s up\n"
		 "link set %1$s up",
		 name, cidr, strchr(cidr, ':') ? "nodad" : "");
	run_ip(commands);
	await_carrier(name);
}

struct weft_address make_address(const char *host, uint16_t port, uint8_t token)
{
	const struct weft_host_query query = {.node = host, .numeric = true};
	struct weft_address address;

	ck_assert_int_eq(weft_socket_resolve(&address.socket, &query), 0);
	weft_socket_set_port(&address.socket, port);
	memset(address.token, token, sizeof(address.token));
	return address;
}

struct opened open_domain(const struct fi_info *hints)
{
	struct opened opened;

	clear_settings();
	setenv("FI_WEFT_IFACE", "lo", 1);
	ck_assert_int_eq(weft_getinfo(API_VERSION, NULL, NULL, 0, hints, &opened.info), 0);
	opened.info->fabric_attr->api_version = API_VERSION;
	ck_assert_int_eq(weft_fabric_open(opened.info->fabric_attr, &opened.fabric, NULL), 0);
	ck_assert_int_eq(fi_domain(opened.fabric, opened.info, &opened.domain, NULL), 0);
	return opened;
}

void close_domain(struct opened *opened)
{
	ck_assert_int_eq(fi_close(&opened->domain->fid), 0);
	ck_assert_int_eq(fi_close(&opened->fabric->fid), 0);
	fi_freeinfo(opened->info);
}

struct fid_eq *open_eq(const struct opened *opened, enum fi_wait_obj wait_kind)
{
	struct fi_eq_attr attr = {.size = 4, .flags = FI_WRITE, .wait_obj = wait_kind};
	struct fid_eq *eq;

	ck_assert_int_eq(fi_eq_open(opened->fabric, &attr, &eq, NULL), 0);
	return eq;
}

bool is_readable(int fd)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}
