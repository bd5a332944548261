# shellcheck shell=bash disable=SC2154
# What compare measures, and the targets. A section prints Markdown, and names its data after itself.

# shellcheck disable=SC2034
all_sections=(shm sizes match tcp openmpi rma mpich heap variations)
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
	worst_row "Latency, payload written and read" sizes-touch latency weft shm
	worst_row "One way, payload written and read" sizes-touch bandwidth weft shm
	worst_row "Both ways, payload written and read" sizes-touch exchange weft shm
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
	plot tcp-latency "Latency over TCP" tcp-sizes latency weft:tcp tcp
	plot tcp-bandwidth "Bandwidth over TCP" tcp-sizes bandwidth weft:tcp tcp
}

section_openmpi() {
	local job=(2 'latency,bandwidth' "$mpi_sizes" "$conda/bin/mpirun" --use-hwthread-cpus
		--bind-to none) round peer
	build_mpi_bench "$conda" data/openmpi.bin
	for ((round = 0; round < rounds; round++)); do
		measure_mpi openmpi weft "${job[@]}"
		measure_mpi openmpi sm "${job[@]}" --mca pml ob1 --mca btl self,sm
		measure_mpi openmpi ucx "${job[@]}" --mca pml ucx --mca btl self \
			--mca pml_ucx_tls any --mca pml_ucx_devices any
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
	local launch=("$mpich/bin/mpiexec" -bind-to none) round
	local on_shm=(env FI_PROVIDER=shm MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1 "${launch[@]}")
	build_mpi_bench "$mpich" data/mpich.bin
	for ((round = 0; round < rounds; round++)); do
		measure_mpi mpich weft 2 latency,bandwidth 8 "${launch[@]}"
		measure_mpi mpich shm 2 latency,bandwidth 8 "${on_shm[@]}"
		measure_mpi mpich weft 8 allreduce 8 "${launch[@]}"
		measure_mpi mpich shm 8 allreduce 8 "${on_shm[@]}"
	done
	# Once is enough: this one is a thousand times slower.
	measure_mpi mpich built-in 8 allreduce 8 env FI_PROVIDER=tcp "${launch[@]}"
	table "MPICH $("$mpich/bin/mpichversion" --version | awk '{ print $NF }')"
	row "8 B latency" time mpich latency 8 weft shm 1.3
	row "8 B message rate" rate mpich bandwidth 8 weft shm 1.3
	row "8 B allreduce, 8 ranks on 2 cores" time mpich allreduce 8 weft shm 2
	row "8 B allreduce, 8 ranks on 2 cores" time mpich allreduce 8 weft built-in 100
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

# variation WORK PEER TESTS OPTION...: at sizes that are not round.
variation() {
	local work=$1 peer=$2 tests=$3 name=variations-$((++variation_count)) test
	measure "$name" -p "weft,$peer" -t "$tests" "${sweep[@]}" -s 24,70000 "${@:4}"
	for test in ${tests//,/ }; do
		case $test in
		bandwidth | incast)
			row "$work: 24 B rate" rate "$name" "$test" 24 weft "$peer" 1
			row "$work: 70 kB bandwidth" bandwidth "$name" "$test" 70000 weft "$peer" 1
			;;
		latency | accumulate)
			row "$work: 24 B latency" time "$name" "$test" 24 weft "$peer" 1
			row "$work: 70 kB latency" time "$name" "$test" 70000 weft "$peer" 1
			;;
		*) row "$work" time "$name" "$test" 8 weft "$peer" 1 ;;
		esac
	done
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
