/* What AddressSanitizer must be told about these programs. */

const char *asan_options(void) __asm__("__asan_default_options");

/* Its guess at the extent of a plugin's thread-local data makes its leak check crash. */
const char *asan_options(void)
{
	return "intercept_tls_get_addr=0";
}
