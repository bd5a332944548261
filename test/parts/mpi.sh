# shellcheck shell=bash disable=SC2154
# The MPI tests on one host, with Open MPI 4.1 and 5.
# packages: openmpi-bin libopenmpi-dev
# seconds: 60

# The assertion that every client run relies on must fail when MPI goes around Weft.
bypass_is_caught() {
	expect_failure 1 '0 processes reported' mpi_run_on_weft "$build" openmpi4 2 shm \
		"$scratch/output" --mca pml ob1 "$mpi_tests" ssend
}

# With the plugin merely visible, as docs/install.md says. The part "package" has Open MPI 4.1.
chosen_unasked() {
	FI_PROVIDER_PATH=$build/prov/.libs FI_WEFT_REPORT=1 \
		mpi_run openmpi5 2 "$mpi_tests" ssend 2>&1 | tee "$scratch/output"
	assert_weft_carried "$scratch/output" 2 1 shm
}

check_openmpi5() {
	check_mpi_tests openmpi5 messages threads
	check "openmpi5 chooses Weft with nothing set" chosen_unasked
}

need_build werror
group check_mpi_tests openmpi4 messages threads
group check_openmpi5
need_mpi_tests openmpi4
check "a job that goes around Weft is caught" bypass_is_caught
