# shellcheck shell=bash
# The same programs and the plugin under AddressSanitizer and UBSan.
# packages: nftables
# seconds: 150

need_build asan
check_test_programs 1
