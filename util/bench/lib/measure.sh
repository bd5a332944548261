# shellcheck shell=bash disable=SC2154
# Runs the benchmark programs for compare, which sets $here, $build and $conda.
# Each figure becomes a line of data/NAME.csv, in the columns of "weft_bench --csv".

# set_effort QUICK: headline figures get more time than the points of a sweep.
# shellcheck disable=SC2034
set_effort() {
	if $1; then
		rounds=1 time=20ms idle_time=200ms
		sweep=(--rounds 1 --time 4ms --sizes '1,8,129,1k,4097,16k,100003,1m,16m')
		mpi_sizes=8,1k,64k,1m
	else
		rounds=5 time=50ms idle_time=500ms
		sweep=(--rounds 3 --time 15ms)
		mpi_sizes=8,64,1k,4k,16k,64k,256k,1m,16m
	fi
}

weft_bench() {
	LD_LIBRARY_PATH=$conda/lib FI_PROVIDER_PATH=$build/prov/.libs \
		"$build/util/bench/weft_bench" "$@"
}

# measure NAME ARGUMENT...: status 3 means only that some figure is missing.
measure() {
	weft_bench --csv --rounds "$rounds" --time "$time" "${@:2}" >>"data/$1.csv" || (($? == 3))
}

# The two CPUs that weft_bench pins its processes to, one a line.
two_cpus() {
	sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | awk -F- -v RS=, \
		'{ for (cpu = $1; cpu <= $NF + 0 && found++ < 2; cpu++) print cpu + 0 }'
}

# build_mpi_bench PREFIX PROGRAM
build_mpi_bench() {
	OMPI_CC=${CC:-cc} MPICH_CC=${CC:-cc} "$1/bin/mpicc" -O2 -D_GNU_SOURCE -Wl,-rpath,"$1/lib" \
		-o "$2" "$here"/{mpi_bench,cpu,parse,payload,timing}.c
}

# measure_mpi NAME LABEL RANKS TESTS SIZES LAUNCHER...: runs data/NAME.bin once.
measure_mpi() {
	local name=$1 label=$2 ranks=$3 tests=$4 sizes=$5 log=data/$1.log figures bytes
	shift 5
	[[ $label != weft ]] || set -- env FI_WEFT_REPORT=1 "$build/util/weft_run" "$@"

	if ! figures=$(timeout --foreground 120 taskset -c "$(two_cpus | paste -sd,)" \
		"$@" -n "$ranks" "data/$name.bin" "$tests" "$sizes" "$time" 2>"$log" </dev/null); then
		cat "$log" >&2
		echo "compare: $name failed on $label" >&2
		return 1
	fi
	if [[ $label == weft ]]; then
		bytes=$(awk -F, '{ sum += $2 * $4 } END { printf "%.0f", sum }' <<<"$figures")
		assert_weft_carried "$log" "$ranks" "$bytes" shm
	fi
	awk -F, -v OFS=, -v label="$label" '$3 + 0 { print $1, $2, 1, label, $3 }' \
		<<<"$figures" >>"data/$name.csv"
}

# run_ucx_fetch_add PERFTEST CPU CPU: in a network namespace, as its server listens everywhere.
run_ucx_fetch_add() {
	local perftest=(timeout 30 "$1" -t ucp_fadd -s 8 -O 1 -n 1000000 -f -v)
	ip link set lo up
	"${perftest[@]}" -c "$3" >/dev/null &
	while kill -0 $! 2>/dev/null && [[ ! $(ss -Hltn) ]]; do
		sleep 0.02
	done
	"${perftest[@]}" -c "$2" 127.0.0.1
	wait
}

# measure_ucx_fetch_add NAME: measures nothing where the program or namespaces are missing.
measure_ucx_fetch_add() {
	local isolated=(unshare --user --map-root-user --net) round
	local -a cpus
	if [[ ! -x $conda/bin/ucx_perftest ]] || ! "${isolated[@]}" true; then
		echo "compare: ucx_perftest is missing, or cannot have a network namespace" >&2
		return
	fi
	mapfile -t cpus < <(two_cpus)
	export -f run_ucx_fetch_add
	for ((round = 0; round < rounds; round++)); do
		"${isolated[@]}" bash -ec 'run_ucx_fetch_add "$@"' - "$conda/bin/ucx_perftest" "${cpus[@]}" |
			awk -F, '$NF + 0 { print "fetch-add,8,1,ucx," 1e9 / $NF }' >>"data/$1.csv"
	done
}

# cost NAME TEST SIZE PROVIDER [DEPTH]: the median in nanoseconds (or percent), or nothing.
cost() {
	awk -F, -v test="$2" -v size="$3" -v provider="$4" -v depth="${5:-}" \
		'$1 == test && $2 == size && $4 == provider && (depth == "" || $3 == depth) &&
			$5 $8 != "" { print $5 $8 }' "data/$1.csv" |
		sort -g | awk '{ costs[NR] = $1 } END { if (NR) print costs[int((NR + 1) / 2)] }'
}
