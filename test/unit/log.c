/* Lines printed at any log level. */
#include "base/log.h"
#include "unit.h"

START_TEST(prints_a_users_text_as_text)
{
	unit_capture();
	weft_print("value \"%s\"", "%s%n");
	ck_assert_str_eq(unit_captured(), "weft: value \"%s%n\"\n");
}
END_TEST

void log_suite(SRunner *runner)
{
	tcase_add_test(unit_case(runner, "log"), prints_a_users_text_as_text);
}
