# shellcheck shell=bash disable=SC2154
# What compare measures, and the targets. A section prints Markdown, and names its data after itself.

# shellcheck disable=SC2034
all_sections=(shm sizes match tcp openmpi rma mpich shmem heap allocator sched variations
	openmpi_more mpich_more lammps)
KIB=1024 MIB=1048576

section_shm() {
	measure shm -p weft,shm -t latency,bandwidth -s 8,1k,1m,16m
	measure shm -p weft,shm -t idle --rounds 1 --time "$idle_time"
	table "Messages on one node"
	row "8 B tagged latency" time shm latency 8 weft shm 2
	row "8 B message rate" rate shm bandwidth 8 weft shm 3
	row "1 KiB latency" time shm latency $KIB weft shm 1.5
	row "1 MiB latency" time shm latency $MIB weft shm 1.7
	row "1 MiB bandwidth" bandwidth shm bandwidth $MIB weft shm 1.7
	row "16 MiB bandwidth" bandwidth shm bandwidth $((16 * MIB)) weft shm 1.7
	print_row "CPU use while blocked in \`fi_cq_sread\`" cpu 0 "$(cost shm idle 0 weft)" \
		"the limit" 1 1
}

section_sizes() {
	measure sizes -p weft,shm -t latency,bandwidth,exchange "${sweep[@]}"
	measure sizes-touch -p weft,shm -t latency,bandwidth,exchange --touch "${sweep[@]}"
	table "Every size on one node"
	worst_row "Latency" sizes latency weft shm
	worst_row "One way" sizes bandwidth weft shm
	worst_row "Both ways" sizes exchange weft shm
	worst_row "Latency, payload written and read" sizes-touch latency weft shm --touch
	worst_row "One way, payload written and read" sizes-touch bandwidth weft shm --touch
	worst_row "Both ways, payload written and read" sizes-touch exchange weft shm --touch
	row "1 MiB latency, payload written and read" time sizes-touch latency $MIB weft shm -
	plot latency "Latency on one node" sizes latency weft shm
	plot bandwidth "Bandwidth on one node" sizes bandwidth weft shm
}

section_match() {
	local queue
	measure match -p weft,shm -t posted,unexpected -d 1000
	measure match -p weft -t posted,unexpected -d 100000
	table "Matching"
	for queue in posted unexpected; do
		row "Among 1,000 $queue" time match $queue 8 weft shm 10 1000
		print_row "Among 100,000 $queue" time 8 "$(cost match $queue 8 weft 100000)" \
			"Weft among 1,000" "$(cost match $queue 8 weft 1000)" 0.333
	done
}

section_tcp() {
	measure tcp -p weft:tcp,tcp -t latency,bandwidth -s 8
	measure tcp-sizes -p weft:tcp,tcp -t latency,bandwidth "${sweep[@]}"
	table "TCP on loopback"
	row "8 B message rate" rate tcp bandwidth 8 weft:tcp tcp 5
	row "8 B latency" time tcp latency 8 weft:tcp tcp 1
	worst_row "Latency" tcp-sizes latency weft:tcp tcp
	worst_row "One way" tcp-sizes bandwidth weft:tcp tcp
	row "1 MiB latency" time tcp-sizes latency $MIB weft:tcp tcp -
	plot tcp-latency "Latency over TCP" tcp-sizes latency weft:tcp tcp
	plot tcp-bandwidth "Bandwidth over TCP" tcp-sizes bandwidth weft:tcp tcp
}

section_openmpi() {
	local round peer
	build_client openmpi "$conda/bin/mpicc" mpi_bench.c
	for ((round = 0; round < rounds; round++)); do
		for peer in weft sm ucx; do
			measure_mpi openmpi openmpi $peer 2 latency,bandwidth "$mpi_sizes"
		done
	done
	table "$("$conda/bin/ompi_info" --version | sed -n 1p)"
	row "8 B latency" time openmpi latency 8 weft sm 1
	row "8 B latency" time openmpi latency 8 weft ucx -
	row "8 B message rate" rate openmpi bandwidth 8 weft sm 1
	row "8 B message rate" rate openmpi bandwidth 8 weft ucx -
	for peer in sm ucx; do
		row "1 MiB bandwidth" bandwidth openmpi bandwidth $MIB weft $peer 1.7
	done
	plot openmpi-latency "Open MPI latency" openmpi latency weft sm ucx
	plot openmpi-bandwidth "Open MPI bandwidth" openmpi bandwidth weft sm ucx
}

section_rma() {
	measure rma -p weft,shm -t write,read,fetch-add -s 8
	measure rma -p weft,shm -t write-bw,read-bw -s 1m
	measure rma -p weft:tcp,tcp -t write-rate
	table "One-sided operations on private memory, with the target polling"
	row "8 B delivery-complete write" time rma write 8 weft shm 2
	row "8 B fetch-and-add" time rma fetch-add 8 weft shm 2
	row "8 B read" time rma read 8 weft shm 1.5
	row "1 MiB writes" bandwidth rma write-bw $MIB weft shm 1.5
	row "1 MiB reads" bandwidth rma read-bw $MIB weft shm 1.5
	row "8 B writes over TCP, flushed every 1,000" rate rma write-rate 8 weft:tcp tcp 5
}

section_mpich() {
	local round peer
	build_client mpich "$mpich/bin/mpicc" mpi_bench.c
	for ((round = 0; round < rounds; round++)); do
		for peer in weft shm; do
			measure_mpi mpich mpich $peer 2 latency,bandwidth 8
			measure_mpi mpich mpich $peer 8 allreduce 8
		done
	done
	# Once is enough: this one is a thousand times slower.
	measure_mpi mpich mpich built-in 8 allreduce 8
	table "MPICH $("$mpich/bin/mpichversion" --version | awk '{ print $NF }')"
	row "8 B latency" time mpich latency 8 weft shm 1.3
	row "8 B message rate" rate mpich bandwidth 8 weft shm 1.3
	row "8 B allreduce, 8 ranks on 2 cores" time mpich allreduce 8 weft shm 2
	row "8 B allreduce, 8 ranks on 2 cores" time mpich allreduce 8 weft built-in 100
}

section_shmem() {
	local round binding peer name
	build_client shmem "$shmem/bin/oshcc" shmem_bench.c
	table "Sandia OpenSHMEM"
	for binding in unbound bound; do
		name=shmem-$binding
		for ((round = 0; round < few_rounds; round++)); do
			for peer in weft sockets; do
				SHMEM_OFI_PROVIDER=$peer measure_client $name $peer 2 "$mpich/bin/mpiexec" \
					-bind-to none -n 2 data/shmem.bin $binding "$time"
			done
		done
		row "8 B put with quiet, $binding" time $name put 8 weft sockets 10
		row "8 B get, $binding" time $name get 8 weft sockets 10
		row "Fetch-and-add, $binding" time $name fetch-add 8 weft sockets 10
	done
}

section_heap() {
	measure heap -p weft,shm --heap -t write,read,fetch-add -s 8
	measure heap -p weft,shm --heap -t bandwidth -s 1m,16m
	measure_ucx_fetch_add heap
	table "With memory from the \`weft_heap\` extension"
	row "8 B write" time heap write 8 weft shm 15
	row "8 B read" time heap read 8 weft shm 15
	row "8 B fetch-and-add" time heap fetch-add 8 weft shm 15
	row "8 B fetch-and-add" time heap fetch-add 8 weft ucx 2
	row "1 MiB messages" bandwidth heap bandwidth $MIB weft shm 2.2
	row "16 MiB messages" bandwidth heap bandwidth $((16 * MIB)) weft shm 2.2
}

section_allocator() {
	weft_bench heap --csv --rounds "$rounds" --depths 1000,100000 >data/allocator.csv
	CK_RUN_SUITE=heap_fit "$build/test/unit/unit" >data/allocator.log
	table "The allocator of the \`weft_heap\` extension"
	row "Release and allocate, 1,000 live blocks" time allocator heap 0 weft malloc 1 1000
	row "Release and allocate, 100,000 live blocks" time allocator heap 0 weft malloc 1 100000
	awk -F '|' '$1 == "heap_fit" {
		printf "| Use at the first failure, %s | %.1f%% | best fit | %.1f%% | %+.1f points | -2 | %s |\n",
			$2, $3, $4, $3 - $4, ($3 - $4 >= -2 ? "yes" : "**no**")
	}' data/allocator.log
}

# starpu TEST [VARIABLE=VALUE...]: it keeps a calibration for each set of devices.
starpu() {
	env STARPU_HOME="$PWD/data" STARPU_HOSTNAME="$1" STARPU_SILENT=1 "${@:2}" \
		data/starpu_bench "$1" >>data/sched.csv
}

measure_starpu() {
	local flags round test opencl=(STARPU_NCPU=0 STARPU_OPENCL_ON_CPUS=1)
	read -ra flags <<<"$(pkg-config --cflags --libs starpu-1.3 OpenCL)"
	gcc -O2 -o data/starpu_bench "$1" "${flags[@]}"
	for ((round = 0; round < rounds; round++)); do
		for test in independent chain buffer; do
			starpu "$test" STARPU_NOPENCL=0
		done
		# It is faster with a core left for the thread that waits.
		starpu wait STARPU_NOPENCL=0 STARPU_NCPU=1
		starpu kernels "${opencl[@]}" STARPU_NOPENCL=1
		starpu product "${opencl[@]}" STARPU_NOPENCL=2 POCL_DEVICES="pthread pthread" \
			STARPU_SCHED=dmdar STARPU_LIMIT_OPENCL_MEM=2
	done
}

# sched_median TEST CONTENDER COLUMN
sched_median() {
	grep "^$1,$2," data/sched.csv | cut -d, -f "$3" | sort -g |
		awk '{ values[NR] = $1 } END { if (NR) print values[int((NR + 1) / 2)] }'
}

# sched_row WORK TEST CONTENDER PEER TARGET
sched_row() {
	print_row "$1" time 0 "$(sched_median "$2" "$3" 3)" "\`$4\`" \
		"$(sched_median "$2" "$4" 3)" "$5"
}

section_sched() {
	local peer
	FI_WEFT_IFACE=lo weft_bench sched --csv --rounds "$rounds" >data/sched.csv || (($? == 3))
	if pkg-config --exists starpu-1.3 OpenCL; then
		measure_starpu "$here/starpu_bench.c"
	fi
	table "The scheduler"
	sched_row "Empty host tasks, independent" independent weft starpu 5
	sched_row "Empty host tasks in a chain" chain weft starpu 5
	sched_row "Empty host tasks on one buffer" buffer weft starpu 5
	sched_row "Submit one task and wait" wait weft starpu 3
	sched_row "Small kernels in a chain" kernels weft starpu 2
	sched_row "Small kernels in a chain" kernels weft opencl 0.83
	sched_row "Triggered ping-pong" triggers weft sockets 10
	for peer in round_robin starpu; do
		sched_row "Matrix product, for each tile product" product earliest "$peer" 1
		awk -v ours="$(sched_median product earliest 4)" -v peer="$peer" \
			-v theirs="$(sched_median product "$peer" 4)" 'BEGIN {
			if (ours && theirs)
				printf "| Matrix product, bytes moved | %.1f MiB | `%s` | %.1f MiB | %.2fx | 2x | %s |\n",
					ours / 2^20, peer, theirs / 2^20, int(100 * theirs / ours) / 100,
					(theirs >= 2 * ours ? "yes" : "**no**")
		}'
	done
}

# variation_rows WORK NAME TESTS PEER
variation_rows() {
	local test
	for test in ${3//,/ }; do
		case $test in
		bandwidth | incast)
			row "$1: 24 B rate" rate "$2" "$test" 24 weft "$4" 1
			row "$1: 70 kB bandwidth" bandwidth "$2" "$test" 70000 weft "$4" 1
			;;
		latency | accumulate)
			row "$1: 24 B latency" time "$2" "$test" 24 weft "$4" 1
			row "$1: 70 kB latency" time "$2" "$test" 70000 weft "$4" 1
			;;
		*) row "$1" time "$2" "$test" 8 weft "$4" 1 ;;
		esac
	done
}

# variation WORK PEER TESTS OPTION...: at sizes that are not round.
variation() {
	local name=variations-$((++variation_count))
	measure "$name" -p "weft,$2" -t "$3" "${sweep[@]}" -s 24,70000 "${@:4}"
	variation_rows "$1" "$name" "$3" "$2"
}

section_variations() {
	local both=latency,bandwidth variation_count=0
	table "Other ways to use the API, beside the fastest provider that offers each"
	variation "Untagged" shm $both --untagged
	variation "Three iovecs" shm $both --iovecs
	variation "Multi-receive" shm bandwidth --multi-recv
	variation "Wildcards" shm $both --wildcards
	variation "Wildcards among 1,000 posted" shm posted --wildcards -d 1000
	variation "\`FI_EP_MSG\`" tcp $both --connected --untagged
	variation "\`FI_THREAD_SAFE\`" shm $both --thread-safe
	variation "Auto progress" tcp $both --auto-progress
	variation "Blocking waits" shm $both --blocking
	variation "Cold buffers" shm $both --cold --rounds 1
	variation "Unaligned buffers" shm $both --unaligned
	FI_WEFT_DIRECT_COPY=off FI_SHM_DISABLE_CMA=1 variation "No cross-process copies" shm $both
	variation "Eight senders to one" shm incast
	variation "Beside 15 quiet peers" shm latency --peers 15 --rounds 1
	variation "Vector atomic sum" shm accumulate
	variation "Start-up" shm startup
	variation "First round trip" shm first
}

# mpi_variation WORK RANKS TESTS [VARIATIONS], for the $mpi and the $peer of mpi_variations.
mpi_variation() {
	local name=$section-$((++variation_count)) round label
	for ((round = 0; round < few_rounds; round++)); do
		for label in weft "$peer"; do
			measure_mpi "$mpi" "$name" "$label" "$2" "$3" 24,70000 "${@:4}"
		done
	done
	variation_rows "$1" "$name" "$3" "$peer"
}

# mpi_variations MPI PREFIX PEER
mpi_variations() {
	local mpi=$1 peer=$3 both=latency,bandwidth variation_count=0
	build_client "$section" "$2/bin/mpicc" mpi_bench.c
	mpi_variation "Wildcards" 2 $both wildcards
	mpi_variation "\`MPI_THREAD_MULTIPLE\`" 2 $both thread-safe
	mpi_variation "Cold, unaligned buffers" 2 $both cold,unaligned
	FI_WEFT_DIRECT_COPY=off FI_SHM_DISABLE_CMA=1 OMPI_MCA_smsc='^cma,xpmem,knem' \
		mpi_variation "No cross-process copies" 2 $both
	mpi_variation "Seven senders to one, on 2 cores" 8 incast
	mpi_variation "Vector accumulate" 2 accumulate
	row "\`MPI_Init\`" time "$section-1" startup 0 weft "$peer" 1
	row "First round trip" time "$section-1" first 8 weft "$peer" 1
}

section_openmpi_more() {
	table "Other ways to use Open MPI"
	mpi_variations openmpi "$conda" sm
}

section_mpich_more() {
	table "Other ways to use MPICH"
	mpi_variations mpich "$mpich" shm
}

section_lammps() {
	local round
	cat "$here/../../test/mpi/melt.lammps" - <<<"run 1000" >data/lammps.in
	for ((round = 0; round < rounds; round++)); do
		measure_lammps weft
		measure_lammps vader --mca pml ob1 --mca btl self,vader
	done
	table "LAMMPS on Open MPI 4.1: 2,048 atoms, 2 ranks"
	row "1,000 steps" time lammps loop 0 weft vader 1
	row "The whole job" time lammps job 0 weft vader 1
}

# lacks SECTION: prints what it needs and does not have.
lacks() {
	case $1 in
	mpich | mpich_more) [[ $mpich ]] || echo --mpich ;;
	shmem) [[ $mpich && $shmem ]] || echo "--shmem and --mpich" ;;
	allocator) [[ -x $build/test/unit/unit ]] || echo "test/unit/unit to be built" ;;
	lammps) type lmp mpirun.openmpi &>/dev/null || echo "Debian's lammps and openmpi-bin" ;;
	esac
}
