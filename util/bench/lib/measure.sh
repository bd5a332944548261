# shellcheck shell=bash disable=SC2154
# Runs the benchmark programs for compare, which sets $here, $build and $conda.
# Each figure becomes a line of data/NAME.csv, in the columns of "weft_bench --csv".

# set_effort QUICK: headline figures get more time than the points of a sweep.
# shellcheck disable=SC2034
set_effort() {
	if $1; then
		rounds=1 time=20ms idle_time=200ms
		sweep=(--rounds 1 --time 4ms --sizes '1,8,129,1k,4097,16k,100003,1m,16m')
		mpi_sizes=8,1k,64k,1m few_rounds=1 suspects=1
	else
		rounds=5 time=50ms idle_time=500ms
		sweep=(--rounds 3 --time 15ms)
		mpi_sizes=8,64,1k,4k,16k,64k,256k,1m,16m few_rounds=3 suspects=3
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

# build_client NAME WRAPPER SOURCE: compiles data/NAME.bin with an MPI's or a SHMEM's wrapper.
build_client() {
	OMPI_CC=${CC:-cc} MPICH_CC=${CC:-cc} "$2" -O2 -D_GNU_SOURCE -Wl,-rpath,"${2%/bin/*}/lib" \
		-o "data/$1.bin" "$here"/{"$3",cpu.c,parse.c,payload.c,timing.c,variation.c}
}

# run_job NAME LABEL COMMAND...: on two CPUs, with its errors in data/NAME.log.
run_job() {
	local log=data/$1.log label=$2
	shift 2
	[[ $label != weft ]] || set -- env FI_WEFT_REPORT=1 "$build/util/weft_run" "$@"
	timeout --foreground 120 taskset -c "$(two_cpus | paste -sd,)" "$@" 2>"$log" </dev/null || {
		cat "$log" >&2
		echo "compare: this failed: $*" >&2
		return 1
	}
}

# measure_client NAME LABEL RANKS COMMAND...: one run of mpi_bench or shmem_bench.
measure_client() {
	local name=$1 label=$2 ranks=$3 figures bytes
	figures=$(run_job "$name" "$label" "${@:4}")
	if [[ $label == weft ]]; then
		bytes=$(awk -F, '{ sum += $2 * $4 } END { printf "%.0f", sum }' <<<"$figures")
		assert_weft_carried "data/$name.log" "$ranks" "$bytes" shm
	fi
	awk -F, -v OFS=, -v label="$label" '$3 + 0 { print $1, $2, 1, label, $3 }' \
		<<<"$figures" >>"data/$name.csv"
}

# measure_mpi MPI NAME LABEL RANKS TESTS SIZES [VARIATIONS]: LABEL is the transport.
measure_mpi() {
	local -a launcher
	case $1 in
	openmpi) launcher=("$conda/bin/mpirun" --use-hwthread-cpus --oversubscribe --bind-to none) ;;
	mpich) launcher=("$mpich/bin/mpiexec" -bind-to none) ;;
	esac
	case $1:$3 in
	openmpi:weft)
		[[ $5 != accumulate ]] ||
			launcher+=(--mca btl 'self,ofi' --mca osc rdma --mca osc_rdma_btls ofi)
		;;
	openmpi:sm) launcher+=(--mca pml ob1 --mca btl 'self,sm') ;;
	openmpi:ucx)
		launcher+=(--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any)
		;;
	mpich:shm)
		launcher=(env FI_PROVIDER=shm MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1 "${launcher[@]}")
		;;
	mpich:built-in) launcher=(env FI_PROVIDER=tcp "${launcher[@]}") ;;
	esac
	measure_client "$2" "$3" "$4" "${launcher[@]}" -n "$4" "data/$section.bin" "$5" "$6" "$time" \
		"${@:7}"
}

# measure_lammps LABEL [OPTION...]: Debian's LAMMPS on Debian's Open MPI, from data/lammps.in.
measure_lammps() {
	local start=$EPOCHREALTIME output
	output=$(run_job lammps "$1" mpirun.openmpi --use-hwthread-cpus --bind-to hwthread \
		--mca oob_tcp_if_include lo "${@:2}" -n 2 lmp -in data/lammps.in -log none -nocite)
	awk -v label="$1" -v start="$start" -v end="$EPOCHREALTIME" '/^Loop time/ { loop = $4 } END {
		printf "loop,0,1,%s,%.0f\njob,0,1,%s,%.0f\n", label, loop * 1e9, label, (end - start) * 1e9
	}' <<<"$output" >>data/lammps.csv
	[[ $1 != weft ]] || assert_weft_carried data/lammps.log 2 1000000 shm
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
