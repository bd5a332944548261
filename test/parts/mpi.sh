# shellcheck shell=bash disable=SC2154
# The MPI tests on one host, with Open MPI 4.1 and 5.
# packages: openmpi-bin libopenmpi-dev
# seconds: 60

# The assertion that every client run relies on must fail when MPI goes around Weft.
bypass_is_caught() {
	expect_failure 1 '0 processes reported' mpi_run_on_weft "$build" openmpi4 2 shm \
		"$scratch/output" --mca pml ob1 "$mpi_tests" ssend
}

need_build werror
group check_mpi_tests openmpi4 messages threads
group check_mpi_tests openmpi5 messages threads
need_mpi_tests openmpi4
check "a job that goes around Weft is caught" bypass_is_caught
