/* Addresses in users' formats. */
#include "control.h"

#include <rdma/fi_errno.h>

static const struct {
	const char *host;
	uint32_t format;
	int size;
} layouts[] = {
	{"127.0.0.1", FI_FORMAT_UNSPEC, 44}, {"::1", FI_FORMAT_UNSPEC, 44},
	{"127.0.0.1", FI_SOCKADDR, 16},	     {"::1", FI_SOCKADDR, 28},
	{"127.0.0.1", FI_SOCKADDR_IN, 16},   {"::1", FI_SOCKADDR_IN6, 28},
};

START_TEST(only_the_native_format_carries_the_token)
{
	uint32_t format = layouts[_i].format;
	struct weft_address address = make_address(layouts[_i].host, 80, 7), copy;
	struct weft_address expected = make_address(layouts[_i].host, 80, format ? 0 : 7);
	uint8_t buffer[64], *unaligned = buffer + 1;
	size_t size = sizeof(buffer) - 1;

	ck_assert_int_eq(weft_address_export(&address, format, unaligned, &size), 0);
	ck_assert_uint_eq(size, layouts[_i].size);
	ck_assert_int_eq(weft_address_import(&copy, format, unaligned, size), layouts[_i].size);
	ck_assert_mem_eq(&copy, &expected, sizeof(copy));
	ck_assert_int_eq(weft_address_is_public(&copy), format != FI_FORMAT_UNSPEC);
	ck_assert_int_eq(weft_address_import(&copy, format, unaligned, size - 1), -FI_EINVAL);
}
END_TEST

START_TEST(a_short_buffer_gets_a_prefix_and_the_length)
{
	struct weft_address address = make_address("127.0.0.1", 80, 7);
	uint8_t buffer[8] = {0};
	size_t size = 0;

	ck_assert_int_eq(weft_address_export(&address, 0, NULL, &size), -FI_ETOOSMALL);
	ck_assert_uint_eq(size, sizeof(address));
	size = 4;
	ck_assert_int_eq(weft_address_export(&address, 0, buffer, &size), -FI_ETOOSMALL);
	ck_assert_mem_eq(buffer, &address, 4);
	ck_assert_uint_eq(buffer[4], 0);
}
END_TEST

START_TEST(meaningless_bytes_are_cleared)
{
	struct weft_address clean[] = {make_address("127.0.0.1", 80, 7),
				       make_address("::1", 80, 7)};
	struct weft_address dirty[] = {clean[0], clean[1]}, copy;

	dirty[0].socket.v4.sin_zero[0] = 1;
	for (size_t i = 0; i < count_of(dirty); i++) {
		dirty[i].socket.v6.sin6_scope_id = 9;
		ck_assert_int_gt(weft_address_import(&copy, 0, (uint8_t *)&dirty[i], SIZE_MAX), 0);
		ck_assert_mem_eq(&copy, &clean[i], sizeof(copy));
	}
}
END_TEST

START_TEST(foreign_addresses_are_refused)
{
	struct weft_address v6 = make_address("::1", 80, 0), copy;
	const uint8_t zeros[64] = {0}, *bytes = (uint8_t *)&v6;

	ck_assert_int_eq(weft_address_import(&copy, 0, zeros, sizeof(zeros)), -FI_EINVAL);
	ck_assert_int_eq(weft_address_import(&copy, 0, NULL, sizeof(v6)), -FI_EINVAL);
	ck_assert_int_eq(weft_address_import(&copy, FI_SOCKADDR_IN, bytes, sizeof(v6)), -FI_EINVAL);
	ck_assert_int_eq(weft_address_import(&copy, FI_ADDR_STR, bytes, sizeof(v6)), -FI_EINVAL);
}
END_TEST

START_TEST(an_identity_tells_tokens_apart_and_hides_them)
{
	struct weft_address first = make_address("::1", 80, 1), second = make_address("::1", 80, 2);
	struct weft_identity identity = weft_address_identity(&first);
	struct weft_identity again = weft_address_identity(&first);
	struct weft_identity other = weft_address_identity(&second);

	ck_assert_mem_eq(&identity, &again, sizeof(identity));
	ck_assert_mem_ne(&identity, &other, sizeof(identity));
	ck_assert_mem_ne(identity.token_hash, first.token, sizeof(first.token));
}
END_TEST

START_TEST(text_brackets_ipv6)
{
	struct weft_address v4 = make_address("127.0.0.1", 80, 0),
			    v6 = make_address("::", 65535, 0);
	struct weft_address_text texts[] = {weft_socket_text(&v4.socket),
					    weft_socket_text(&v6.socket)};

	ck_assert_str_eq(texts[0].text, "127.0.0.1:80");
	ck_assert_str_eq(texts[1].text, "[::]:65535");
	ck_assert(!weft_socket_is_wildcard(&v4.socket) && weft_socket_is_wildcard(&v6.socket));
}
END_TEST

void address_suite(SRunner *runner)
{
	TCase *tests = unit_case(runner, "address");

	tcase_add_loop_test(tests, only_the_native_format_carries_the_token, 0, count_of(layouts));
	tcase_add_test(tests, a_short_buffer_gets_a_prefix_and_the_length);
	tcase_add_test(tests, meaningless_bytes_are_cleared);
	tcase_add_test(tests, foreign_addresses_are_refused);
	tcase_add_test(tests, an_identity_tells_tokens_apart_and_hides_them);
	tcase_add_test(tests, text_brackets_ipv6);
}
