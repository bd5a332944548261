# shellcheck shell=bash disable=SC2154
# make distcheck; the archive and a git clone each install and run an MPI job.
# packages: git openmpi-bin libopenmpi-dev
# seconds: 100

. util/lib/release.sh

archive_is_whole() {
	git ls-files --error-unmatch configure.ac || exit 77
	tar -tf "$archive" | cut -d / -f 2- | sort >"$scratch/archived"
	echo "Tracked, but not in the archive:"
	git ls-files ':!.git*' | sort | comm -23 - "$scratch/archived" | tee "$scratch/missing"
	[[ ! -s $scratch/missing ]]
}

# It builds the test programs, which other parts run.
passes_distcheck() {
	unpack_archive "$scratch"
	cd "$scratch/weft" || return
	./configure
	nice make -j "$jobs" distcheck DISTCHECK_CONFIGURE_FLAGS="CFLAGS=-O0" TESTS=
}

# check_installation PREFIX
check_installation() {
	local plugin=$1/lib/libfabric/libweft-fi.so
	diff <(find "$1" ! -type d -printf '%P\n' | sort) <({
		printf '%s\n' lib/libfabric/libweft-fi.{la,so} lib/pkgconfig/weft.pc
		find man -name '*.[1-9]' | sed -E 's|man/(.*\.(.))|share/man/man\2/\1|'
		# Each tool has a page, and each page in section 1 a tool.
		basename -s .1 man/*.1 | sed 's|^|bin/|'
		find include -name '*.h'
	} | sort)
	diff <(nm --dynamic --defined-only --just-symbols "$plugin") <(echo fi_prov_ini)

	[[ $("$1/bin/weft_run" printenv FI_PROVIDER_PATH) -ef $1/lib/libfabric ]]
	extension_header_compiles env PKG_CONFIG_PATH="$1/lib/pkgconfig"
	run_ring "$1/bin/weft_run"
}

# install_in_tree SOURCE PREFIX [COMMAND-PREFIX...]
# It leaves the optimiser out: that is most of a build's time, and no part of what is tested here.
install_in_tree() {
	env -C "$1" "${@:3}" ./configure --prefix="$2" CFLAGS=-O0
	env -C "$1" "${@:3}" nice make -j "$jobs" install
	rm -rf "$1"
}

archive_installs_without_root() {
	local as_user=()
	make_outside_folder
	unpack_archive "$outside"
	if ((EUID == 0)); then
		chown -R nobody "$outside"
		as_user=(setpriv --reuid nobody --regid nogroup --clear-groups --reset-env)
	fi
	install_in_tree "$outside/weft" "$outside/prefix" "${as_user[@]}"
	check_installation "$outside/prefix"
}

clone_installs() {
	git ls-files --error-unmatch configure.ac || exit 77
	make_outside_folder
	git clone --depth 1 "file://$PWD" "$outside/weft"
	"$outside/weft/autogen.sh"
	install_in_tree "$outside/weft" "$outside/prefix"
	run_ring "$outside/prefix/bin/weft_run"
}

names_missing_package() {
	unpack_archive "$scratch"
	expect_failure 1 'install libfabric-dev' \
		env -C "$scratch/weft" PKG_CONFIG_LIBDIR="$scratch" PKG_CONFIG_PATH= ./configure
	expect_failure 1 'install pkgconf' env -C "$scratch/weft" PKG_CONFIG=false ./configure
}

need_archive
check "the archive has every tracked file" archive_is_whole
check "configure names a missing package" names_missing_package
check "make distcheck" passes_distcheck
check "the archive, with a prefix and without root" archive_installs_without_root
check "a git clone" clone_installs
