# shellcheck shell=bash disable=SC2034,SC2154
# A short, seeded run of each libFuzzer target. FUZZ_SECONDS=1800 makes each a long one instead.
# packages: clang libclang-rt-dev
# seconds: 45

seconds_per_check=$((seconds_per_check + ${FUZZ_SECONDS:-0}))

# run_fuzzer TARGET RUNS
run_fuzzer() {
	local length=(-seed=1 -runs="$2")
	[[ -z ${FUZZ_SECONDS:-} ]] || length=(-max_total_time="$FUZZ_SECONDS")
	FUZZ_TARGET=$1 test/isolate "$build_root/fuzz/test/fuzz/fuzz" "${length[@]}" \
		-use_value_profile=1 -len_control=20 -timeout=60 -artifact_prefix="$scratch/"
}

need "build the fuzz targets" build_weft fuzz test/fuzz/fuzz
need_namespaces
check addresses run_fuzzer addresses 20000
check greeting run_fuzzer greeting 3000
check frames run_fuzzer frames 6000
check ring run_fuzzer ring 4000
check copies run_fuzzer copies 2000
