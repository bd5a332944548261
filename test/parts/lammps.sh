# shellcheck shell=bash disable=SC2154
# Debian's LAMMPS computes the same on Weft as on Open MPI's own transport.
# packages: openmpi-bin lammps
# seconds: 20

lammps=(lmp -in test/mpi/melt.lammps -log none -nocite)
reference=$build_root/lammps.reference

thermodynamics() {
	sed -n '/^ *Step /,/^Loop time/ { /^Loop time/!p }'
}

compute_reference() {
	mpi_run openmpi4 4 --mca pml ob1 --mca btl self,vader "${lammps[@]}" | thermodynamics |
		tee "$reference"
	grep -E '^ *100 +2048 ' "$reference"
}

matches_reference() {
	use_link "$1"
	mpi_run_on_weft "$build" openmpi4 4 "$1" "$scratch/output" "${lammps[@]}"
	thermodynamics <"$scratch/output" | diff "$reference" -
}

need_build werror
need "Open MPI's own transport" compute_reference
check shm matches_reference shm
check tcp matches_reference tcp
