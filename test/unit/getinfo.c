/* fi_getinfo: hints, and the addresses that it works out. */
#include "api/hints.h"
#include "api/objects.h"
#include "control.h"

#include <stdlib.h>

static struct fi_info *answer;

static void teardown(void)
{
	fi_freeinfo(answer);
}

static int ask_as(uint32_t version, const char *node, const char *service, uint64_t flags,
		  const struct fi_info *hints)
{
	fi_freeinfo(answer);
	answer = NULL;
	return weft_getinfo(version, node, service, flags, hints, &answer);
}

static int ask(struct weft_attrs hints)
{
	hints.info.tx_attr = &hints.tx_attr;
	hints.info.rx_attr = &hints.rx_attr;
	hints.info.ep_attr = &hints.ep_attr;
	hints.info.domain_attr = &hints.domain_attr;
	hints.info.fabric_attr = &hints.fabric_attr;
	return ask_as(API_VERSION, NULL, NULL, 0, &hints.info);
}

#define HINTS(...) ((struct weft_attrs){__VA_ARGS__})

START_TEST(no_hints_get_the_safe_answer_which_is_a_valid_hint)
{
	ck_assert_int_eq(ask_as(0, NULL, NULL, 0, NULL), 0);
	const struct fi_domain_attr *domain = answer->domain_attr;

	ck_assert(answer->ep_attr->type == FI_EP_RDM && !answer->mode && !domain->mr_mode);
	ck_assert(domain->threading == FI_THREAD_SAFE &&
		  domain->data_progress == FI_PROGRESS_MANUAL);
	ck_assert(domain->mr_key_size == 8 && domain->cq_data_size == 8);
	ck_assert(domain->max_ep_tx_ctx == 1 && !domain->max_ep_stx_ctx);
	ck_assert(domain->name && answer->fabric_attr->name && !answer->fabric_attr->prov_name);
	ck_assert(answer->ep_attr->mem_tag_format >> 63 &&
		  answer->tx_attr->msg_order & FI_ORDER_SAS);

	struct fi_info *first = fi_dupinfo(answer);
	ck_assert_int_eq(ask_as(API_VERSION, NULL, NULL, 0, first), 0);
	ck_assert_uint_eq(answer->caps, first->caps);
	fi_freeinfo(first);
}
END_TEST

START_TEST(capabilities_narrow_to_the_request)
{
	const uint64_t watched = FI_MSG | FI_TAGGED | FI_SEND | FI_RECV | FI_DIRECTED_RECV |
				 FI_SOURCE | FI_LOCAL_COMM;

	ck_assert_int_eq(ask(HINTS(.info.caps = FI_TAGGED | FI_DIRECTED_RECV)), 0);
	ck_assert_uint_eq(answer->caps & watched, watched & ~(FI_MSG | FI_SOURCE));
	ck_assert_uint_eq(answer->tx_attr->caps & watched, FI_TAGGED | FI_SEND);
	ck_assert_uint_eq(answer->rx_attr->caps & watched, FI_TAGGED | FI_RECV | FI_DIRECTED_RECV);
	ck_assert_int_eq(ask(HINTS(.info.caps = FI_MSG | FI_SEND)), 0);
	ck_assert_uint_eq(answer->caps & watched, FI_MSG | FI_SEND | FI_LOCAL_COMM);
}
END_TEST

START_TEST(choices_are_echoed)
{
	ck_assert_int_eq(
		ask(HINTS(.tx_attr = {.op_flags = FI_DELIVERY_COMPLETE, .size = 100000},
			  .rx_attr.op_flags = FI_COMPLETION, .ep_attr.mem_tag_format = 0x00ff00ff,
			  .domain_attr = {.threading = FI_THREAD_DOMAIN, .av_type = FI_AV_MAP})),
		0);
	ck_assert_uint_eq(answer->tx_attr->op_flags, FI_DELIVERY_COMPLETE);
	ck_assert_uint_eq(answer->tx_attr->size, 100000);
	ck_assert_uint_eq(answer->rx_attr->op_flags, FI_COMPLETION);
	ck_assert_uint_eq(answer->ep_attr->mem_tag_format, 0xffffffffffff00ff);
	ck_assert_int_eq(answer->domain_attr->threading, FI_THREAD_DOMAIN);
	ck_assert_int_eq(answer->domain_attr->av_type, FI_AV_MAP);
}
END_TEST

START_TEST(only_the_old_registration_modes_are_echoed)
{
	static const int modes[][2] = {{FI_MR_BASIC, FI_MR_BASIC},
				       {FI_MR_SCALABLE, FI_MR_SCALABLE},
				       {~(FI_MR_BASIC | FI_MR_SCALABLE), 0}};

	for (size_t i = 0; i < count_of(modes); i++) {
		ck_assert_int_eq(ask(HINTS(.domain_attr.mr_mode = modes[i][0])), 0);
		ck_assert_int_eq(answer->domain_attr->mr_mode, modes[i][1]);
	}
	ck_assert_int_eq(ask_as(FI_VERSION(1, 0), NULL, NULL, 0, &(struct fi_info){0}), 0);
	ck_assert_int_eq(answer->domain_attr->mr_mode, FI_MR_SCALABLE);
}
END_TEST

#define UNMET(field, value) \
	{ \
#field, \
		{ \
			.field = (value) \
		} \
	}

static const struct {
	const char *name;
	struct weft_attrs hints;
} unmet[] = {
	UNMET(info.caps, FI_MSG | FI_HMEM),
	UNMET(info.addr_format, FI_SOCKADDR_IB),
	UNMET(info.src_addr, "too short"),
	UNMET(tx_attr.caps, FI_MULTICAST),
	UNMET(tx_attr.op_flags, FI_COMMIT_COMPLETE),
	UNMET(tx_attr.comp_order, FI_ORDER_STRICT),
	UNMET(tx_attr.inject_size, WEFT_INJECT_SIZE + 1),
	UNMET(rx_attr.size, WEFT_QUEUE_LIMIT + 1),
	UNMET(rx_attr.iov_limit, WEFT_IOV_LIMIT + 1),
	UNMET(ep_attr.type, FI_EP_SOCK_STREAM),
	UNMET(ep_attr.protocol, FI_PROTO_UDP),
	UNMET(ep_attr.max_msg_size, SIZE_MAX),
	UNMET(domain_attr.name, "mlx5_0"),
	UNMET(domain_attr.threading, 99),
	UNMET(domain_attr.cq_data_size, 9),
	UNMET(domain_attr.auth_key_size, WEFT_AUTH_KEY_LIMIT + 1),
	UNMET(fabric_attr.name, "shm"),
};

START_TEST(each_refusal_names_its_hint)
{
	setenv("FI_LOG_LEVEL", "info", 1);
	start_libfabric();
	for (size_t i = 0; i < count_of(unmet); i++) {
		unit_capture();
		int ret = ask(unmet[i].hints);
		assert_contains(unit_captured(), unmet[i].name);
		ck_assert_int_eq(ret, -FI_ENODATA);
	}
	/* Swallows what libfabric logs at exit. */
	unit_capture();
}
END_TEST

START_TEST(utility_providers_get_nothing)
{
	ck_assert_int_eq(ask_as(API_VERSION, NULL, NULL, UINT64_C(1) << 59, NULL), -FI_ENODATA);
	ck_assert_int_eq(ask_as(API_VERSION, NULL, NULL, UINT64_C(5) << 58, NULL), 0);
}
END_TEST

static const struct {
	const char *iface, *node, *service;
	uint64_t flags;
	uint32_t format;
	const char *source, *destination; /* No source: refused. */
} routes[] = {
	{"", NULL, NULL, 0, 0, "10.1.0.1:0", ""},
	{"::1/128", NULL, NULL, 0, 0, "[::1]:0", ""},
	{"lo", NULL, NULL, 0, FI_SOCKADDR_IN6, "[::1]:0", ""},
	{"", NULL, "9228", FI_SOURCE, 0, "0.0.0.0:9228", ""},
	{"", NULL, "0", FI_SOURCE, 0, "10.1.0.1:0", ""},
	{"lo", NULL, "9228", FI_SOURCE, FI_SOCKADDR, "127.0.0.1:9228", ""},
	{"", "::1", NULL, FI_SOURCE, FI_SOCKADDR, "[::1]:0", ""},
	{"", "localhost", "80", 0, 0, "127.0.0.1:0", "127.0.0.1:80"},
	{"", "10.1.0.2", "80", 0, FI_SOCKADDR_IN, "10.1.0.1:0", "10.1.0.2:80"},
	{"lo", "::1", "80", 0, 0, "[::1]:0", "[::1]:80"},
	{"", "10.2.0.2", "80", 0, 0, NULL, NULL},
	{"", "localhost", "80", FI_NUMERICHOST, 0, NULL, NULL},
	{"", "::1", "80", 0, FI_SOCKADDR_IN, NULL, NULL},
	{"", "::1", "70000", 0, 0, NULL, NULL},
};

static void assert_public_address(const uint8_t *bytes, size_t size, const char *expected)
{
	struct weft_address address;
	struct weft_address_text text = {""};

	if (bytes) {
		ck_assert_int_eq(weft_address_import(&address, answer->addr_format, bytes, size),
				 size);
		ck_assert(weft_address_is_public(&address));
		text = weft_socket_text(&address.socket);
	}
	ck_assert_str_eq(text.text, expected);
}

START_TEST(nodes_and_services_become_addresses)
{
	add_device("eth0", "10.1.0.1/24");
	for (size_t i = 0; i < count_of(routes); i++) {
		setenv("FI_WEFT_IFACE", routes[i].iface, 1);
		int ret = ask_as(API_VERSION, routes[i].node, routes[i].service, routes[i].flags,
				 &(struct fi_info){.addr_format = routes[i].format});

		ck_assert_msg(ret == (routes[i].source ? 0 : -FI_ENODATA), "row %zu: %d", i, ret);
		if (ret)
			continue;
		assert_public_address(answer->src_addr, answer->src_addrlen, routes[i].source);
		assert_public_address(answer->dest_addr, answer->dest_addrlen,
				      routes[i].destination);
	}
}
END_TEST

START_TEST(a_hinted_destination_keeps_its_token)
{
	struct weft_address peer = make_address("::1", 80, 7);

	ck_assert_int_eq(ask(HINTS(.info = {.dest_addr = &peer, .dest_addrlen = sizeof(peer)})), 0);
	ck_assert_mem_eq(answer->dest_addr, &peer, sizeof(peer));
	assert_public_address(answer->src_addr, answer->src_addrlen, "[::1]:0");
}
END_TEST

void getinfo_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "getinfo");

	tcase_add_checked_fixture(tests, enter_private_network, teardown);
	tcase_add_test(tests, no_hints_get_the_safe_answer_which_is_a_valid_hint);
	tcase_add_test(tests, capabilities_narrow_to_the_request);
	tcase_add_test(tests, choices_are_echoed);
	tcase_add_test(tests, only_the_old_registration_modes_are_echoed);
	tcase_add_test(tests, each_refusal_names_its_hint);
	tcase_add_test(tests, utility_providers_get_nothing);
	tcase_add_test(tests, nodes_and_services_become_addresses);
	tcase_add_test(tests, a_hinted_destination_keeps_its_token);
}
