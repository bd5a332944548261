# shellcheck shell=bash disable=SC2154
# The MPI tests on one host, with Open MPI 4.1 and 5.
# packages: openmpi-bin libopenmpi-dev
# seconds: 60
# default: no

# run_mpi_tests MPI RANKS LINK [SUITE...]
run_mpi_tests() {
	[[ $3 == shm ]] || export FI_WEFT_LINKS=$3
	mpi_run_on_weft "$build" "$1" "$2" "$3" "$scratch/output" "$mpi_tests" "${@:4}"
}

check_mpi() {
	local link ranks
	need_mpi_tests "$1"
	for link in shm tcp; do
		for ranks in 2 8; do
			check "$1, $ranks ranks, $link" run_mpi_tests "$1" "$ranks" "$link"
			check "$1, $ranks ranks, $link, threads" \
				run_mpi_tests "$1" "$ranks" "$link" threads
		done
	done
}

# The assertion that every client run relies on must fail when MPI goes around Weft.
bypass_is_caught() {
	expect_failure 1 '0 processes reported' mpi_run_on_weft "$build" openmpi4 2 shm \
		"$scratch/output" --mca pml ob1 "$mpi_tests" ssend
}

need_build werror
group check_mpi openmpi4
group check_mpi openmpi5
need_mpi_tests openmpi4
check "a job that goes around Weft is caught" bypass_is_caught
