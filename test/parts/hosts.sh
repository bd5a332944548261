# shellcheck shell=bash disable=SC2034,SC2154
# The MPI tests on 4 ranks in two network namespaces, over both links at once.
# packages: openmpi-bin libopenmpi-dev
# seconds: 40

hosts=10.0.0.1:2,10.0.0.2:2
remote_shell=$PWD/test/mpi/remote_shell
mpi_launch_prefix=(test/isolate test/mpi/two_hosts)

# run_on_two_hosts MPI LINKS SUITE
run_on_two_hosts() {
	# A user's own -x must keep working beside the variables that weft_run forwards.
	local options=(-x UCX_TLS --mca plm_rsh_agent "$remote_shell" --host "$hosts")
	[[ $1 != mpich5 ]] || options=(-launcher rsh -launcher-exec "$remote_shell" -hosts "$hosts")
	mpi_run_on_weft "$build" "$1" 4 "$2" "$scratch/output" "${options[@]}" "$mpi_tests" "$3"
}

check_two_hosts() {
	need_mpi_tests "$1"
	check "$1, messages" run_on_two_hosts "$1" shm,tcp messages
	check "$1, threads" run_on_two_hosts "$1" shm,tcp threads
}

# MPICH's own shared memory then carries part of the payload.
mpich_without_nolocal() {
	export MPIR_CVAR_NOLOCAL=0
	mpi_least_bytes=$((1024 * 1024))
	run_on_two_hosts mpich5 tcp "$1"
}

use_interface wire
need_build werror
need_namespaces
group check_two_hosts openmpi4
group check_two_hosts openmpi5
check_two_hosts mpich5
check "mpich5, one_sided" run_on_two_hosts mpich5 shm,tcp one_sided
check "mpich5, without NOLOCAL, messages" mpich_without_nolocal messages
check "mpich5, without NOLOCAL, one_sided" mpich_without_nolocal one_sided
