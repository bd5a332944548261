# shellcheck shell=bash disable=SC2154
# The MPI tests on one host with MPICH 5, with and without MPIR_CVAR_NOLOCAL.
# seconds: 50

# MPICH then keeps a host's traffic in its own shared memory, but must still start and end on Weft.
# The part "hosts" has the same setting with traffic between hosts.
without_nolocal() {
	MPIR_CVAR_NOLOCAL=0 FI_WEFT_REPORT=1 mpi_run mpich5 2 "$mpi_tests" "$1" 2>&1 |
		tee "$scratch/output"
	[[ $(grep -o 'weft: report pid=[0-9]*' "$scratch/output" | sort -u | wc -l) == 2 ]]
}

# With the plugin merely visible, as docs/install.md says.
unused_unless_chosen() {
	FI_PROVIDER_PATH=$build/prov/.libs FI_WEFT_REPORT=1 \
		mpi_run mpich5 2 "$mpi_tests" ssend 2>&1 | tee "$scratch/output"
	expect_failure 1 '0 processes reported' assert_weft_carried "$scratch/output" 2 1 shm
}

need_build werror
check_mpi_tests mpich5 messages threads one_sided
check "mpich5 ignores Weft with nothing set" unused_unless_chosen
# shellcheck disable=SC2034 # mpi_run reads it.
mpi_launch_prefix=("$build/util/weft_run")
for suite in messages one_sided; do
	check "mpich5, 2 ranks, without NOLOCAL, $suite" without_nolocal "$suite"
done
