# shellcheck shell=bash disable=SC2034,SC2154
# MPI jobs started by Debian's Slurm, on a private loopback. Needs root.
# packages: slurmctld slurmd slurm-client libpmix-dev openmpi-bin libopenmpi-dev
# seconds: 15
# default: no

# runs_under_srun MPI PMI
runs_under_srun() {
	mpi_compile "$1" "$scratch/ring" util/demo/ring.c
	FI_WEFT_REPORT=1 test/isolate --as-root test/mpi/with_slurm "$scratch" \
		"$build/util/weft_run" srun --mpi="$2" -n 4 --overcommit "$scratch/ring" 2>&1 |
		tee "$scratch/output"
	assert_weft_carried "$scratch/output" 4 1 shm
}

need_build werror
((EUID == 0)) || absent="Slurm's daemons need root"
check "Open MPI 4.1, srun --mpi=pmix" runs_under_srun openmpi4 pmix
need_conda mpich5
check "MPICH 5, srun --mpi=pmi2" runs_under_srun mpich5 pmi2
