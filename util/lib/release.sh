# shellcheck shell=bash disable=SC2154
# What the test parts that install Weft share.

archive=$build_root/dist/weft.tar.gz

# In a tree of its own, because other parts are building in theirs.
make_archive() {
	mkdir -p "$build_root/dist"
	env -C "$build_root/dist" ../../configure
	make -C "$build_root/dist" dist-gzip distdir=weft
}

need_archive() {
	need "make dist" make_archive
}

# unpack_archive FOLDER: makes FOLDER/weft.
unpack_archive() {
	tar -C "$1" -xf "$archive"
}

# make_outside_folder: sets $outside to a folder away from the checkout, which lasts for this check.
make_outside_folder() {
	outside=$(mktemp -d)
	trap 'rm -rf "$outside"' EXIT
}

# run_ring COMMAND-PREFIX...: a small MPI job, which Weft must carry.
run_ring() {
	# shellcheck disable=SC2034 # mpi_run reads it.
	local mpi_launch_prefix=("$@")
	mpi_compile openmpi4 "$scratch/ring" util/demo/ring.c
	FI_WEFT_REPORT=1 mpi_run openmpi4 2 "$scratch/ring" 2>&1 | tee "$scratch/output"
	assert_weft_carried "$scratch/output" 2 1 shm
}

# extension_header_compiles [COMMAND-PREFIX...]
extension_header_compiles() {
	local flags
	read -ra flags <<<"$("$@" pkg-config --cflags --libs weft)"
	printf '#include <rdma/fi_ext_weft.h>\nint main(void) { return !fi_version(); }\n' |
		"$@" gcc -std=c11 -Wall -Wextra -Werror -o "$scratch/program" -x c - "${flags[@]}"
	"$@" "$scratch/program"
}
