# shellcheck shell=bash disable=SC2034,SC2154
# Behaviour, faults, fabtests and MPI over the verbs link, in a guest with Soft-RoCE devices.
# packages: qemu-system-x86 busybox-static kmod ibverbs-providers xz-utils nftables
# packages: libmimalloc2.0 libjemalloc2 openmpi-bin libopenmpi-dev libucx-dev
# seconds: 255

# in_guest SCRIPT [ARGUMENT...]: a boot takes seconds too, so a script may run several programs.
in_guest() {
	FI_PROVIDER_PATH=$build/prov/.libs FI_WEFT_LINKS=verbs FI_WEFT_REPORT=1 \
		test/guest/run bash -ec "$1" guest "${@:2}" | tee "$scratch/output"
}

behaviour() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	in_guest 'export BEHAVIOUR_CONFIG=verbs BEHAVIOUR_SLOWDOWN=5
		"$1"
		for allocator in libmimalloc.so.2 libjemalloc.so.2; do
			LD_PRELOAD=$allocator ldd "$1" | grep "$allocator"
			LD_PRELOAD=$allocator CK_RUN_CASE=threads_trade_addresses "$1"
		done' "$build/test/behaviour/behaviour"
}

# The leak check takes seconds a process here, so only the suite with the most paths has it.
faults() {
	# shellcheck disable=SC2016
	in_guest 'export BEHAVIOUR_CONFIG=verbs BEHAVIOUR_SLOWDOWN=3 CHURN_KILLS=20
		# These show their faults only before Linux 6.15, as here. They mostly wait.
		for name in partition_is_noticed_behind_full_buffers \
			failed_write_does_not_land_after_the_healing; do
			BEHAVIOUR_CONFIG=tcp4 CK_RUN_CASE=$name ASAN_OPTIONS=detect_leaks=0 "$1/faults"
		done &
		for suite in churn restarts successors partitions processes limits strangers; do
			ASAN_OPTIONS=detect_leaks=0 CK_RUN_SUITE=$suite "$1/faults"
		done
		FI_PROVIDER_PATH=$1/.libs CK_RUN_SUITE=injection "$1/faults"
		wait $!' "$build/test/faults"
}

fabtests() {
	in_guest 'test/fabtests/run -v -j 1 -t 300 -o /run/logs -f test/guest/fabtests_cases'
	assert_links_carried "$scratch/output" verbs
}

mpi() {
	# shellcheck disable=SC2016
	in_guest '. util/lib/loopback.sh; . util/lib/mpi.sh; use_interface lo
		mpi_run_on_weft "$1" openmpi4 2 verbs /run/output "$2" point_to_point' \
		"$build" "$mpi_tests"
}

cache_benchmark() {
	"$build/util/bench/weft_bench" rcache -d 1,1000 -r 1 | tee "$scratch/output"
	grep -E 'lookup +with-probe +ucx' "$scratch/output"
}

builds_without_verbs() {
	local top=$PWD
	cd "$scratch" || return
	mkdir modules
	cp "$(pkg-config --variable=pcfiledir libsodium)/libsodium.pc" modules
	export FABRIC_CFLAGS=-I. FABRIC_LIBS=-lfabric PKG_CONFIG_LIBDIR=$PWD/modules
	expect_failure 1 'install libibverbs-dev' "$top/configure"
	"$top/configure" --without-verbs --enable-werror CFLAGS=-O0
	nice make -j "$jobs"
	[[ $(readelf --dynamic prov/.libs/libweft-fi.so) != *libibverbs* ]]
	FI_PROVIDER_PATH=$PWD/prov/.libs util/bench/weft_bench -p weft:tcp -t latency -s 1m -r 1
}

seconds_per_check=900
need_build werror
check "weft_bench rcache" cache_benchmark
check "configure --without-verbs" builds_without_verbs
[[ $(uname -m) == x86_64 ]] || absent="the guest runs this machine's programs, and is x86-64"
check behaviour behaviour
need "build fabtests" test/fabtests/build
check fabtests fabtests
need_mpi_tests openmpi4
check "Open MPI" mpi
need_build asan
need "build the fault tests" build_weft asan test/faults/faults test/faults/libweft-fi.la
check faults faults
