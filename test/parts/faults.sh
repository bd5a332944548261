# shellcheck shell=bash disable=SC2034,SC2154
# Crashes, partitions, containers, limits and strangers, under AddressSanitizer.
# packages: nftables
# seconds: 60

# run_faults SUITE
run_faults() {
	CK_RUN_SUITE=$1 FI_PROVIDER_PATH=$build/prov/.libs "$build/test/faults/faults"
}

need_build asan
need "build the fault tests" build_weft asan test/faults/faults
need_namespaces
for suite in churn restarts partitions; do
	check "$suite" run_faults "$suite"
done
