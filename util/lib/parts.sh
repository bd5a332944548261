# shellcheck shell=bash
# What the test parts share: their needs, and ways to run things.

. util/lib/loopback.sh
. util/lib/mpi.sh
. util/lib/runner.sh

# GCC 12's leak checker can crash on the thread-local data of a plugin.
export ASAN_OPTIONS=intercept_tls_get_addr=0

# need_build NAME: sets $build to that tree, with its test programs built.
need_build() {
	build=$build_root/$1
	need "build $1" build_weft "$1" check TESTS=
}

need_conda() {
	have_micromamba || absent="micromamba is not on PATH"
	need "conda-forge $1" create_conda_env "$1"
}

# need_mpi_tests MPI: sets $mpi_tests to the program in test/mpi, built with that library.
need_mpi_tests() {
	mpi_tests=$build_root/mpi/$1/mpi_tests
	[[ $1 == openmpi4 ]] || need_conda "$1"
	need "build the MPI tests for $1" mpi_compile "$1" "$mpi_tests" test/mpi/*.c
}

# use_link LINK: makes it the one that local peers take. Shared memory needs no setting.
use_link() {
	[[ $1 == shm ]] || export FI_WEFT_LINKS=$1
}

# run_mpi_tests MPI RANKS LINK SUITE
run_mpi_tests() {
	use_link "$3"
	mpi_run_on_weft "$build" "$1" "$2" "$3" "$scratch/output" "$mpi_tests" "$4"
}

# check_mpi_tests MPI SUITE...: on 2 and 8 ranks, and on both links.
check_mpi_tests() {
	local link ranks suite
	need_mpi_tests "$1"
	for suite in "${@:2}"; do
		for link in shm tcp; do
			for ranks in 2 8; do
				check "$1, $ranks ranks, $link, $suite" \
					run_mpi_tests "$1" "$ranks" "$link" "$suite"
			done
		done
	done
}

need_namespaces() {
	test/isolate true 2>/dev/null || absent="this user cannot create namespaces"
}

# on_libfabric MAJOR COMMAND...: runs COMMAND with libfabric 1 (Debian's) or 2 (conda-forge's).
on_libfabric() {
	local major=$1
	shift
	if ((major == 2)); then
		LD_LIBRARY_PATH=$(conda_prefix openmpi5)/lib
		export LD_LIBRARY_PATH
	fi
	fi_info --version | grep "^libfabric: $major\."
	export FI_PROVIDER_PATH=$build/prov/.libs
	"$@"
}

# make_target TARGET [VARIABLE=VALUE...]: one of the targets in targets.mk, in $build.
make_target() {
	make --silent -C "$build" -f Makefile -f "$PWD/util/lib/targets.mk" "$@"
}

# check_test_programs LIBFABRIC-MAJOR: each of the Makefile's TESTS.
check_test_programs() {
	local program programs
	read -ra programs <<<"$(make_target list-tests)"
	((${#programs[@]})) || broken=${broken:-"the Makefile lists no TESTS"}
	for program in "${programs[@]:-TESTS}"; do
		check "$program" on_libfabric "$1" run_test_program "$program"
	done
}

libfabric_of() {
	ldd "$1" | awk '/libfabric/ { print $3 }'
}

run_test_program() {
	local script
	# A run path in the program could overrule the choice of library.
	if ldd "$build/$1" 2>&1 | grep libfabric; then
		[[ $(libfabric_of "$build/$1") == "$(libfabric_of "$(command -v fi_info)")" ]]
	fi
	script=$(make_target test-script PROGRAM="$1")
	cd "$build" && sh -c "$script"
}

# expect_failure STATUS TEXT COMMAND...: COMMAND must end with STATUS and print TEXT.
expect_failure() {
	local actual=0
	"${@:3}" >"$scratch/failure" 2>&1 || actual=$?
	sed 's/^/> /' "$scratch/failure"
	echo "Status $actual; expected $1 and the text: $2"
	[[ $actual == "$1" && $(<"$scratch/failure") == *"$2"* ]]
}

