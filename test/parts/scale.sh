# shellcheck shell=bash disable=SC2154
# weft_bench scale at small counts: nothing is lost, and memory and descriptors meet their targets.
# seconds: 18

# run_scale TEST COUNT
run_scale() {
	FI_PROVIDER_PATH=$build/prov/.libs "$build/util/bench/weft_bench" scale -t "$1" -n "$2" |
		tee "$scratch/table"
	grep -q "^$1 " "$scratch/table"
	awk '/ missed / && !/ (u?s|ms|x) +missed / { exit 1 }' "$scratch/table"
}

# The hard limit also bounds the descriptors that a user has in flight.
run_congested_pairs() {
	ulimit -n 256
	run_scale pairs 64
}

need_build werror
check pairs run_scale pairs 64
check "pairs, with few descriptors" run_congested_pairs
check quiet run_scale quiet 20
check av run_scale av 200000
check storm run_scale storm 1200
check clients run_scale clients 500
check flood run_scale flood 4
check lock run_scale lock 5000
check death run_scale death 4
