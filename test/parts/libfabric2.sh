# shellcheck shell=bash
# The same binaries as in "check", on conda-forge's libfabric 2.
# packages: nftables
# seconds: 60

# The other configurations vary nothing that this part is about.
export BEHAVIOUR_CONFIG=shm,tcp4

need_build werror
need_conda openmpi5
check_test_programs 2
