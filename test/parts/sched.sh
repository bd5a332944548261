# shellcheck shell=bash disable=SC2154
# The scheduler, with PoCL as two OpenCL devices.
# packages: pocl-opencl-icd
# seconds: 60

export POCL_CACHE_DIR=$build_root/pocl

run_suite() {
	CK_RUN_SUITE=$1 test/isolate "$build/test/sched/sched"
}

need_namespaces
need_build werror
for suite in graph chain fabric devices fabric_kernels random sharing; do
	check "$suite" run_suite "$suite"
done
