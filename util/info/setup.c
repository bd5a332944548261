/* The plugin, the settings and the interface. */
#include "../launch.h"
#include "finding.h"
#include "probes.h"

#include <arpa/inet.h>
#include <rdma/fabric.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int lacks_weft(void)
{
	return !is_setting("FI_WEFT_LINKS");
}

void probe_plugin(const char *dir)
{
	finding("libfabric", VERDICT_OK, "%u.%u", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
	unsetenv("FI_PROVIDER");
	if (!in_child(lacks_weft)) {
		finding("plugin", VERDICT_OK, "in %s; libfabric finds Weft", dir);
	} else {
		finding("plugin", VERDICT_LIMITED, "in %s, where libfabric does not look", dir);
		remedy("start jobs with weft_run, or add that folder to FI_PROVIDER_PATH");
	}
	set_provider_path(dir);
}

static void show_setting(const char *assignment)
{
	int length = (int)strcspn(assignment, "=");

	if (!is_setting(assignment)) {
		finding("setting", VERDICT_LIMITED, "%.*s has no meaning", length, assignment);
		remedy("check its spelling against fi_weft(7)");
	} else if (!strncmp(assignment, "FI_WEFT_AUTH_KEY=", length + 1)) {
		finding("setting", VERDICT_OK, "%.*s is set", length, assignment);
	} else {
		finding("setting", VERDICT_OK, "%s", assignment);
	}
}

bool probe_settings(struct weft_settings *settings)
{
	size_t count = 0;

	if (weft_settings_read(settings)) {
		finding("settings", VERDICT_FAILED, "one has a bad value, as printed above");
		remedy("correct it or unset it; see fi_weft(7)");
		return false;
	}
	for (char **variable = environ; *variable; variable++) {
		if (is_meant_as_setting(*variable)) {
			show_setting(*variable);
			count++;
		}
	}
	if (!count)
		finding("settings", VERDICT_OK, "all at their defaults");
	return true;
}

static bool is_loopback(const union weft_socket_address *socket)
{
	if (socket->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&socket->v6.sin6_addr);
	return ntohl(socket->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool probe_interface(const struct weft_settings *settings, struct weft_iface *iface)
{
	if (weft_iface_choose(iface, settings->iface, AF_UNSPEC)) {
		finding("interface", VERDICT_FAILED, "none that is up has an address%s",
			*settings->iface ? " and suits FI_WEFT_IFACE" : "");
		remedy("see 'ip address'; on one host, 'ip link set lo up' is enough");
		return false;
	}

	struct weft_address_text host = weft_socket_text(&iface->socket);
	*strrchr(host.text, ':') = '\0';
	if (*settings->iface) {
		finding("interface", VERDICT_OK, "%s, %s, chosen by FI_WEFT_IFACE%s", iface->name,
			host.text, is_loopback(&iface->socket) ? "; for this host only" : "");
	} else if (is_loopback(&iface->socket)) {
		finding("interface", VERDICT_LIMITED, "%s, %s, which other hosts cannot reach",
			iface->name, host.text);
		remedy("bring another interface up, or name one in FI_WEFT_IFACE");
	} else {
		finding("interface", VERDICT_OK,
			"%s, %s, the best that is up; FI_WEFT_IFACE chooses another", iface->name,
			host.text);
	}
	return true;
}
