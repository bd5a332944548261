# shellcheck shell=bash disable=SC2154
# The MPI tests on 4 ranks in two network namespaces, over both links at once.
# packages: openmpi-bin libopenmpi-dev
# seconds: 30
# default: no

# run_on_two_hosts MPI [SUITE...]
run_on_two_hosts() {
	use_interface wire
	# shellcheck disable=SC2034 # mpi_run_on_weft reads it.
	mpi_launch_prefix=(test/isolate test/mpi/two_hosts)
	# A user's own -x must keep working beside the variables that weft_run forwards.
	mpi_run_on_weft "$build" "$1" 4 shm,tcp "$scratch/output" -x UCX_TLS \
		--mca plm_rsh_agent "$PWD/test/mpi/remote_shell" --host 10.0.0.1:2,10.0.0.2:2 \
		"$mpi_tests" "${@:2}"
}

check_two_hosts() {
	need_mpi_tests "$1"
	check "$1" run_on_two_hosts "$1"
	check "$1, threads" run_on_two_hosts "$1" threads
}

need_build werror
need_namespaces
group check_two_hosts openmpi4
group check_two_hosts openmpi5
