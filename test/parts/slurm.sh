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

# One step leaves two ranks stuck, and another looks at them.
stat_sees_a_job() {
	# shellcheck disable=SC2016 # The inner shell expands these.
	test/isolate --as-root test/mpi/with_slurm "$scratch" bash -ec '
		read -r first _ < <(srun "$0/util/weft_run" "$0/test/tools/stuck" sleep)
		srun --jobid "$(squeue -h -o %i)" --overlap -N 1 -n 1 -w localhost \
			"$0/util/weft_stat" --all | grep -E "^ +$first +0 +stuck +running"' "$build"
}

need_build werror
((EUID == 0)) || absent="Slurm's daemons need root"
check "Open MPI 4.1, srun --mpi=pmix" runs_under_srun openmpi4 pmix
check "weft_stat in a running job" stat_sees_a_job
need_conda mpich5
check "MPICH 5, srun --mpi=pmi2" runs_under_srun mpich5 pmi2
