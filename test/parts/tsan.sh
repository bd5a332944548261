# shellcheck shell=bash
# The same programs and the plugin under ThreadSanitizer.
# packages: nftables
# seconds: 140

# The other configurations vary nothing that this part is about.
export BEHAVIOUR_CONFIG=shm,tcp4

need_build tsan
check_test_programs 1
