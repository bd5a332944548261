/* The choice of interface, among devices made in a private network namespace. */
#include "base/iface.h"

#include "control.h"

#include <rdma/fi_errno.h>

static const char *chosen(const char *preference, int family)
{
	static struct weft_address_text text;
	struct weft_iface iface;

	if (weft_iface_choose(&iface, preference, family))
		return "none";
	text = weft_socket_text(&iface.socket);
	return text.text;
}

#define assert_choice(preference, expected) \
	ck_assert_str_eq(chosen(preference, AF_UNSPEC), expected ":0")

START_TEST(loopback_is_the_last_resort)
{
	run_ip("link add idle type veth\naddress add 10.9.0.1/24 dev idle\nlink set idle up");
	assert_choice("", "127.0.0.1");
	ck_assert_str_eq(chosen("", AF_INET6), "[::1]:0");
	add_device("docker0", "172.17.0.1/16");
	assert_choice("", "172.17.0.1");
}
END_TEST

START_TEST(container_bridges_and_tunnels_come_late)
{
	add_device("docker0", "172.17.0.1/16");
	add_device("vpn0", "10.8.0.1/24");
	add_device("eth0", "10.1.0.1/24");
	run_ip("link set vpn0 arp off\nroute add default dev vpn0");
	assert_choice("", "10.1.0.1");
}
END_TEST

START_TEST(speed_outweighs_the_default_route)
{
	/* A bridge without ports has no speed; a veth claims 10 Gb/s. */
	run_ip("link add slow type bridge\naddress add 10.1.0.1/24 dev slow\nlink set slow up\n"
	       "route add default dev slow");
	await_carrier("slow");
	assert_choice("", "10.1.0.1");
	add_device("fast", "10.2.0.1/24");
	assert_choice("", "10.2.0.1");
}
END_TEST

START_TEST(the_default_route_breaks_ties)
{
	add_device("eth0", "10.1.0.1/24");
	add_device("eth1", "10.2.0.1/24");
	run_ip("address add fd00:1::1/64 dev eth0 nodad\naddress add fd00:2::1/64 dev eth1 nodad");
	assert_choice("", "10.1.0.1");
	ck_assert_str_eq(chosen("", AF_INET6), "[fd00:1::1]:0");
	run_ip("route add default dev eth1");
	assert_choice("", "10.2.0.1");
	run_ip("route delete default\nroute add ::/0 dev eth1");
	assert_choice("", "10.2.0.1");
	ck_assert_str_eq(chosen("", AF_INET6), "[fd00:2::1]:0");
}
END_TEST

START_TEST(the_preference_orders_and_excludes)
{
	add_device("eth0", "10.1.0.1/24");
	add_device("eth1", "10.1.128.1/24");
	add_device("ib0", "fd00::1/64");
	assert_choice("eth1,eth0", "10.1.128.1");
	assert_choice("absent, LO eth0", "127.0.0.1");
	assert_choice("10.1.128.0/17", "10.1.128.1");
	assert_choice("10.1.0.0/17", "10.1.0.1");
	assert_choice("10.1.128.1", "10.1.128.1");
	assert_choice("::1/128", "[::1]");
	assert_choice("ib*", "[fd00::1]");
	assert_choice("^eth0", "10.1.128.1");
	assert_choice("^eth0,eth1", "[fd00::1]");
	assert_choice("^10.0.0.0/8,^ib0", "127.0.0.1");
	assert_choice("10.0.0.0/8,^ eth0", "10.1.128.1");
	ck_assert_str_eq(chosen("eth0", AF_INET6), "none");
}
END_TEST

START_TEST(a_preference_that_nothing_fits_is_printed)
{
	unit_capture();
	const char *choice = chosen("eth7", AF_UNSPEC);
	assert_contains(unit_captured(), "FI_WEFT_IFACE=\"eth7\"");
	ck_assert_str_eq(choice, "none");
}
END_TEST

void iface_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "iface");

	tcase_add_checked_fixture(tests, enter_private_network, NULL);
	tcase_add_test(tests, loopback_is_the_last_resort);
	tcase_add_test(tests, container_bridges_and_tunnels_come_late);
	tcase_add_test(tests, speed_outweighs_the_default_route);
	tcase_add_test(tests, the_default_route_breaks_ties);
	tcase_add_test(tests, the_preference_orders_and_excludes);
	tcase_add_test(tests, a_preference_that_nothing_fits_is_printed);
}
