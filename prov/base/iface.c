/* Ranks the local addresses by the user's preference, then by what their interfaces are. */
#include "base/iface.h"

#include "base/log.h"
#include "base/system.h"
#include "base/words.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/route.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define UNWANTED (-1)

/* Devices that lead only to this host's guests, and tunnels that pass for Ethernet. */
static const char guest_names[] =
	"docker* br-* virbr* podman* cni* lxcbr* lxdbr* incusbr* vboxnet* vmnet* cali* cilium*";
static const char tunnel_drivers[] = "tun vxlan geneve";

enum kind {
	KIND_NETWORK,
	KIND_GUESTS_OR_TUNNEL,
	KIND_LOOPBACK
};

/* What decides between addresses, the weightiest first. Lower is better. */
enum criterion {
	BY_PREFERENCE,
	BY_KIND,
	BY_SPEED,
	BY_DEFAULT_ROUTE,
	BY_FAMILY,
	CRITERIA
};

struct rank {
	long by[CRITERIA];
};

struct subnet {
	int family;
	uint8_t bytes[sizeof(struct in6_addr)];
	unsigned long bits;
};

/* A bare address is a subnet of one. */
static bool parse_subnet(struct weft_word word, struct subnet *subnet)
{
	char *end = word.text;
	const char *host = strsep(&end, "/");

	subnet->family = strchr(host, ':') ? AF_INET6 : AF_INET;
	unsigned long most = subnet->family == AF_INET6 ? 128 : 32;
	if (inet_pton(subnet->family, host, subnet->bytes) != 1 ||
	    (end && !isdigit((unsigned char)*end)))
		return false;
	subnet->bits = end ? strtoul(end, &end, 10) : most;
	return subnet->bits <= most && !(end && *end);
}

static bool subnet_holds(const struct subnet *subnet, const union weft_socket_address *socket)
{
	const uint8_t *bytes = subnet->family == AF_INET6 ? socket->v6.sin6_addr.s6_addr
							  : (const uint8_t *)&socket->v4.sin_addr;
	size_t whole = subnet->bits / CHAR_BIT, rest = subnet->bits % CHAR_BIT;

	return socket->any.sa_family == subnet->family && !memcmp(bytes, subnet->bytes, whole) &&
	       !(rest && (bytes[whole] ^ subnet->bytes[whole]) >> (CHAR_BIT - rest));
}

/* Takes the next name or CIDR, and sets *excluding once a ^ has been passed. */
static bool next_rule(const char **list, struct weft_word *rule, bool *excluding)
{
	while (weft_next_word(list, rule)) {
		if (rule->text[0] == '^') {
			*excluding = true;
			memmove(rule->text, rule->text + 1, sizeof(rule->text) - 1);
		}
		if (rule->text[0])
			return true;
	}
	return false;
}

bool weft_iface_preference_is_valid(const char *preference)
{
	struct weft_word rule;
	struct subnet subnet;
	bool excluding = false, any = !*preference;

	while (next_rule(&preference, &rule, &excluding)) {
		bool is_name = !strpbrk(rule.text, "/^") && strlen(rule.text) < IF_NAMESIZE;

		if (!is_name && !parse_subnet(rule, &subnet))
			return false;
		any = true;
	}
	return any;
}

/* The place of the first rule that asks for this address, or UNWANTED. */
static long place_in(const char *preference, const struct weft_iface *iface)
{
	struct weft_word rule;
	struct subnet subnet;
	bool excluding = false;
	long wishes = 0, place = UNWANTED;

	while (next_rule(&preference, &rule, &excluding)) {
		bool matches = parse_subnet(rule, &subnet)
				       ? subnet_holds(&subnet, &iface->socket)
				       : !fnmatch(rule.text, iface->name, FNM_CASEFOLD);

		if (matches && excluding)
			return UNWANTED;
		if (matches && place == UNWANTED)
			place = wishes;
		wishes += !excluding;
	}
	return wishes ? place : 0;
}

static bool matches_any(const char *patterns, const char *name)
{
	struct weft_word pattern;

	while (weft_next_word(&patterns, &pattern))
		if (!fnmatch(pattern.text, name, 0))
			return true;
	return false;
}

/* Unlike /sys/class/net, the ioctl answers for the caller's own network namespace. */
static bool ask_driver(int fd, const struct weft_iface *iface, char *command)
{
	struct ifreq request = {.ifr_data = command};

	memcpy(request.ifr_name, iface->name, sizeof(request.ifr_name));
	return !ioctl(fd, SIOCETHTOOL, &request);
}

static enum kind kind_of(int fd, const struct weft_iface *iface, unsigned flags)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};

	if (flags & IFF_LOOPBACK)
		return KIND_LOOPBACK;
	if (flags & (IFF_POINTOPOINT | IFF_NOARP) || matches_any(guest_names, iface->name) ||
	    (ask_driver(fd, iface, (char *)&info) && matches_any(tunnel_drivers, info.driver)))
		return KIND_GUESTS_OR_TUNNEL;
	return KIND_NETWORK;
}

/* In Mb/s; 0 if the driver does not say. */
static long speed_of(int fd, const struct weft_iface *iface)
{
	struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};

	if (!ask_driver(fd, iface, (char *)&link))
		return 0;
	uint32_t speed = (uint32_t)link.speed_hi << 16 | link.speed;
	return speed == (uint32_t)SPEED_UNKNOWN ? 0 : speed;
}

/* `columns` picks the device, the prefix length or mask, and the flags out of a line. */
static bool lists_default_route(const char *path, const char *columns, const char *name)
{
	FILE *routes = fopen(path, "re");
	char line[256], device[IF_NAMESIZE];
	unsigned prefix, flags;
	bool found = false;

	if (!routes)
		return false;
	/* IPv6 always has a default route on loopback that rejects everything. */
	while (!found && fgets(line, sizeof(line), routes))
		found = sscanf(line, columns, device, &prefix, &flags) == 3 && !prefix &&
			!(flags & RTF_REJECT) && !strcmp(device, name);
	fclose(routes);
	return found;
}

static bool has_default_route(const struct weft_iface *iface)
{
	return lists_default_route("/proc/net/route", "%1$15s %*s %*s %3$x %*s %*s %*s %2$x",
				   iface->name) ||
	       lists_default_route("/proc/net/ipv6_route",
				   "%*s %2$x %*s %*s %*s %*s %*s %*s %3$x %1$15s", iface->name);
}

static bool outranks(const struct rank *rank, const struct rank *other)
{
	for (int i = 0; i < CRITERIA; i++)
		if (rank->by[i] != other->by[i])
			return rank->by[i] < other->by[i];
	return false;
}

static bool read_usable(struct weft_iface *iface, const struct ifaddrs *entry, int family)
{
	const unsigned working = IFF_UP | IFF_RUNNING;
	int own = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;

	if ((own != AF_INET && own != AF_INET6) || (family != AF_UNSPEC && own != family) ||
	    (entry->ifa_flags & working) != working)
		return false;
	*iface = (struct weft_iface){.socket = weft_socket_from(entry->ifa_addr)};
	snprintf(iface->name, sizeof(iface->name), "%s", entry->ifa_name);
	/* A link-local address needs a scope, which differs from host to host. */
	return own == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&iface->socket.v6.sin6_addr);
}

static bool choose_among(const struct ifaddrs *entries, struct weft_iface *best,
			 const char *preference, int family)
{
	/* Without it the drivers cannot be asked, and names and flags decide. */
	int fd = weft_new_fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	struct rank best_rank = {.by[BY_PREFERENCE] = LONG_MAX};

	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		struct weft_iface iface;
		long place = read_usable(&iface, entry, family) ? place_in(preference, &iface)
								: UNWANTED;

		if (place == UNWANTED)
			continue;
		struct rank rank = {{[BY_PREFERENCE] = place,
				     [BY_KIND] = kind_of(fd, &iface, entry->ifa_flags),
				     [BY_SPEED] = -speed_of(fd, &iface),
				     [BY_DEFAULT_ROUTE] = !has_default_route(&iface),
				     [BY_FAMILY] = iface.socket.any.sa_family != AF_INET}};
		if (outranks(&rank, &best_rank)) {
			best_rank = rank;
			*best = iface;
		}
	}
	if (fd >= 0)
		close(fd);
	return best_rank.by[BY_PREFERENCE] != LONG_MAX;
}

int weft_iface_choose(struct weft_iface *iface, const char *preference, int family)
{
	struct ifaddrs *entries;

	if (getifaddrs(&entries))
		return weft_refuse(FI_ENODATA, CORE, "cannot list the interfaces: %s",
				   strerror(errno));
	bool found = choose_among(entries, iface, preference, family);
	freeifaddrs(entries);
	if (found)
		return 0;
	if (family != AF_UNSPEC)
		return weft_refuse(
			FI_ENODATA, CORE,
			"no interface allowed by FI_WEFT_IFACE=\"%s\" has an IPv%d address",
			preference, family == AF_INET ? 4 : 6);
	if (*preference)
		weft_print("FI_WEFT_IFACE=\"%.200s\" leaves no interface that is up", preference);
	return weft_refuse(FI_ENODATA, CORE, "no interface is up and has a usable address");
}

int weft_iface_toward(union weft_socket_address *local, const union weft_socket_address *peer)
{
	int fd = weft_new_fd(socket(peer->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	union weft_socket_address bound = {.v6 = {0}};
	socklen_t size = sizeof(bound);
	int error = fd < 0 ? -fd : 0;

	if (!error) {
		if (connect(fd, &peer->any, weft_socket_size(peer)) ||
		    getsockname(fd, &bound.any, &size))
			error = errno;
		close(fd);
	}
	if (error)
		return weft_refuse(FI_ENODATA, CORE, "no route to %s: %s",
				   weft_socket_text(peer).text, strerror(error));
	*local = weft_socket_from(&bound.any);
	weft_socket_set_port(local, 0);
	return 0;
}
