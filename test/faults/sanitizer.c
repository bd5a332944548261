/* What AddressSanitizer must be told about this program. */
#include "sandbox.h"

const char *asan_options(void) __asm__("__asan_default_options");
int leak_check_is_off(void) __asm__("__lsan_is_turned_off");

static bool leaks_allowed;

/* Its guess at the extent of a plugin's thread-local data makes its leak check crash. */
const char *asan_options(void)
{
	return "intercept_tls_get_addr=0:allocator_may_return_null=1";
}

int leak_check_is_off(void)
{
	return leaks_allowed;
}

void allow_leaks(void)
{
	leaks_allowed = true;
}
