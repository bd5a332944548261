# shellcheck shell=bash
# The same programs and the plugin under ThreadSanitizer.
# packages: nftables
# seconds: 140

need_build tsan
check_test_programs 1
