# shellcheck shell=bash disable=SC2154
# The scheduler and its examples, with PoCL as two OpenCL devices.
# packages: pocl-opencl-icd jq
# seconds: 60

export POCL_CACHE_DIR=$build_root/pocl

run_suite() {
	CK_RUN_SUITE=$1 test/isolate "$build/test/sched/sched"
}

run_example() {
	FI_PROVIDER_PATH=$build/prov/.libs test/isolate "$build/examples/$1"
}

first_kernel_squares() {
	[[ $(run_example first_kernel) == "1 4 9 16" ]]
}

# count_events CATEGORY: in the two traces.
count_events() {
	jq -s --arg kind "$1" 'add | map(select(.cat == $kind)) | length' "$scratch"/trace.*.json
}

stencil_matches_and_is_traced() {
	use_link "$1"
	FI_WEFT_SCHED_TRACE=$scratch/trace run_example stencil | grep 'match the serial result'
	(($(count_events kernel) == 100 && $(count_events fabric) == 400))
	util/plot_trace 0 1000000 "$scratch"/trace.*.json | grep 'process 1: relax'
}

bench_gives_figures() {
	FI_PROVIDER_PATH=$build/prov/.libs test/isolate "$build/util/bench/weft_bench" sched \
		chain wait triggers --rounds 1 --csv >"$scratch/figures"
	(($(grep -c ',[1-9][0-9.]*,' "$scratch/figures") == 4))
}

need_namespaces
need_build werror
for suite in graph chain fabric devices fabric_kernels random sharing; do
	check "$suite" run_suite "$suite"
done
check "the first kernel" first_kernel_squares
check "the stencil, shm" stencil_matches_and_is_traced shm
check "the stencil, tcp" stencil_matches_and_is_traced tcp
check "weft_bench sched" bench_gives_figures

need_build asan
for suite in graph fabric; do
	check "$suite, AddressSanitizer" run_suite "$suite"
done
need_build tsan
for suite in graph fabric; do
	check "$suite, ThreadSanitizer" run_suite "$suite"
done
