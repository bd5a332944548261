# shellcheck shell=bash
# Builds and starts MPI programs with any of the MPI libraries that Weft is tested with.

. util/lib/setup.sh
. util/lib/report.sh

# Ranks may outnumber cores, and then a waiting rank must give its core up.
openmpi_options="--oversubscribe --bind-to none --mca mpi_yield_when_idle 1"

# Each library's options for its launcher. All but openmpi4 are conda-forge environments.
declare -A mpi_launch_options=(
	[openmpi4]=$openmpi_options
	[openmpi5]=$openmpi_options
	[mpich5]=""
)

# mpi_tool MPI TOOL
mpi_tool() {
	if [[ $1 == openmpi4 ]]; then
		echo "/usr/bin/$2.openmpi"
	else
		echo "$(conda_prefix "$1")/bin/$2"
	fi
}

# mpi_compile MPI PROGRAM SOURCE...
mpi_compile() {
	local run_path=()
	[[ $1 == openmpi4 ]] || run_path=("-Wl,-rpath,$(conda_prefix "$1")/lib")
	mkdir -p "$(dirname "$2")"
	OMPI_CC=gcc MPICH_CC=gcc "$(mpi_tool "$1" mpicc)" -std=gnu11 -D_GNU_SOURCE -O2 -g \
		-Wall -Wextra -Werror -pthread "${run_path[@]}" -o "${@:2}"
}

# The command that starts the launcher, if any.
mpi_launch_prefix=()

# mpi_run MPI RANKS [LAUNCHER-OPTION...] PROGRAM [ARGUMENT...]: call use_interface first.
mpi_run() {
	local options
	read -ra options <<<"${mpi_launch_options[$1]}"
	[[ $1 != openmpi4 ]] || options+=(--mca oob_tcp_if_include "$FI_WEFT_IFACE")
	"${mpi_launch_prefix[@]}" "$(mpi_tool "$1" mpirun)" "${options[@]}" -n "${@:2}"
}

# mpi_run_on_weft BUILD MPI RANKS LINKS LOG [LAUNCHER-OPTION...] PROGRAM [ARGUMENT...]
# Runs a job, copies its output to LOG, and asserts that just the comma-separated LINKS carried it.
# A program that prints "N payload bytes checked" is held to that many, or to $mpi_least_bytes.
mpi_run_on_weft() {
	local mpi_launch_prefix=("${mpi_launch_prefix[@]}" "$1/util/weft_run")
	local mpi=$2 ranks=$3 log=$5 links bytes
	IFS=, read -ra links <<<"$4"
	shift 5

	FI_WEFT_REPORT=1 mpi_run "$mpi" "$ranks" "$@" 2>&1 | tee "$log"
	((PIPESTATUS[0] == 0)) || return 1
	bytes=$(sed -En 's/^([0-9]+) payload bytes checked$/\1/p' "$log")
	assert_weft_carried "$log" "$ranks" "${mpi_least_bytes:-${bytes:-1}}" "${links[@]}"
}
