/* Address vectors through the API. */
#include "api/objects.h"
#include "control.h"

static struct opened opened;
static struct fid_av *av;

static void start(uint32_t format, uint64_t flags)
{
	struct fi_av_attr attr = {.flags = flags};

	enter_private_network();
	opened = open_domain(&(struct fi_info){.addr_format = format});
	ck_assert_int_eq(fi_av_open(opened.domain, &attr, &av, NULL), 0);
	ck_assert_int_eq(attr.type, FI_AV_TABLE);
}

static void finish(void)
{
	ck_assert_int_eq(fi_close(&av->fid), 0);
	close_domain(&opened);
}

static const char *text_at(fi_addr_t index)
{
	static char text[64];
	uint8_t address[64];
	size_t address_size = sizeof(address), text_size = sizeof(text);

	if (fi_av_lookup(av, index, address, &address_size))
		return "absent";
	return fi_av_straddr(av, address, text, &text_size);
}

START_TEST(bad_addresses_fail_alone)
{
	const struct weft_address addresses[] = {make_address("127.0.0.1", 1, 7),
						 {.token = {7}},
						 make_address("127.0.0.1", 0, 7),
						 make_address("::1", 4, 7)};
	fi_addr_t indexes[4];
	int errors[4];

	start(FI_FORMAT_UNSPEC, 0);
	ck_assert_int_eq(fi_av_insert(av, addresses, 4, indexes, FI_SYNC_ERR, errors), 2);
	ck_assert(indexes[0] == 0 && indexes[3] == 1 && !errors[0] && !errors[3]);
	ck_assert(indexes[1] == FI_ADDR_NOTAVAIL && errors[1] == FI_EINVAL);
	ck_assert(indexes[2] == FI_ADDR_NOTAVAIL && errors[2] == FI_EINVAL);
	ck_assert_str_eq(text_at(1), "weft://[::1]:4");
	finish();
}
END_TEST

START_TEST(short_buffers_learn_the_length)
{
	struct weft_address address = make_address("127.0.0.1", 80, 7), copy;
	char text[8];
	size_t size = 2;

	start(FI_FORMAT_UNSPEC, 0);
	ck_assert_int_eq(fi_av_insert(av, &address, 1, NULL, 0, NULL), 1);
	ck_assert_int_eq(fi_av_lookup(av, 0, &copy, &size), 0);
	ck_assert_uint_eq(size, sizeof(copy));
	ck_assert_int_eq(fi_av_lookup(av, 0, &copy, &size), 0);
	ck_assert_mem_eq(&copy, &address, sizeof(copy));
	size = sizeof(text);
	fi_av_straddr(av, &address, text, &size);
	ck_assert_str_eq(text, "weft://");
	ck_assert_uint_eq(size, sizeof("weft://127.0.0.1:80"));
	finish();
}
END_TEST

START_TEST(socket_addresses_are_packed)
{
	const struct sockaddr_in addresses[] = {make_address("127.0.0.1", 1, 0).socket.v4,
						{0},
						make_address("127.0.0.3", 3, 0).socket.v4};

	start(FI_SOCKADDR, 0);
	ck_assert_int_eq(fi_av_insert(av, addresses, 3, NULL, 0, NULL), 2);
	ck_assert_str_eq(text_at(1), "weft://127.0.0.3:3");
	finish();
}
END_TEST

START_TEST(names_and_ranges_are_resolved)
{
	start(FI_FORMAT_UNSPEC, 0);
	ck_assert_int_eq(fi_av_insertsym(av, "127.0.0.255", 2, "5000", 2, NULL, 0, NULL), 4);
	ck_assert_str_eq(text_at(1), "weft://127.0.0.255:5001");
	ck_assert_str_eq(text_at(2), "weft://127.0.1.0:5000");
	ck_assert_int_eq(fi_av_insertsvc(av, "localhost", "80", NULL, 0, NULL), 1);
	ck_assert_str_eq(text_at(4), "weft://127.0.0.1:80");
	ck_assert_int_eq(fi_av_insertsym(av, "::1", 1, "65535", 3, NULL, 0, NULL), 1);
	ck_assert_int_eq(fi_av_insertsym(av, "localhost", 2, "80", 1, NULL, 0, NULL), 1);
	ck_assert_int_eq(fi_av_insertsvc(av, "::1", "65616", NULL, 0, NULL), 0);
	finish();
}
END_TEST

static fi_addr_t last_removed = FI_ADDR_NOTAVAIL;

static void note_removal(struct weft_av_binding *binding, fi_addr_t index)
{
	(void)binding;
	last_removed = index;
}

START_TEST(removal_tells_endpoints_and_frees_the_index)
{
	struct weft_av_binding binding = {.prev = &binding, .removed = note_removal};
	fi_addr_t indexes[] = {9, 1};

	start(FI_FORMAT_UNSPEC, 0);
	struct weft_av *object = container_of(av, struct weft_av, fid);
	object->bindings = &binding;
	ck_assert_int_eq(fi_av_insertsym(av, "::1", 1, "1", 3, NULL, 0, NULL), 3);
	ck_assert_int_eq(fi_av_remove(av, indexes, 2, 0), -FI_EINVAL);
	ck_assert_uint_eq(last_removed, 1);
	ck_assert_str_eq(text_at(1), "absent");
	ck_assert_int_eq(fi_av_insertsvc(av, "::1", "80", indexes, 0, NULL), 1);
	ck_assert_uint_eq(indexes[0], 1);
	ck_assert_int_eq(fi_close(&av->fid), -FI_EBUSY);
	object->bindings = NULL;
	finish();
}
END_TEST

START_TEST(asynchronous_insertion_reports_to_the_eq)
{
	struct weft_address addresses[] = {make_address("::1", 1, 7), {.token = {7}}};
	struct fi_eq_err_entry error = {0};
	struct fi_eq_entry entry;
	uint32_t type;

	start(FI_FORMAT_UNSPEC, FI_EVENT);
	struct fid_eq *eq = open_eq(&opened, FI_WAIT_NONE);
	ck_assert_int_eq(fi_av_insert(av, addresses, 2, NULL, 0, addresses), -FI_ENOEQ);
	ck_assert_int_eq(fi_av_bind(av, &eq->fid, 0), 0);
	ck_assert_int_eq(fi_av_insert(av, addresses, 2, NULL, 0, addresses), 0);

	ck_assert_int_eq(fi_eq_readerr(eq, &error, 0), sizeof(error));
	ck_assert(error.context == addresses && error.data == 1 && error.err == FI_EINVAL);
	ck_assert_int_eq(fi_eq_read(eq, &type, &entry, sizeof(entry), 0), sizeof(entry));
	ck_assert(type == FI_AV_COMPLETE && entry.fid == &av->fid && entry.data == 1);

	ck_assert_int_eq(fi_close(&eq->fid), -FI_EBUSY);
	ck_assert_int_eq(fi_close(&av->fid), 0);
	ck_assert_int_eq(fi_close(&eq->fid), 0);
	close_domain(&opened);
}
END_TEST

void av_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "av");

	tcase_add_test(tests, bad_addresses_fail_alone);
	tcase_add_test(tests, short_buffers_learn_the_length);
	tcase_add_test(tests, socket_addresses_are_packed);
	tcase_add_test(tests, names_and_ranges_are_resolved);
	tcase_add_test(tests, removal_tells_endpoints_and_frees_the_index);
	tcase_add_test(tests, asynchronous_insertion_reports_to_the_eq);
}
