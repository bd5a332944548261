# shellcheck shell=bash disable=SC2154
# weft_bench runs every test and variation, on one host and on two; compare makes its tables.
# packages: gnuplot-nox
# seconds: 15

# Nothing here depends on a figure, or may miss a deadline on a busy machine.
brief=(--csv --rounds 1 --time 10us --deadline 1min --sizes '24,70000' --depths 100)

weft_bench() {
	"$build/util/bench/weft_bench" "$@"
}

# expect_figures COUNT ARGUMENT...
expect_figures() {
	weft_bench "${brief[@]}" "${@:2}" | tee "$scratch/figures"
	[[ $(awk -F, '$5 + $8 > 0' "$scratch/figures" | wc -l) == "$1" ]]
}

runs_the_variations() {
	expect_figures 4 -p weft -t latency,bandwidth --touch --unaligned --iovecs --wildcards \
		--thread-safe --peers 2
	expect_figures 2 -p weft -t bandwidth --multi-recv --connected --blocking
	expect_figures 4 -p weft -t latency,write --heap --auto-progress
	expect_figures 2 -p weft -t latency --cold --untagged
}

runs_between_two_hosts() {
	# shellcheck disable=SC2016 # The inner shell expands these.
	test/isolate test/mpi/two_hosts bash -ec '
		read -r _ _ _ _ port < <(ip netns exec 10.0.0.2 "$0" serve 10.0.0.2:0)
		"$0" --connect "10.0.0.2:$port" "$@"' \
		"$build/util/bench/weft_bench" "${brief[@]}" -p weft,tcp -t latency,read |
		tee "$scratch/figures"
	[[ $(awk -F, '$5 + 0 > 0' "$scratch/figures" | wc -l) == 8 ]]
}

explains_mistakes() {
	weft_bench --help | grep '^Usage: weft_bench'
	weft_bench --version | grep -E '^weft_bench [0-9.]+ \(libfabric 2'
	expect_failure 2 "there is no test 'speed'" weft_bench -t speed
	expect_failure 2 --sizes weft_bench -s 8q
	expect_failure 2 'does not run with --untagged' weft_bench -t posted --untagged
	expect_failure 1 "no provider 'warp'" weft_bench "${brief[@]}" -p warp -t latency
	expect_failure 3 'not offered' weft_bench "${brief[@]}" -p shm -t latency --connected
	expect_failure 2 'needs --mpich' util/bench/compare "$build" / "$scratch" --sections mpich
}

compare_makes_a_table_and_plots() {
	util/bench/compare "$build" "$(conda_prefix openmpi5)" "$scratch" --quick --sections openmpi
	grep -E '^\| 1 MiB bandwidth \| [0-9.]+ GB/s \| .sm. \| [0-9.]+ GB/s \| [0-9.]+x \| 1.7x \|' \
		"$scratch/results.md"
	grep -c 'Open MPI latency' "$scratch/openmpi-latency.svg"
}

need_build werror
need_conda openmpi5
check "every test, on both links" on_libfabric 2 expect_figures 50 -p weft,weft:tcp -t all
check "variations" on_libfabric 2 runs_the_variations
check "mistakes" on_libfabric 2 explains_mistakes
check "compare" compare_makes_a_table_and_plots
need_namespaces
check "two hosts" on_libfabric 2 runs_between_two_hosts
