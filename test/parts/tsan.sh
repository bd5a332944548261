# shellcheck shell=bash
# The same programs and the plugin under ThreadSanitizer.
# packages: nftables
# seconds: 140
# default: no

need_build tsan
check_test_programs 1
