# shellcheck shell=bash disable=SC2034,SC2154
# Crashes, partitions, containers, limits and strangers, under AddressSanitizer.
# packages: nftables
# seconds: 60

# run_faults SUITE [PLUGIN-FOLDER]
run_faults() {
	CK_RUN_SUITE=$1 FI_PROVIDER_PATH=$build/${2:-prov}/.libs "$build/test/faults/faults"
}

need_build asan
need "build the fault tests" build_weft asan test/faults/faults test/faults/libweft-fi.la
need_namespaces
for suite in churn restarts successors partitions containers processes limits strangers; do
	check "$suite" run_faults "$suite"
done
check injection run_faults injection test/faults
((EUID == 0)) || absent="only root can take other uids"
check users run_faults users
