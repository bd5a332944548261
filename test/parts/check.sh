# shellcheck shell=bash
# The programs of "make check", on Debian's libfabric 1.17.
# packages: nftables
# seconds: 200

need_build werror
check_test_programs 1
