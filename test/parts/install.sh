# shellcheck shell=bash disable=SC2154
# The release archive builds and installs, in tree and out of tree.
# packages: git
# seconds: 100
# default: no

archive=$build_root/werror/weft.tar.gz

make_archive() {
	make -C "$build" dist-gzip distdir=weft
}

archive_is_whole() {
	git ls-files --error-unmatch configure.ac || exit 77
	tar -tf "$archive" | cut -d / -f 2- | sort >"$scratch/archived"
	echo "Tracked, but not in the archive:"
	git ls-files ':!.gitignore' | sort | comm -23 - "$scratch/archived" | tee "$scratch/missing"
	[[ ! -s $scratch/missing ]]
}

# check_installation PREFIX
check_installation() {
	local plugin=$1/lib/libfabric/libweft-fi.so
	diff <(find "$1" ! -type d -printf '%P\n' | sort) <({
		printf '%s\n' bin/weft_bench bin/weft_run lib/libfabric/libweft-fi.so
		find man -name '*.[1-9]' | sed -E 's|man/(.*\.(.))|share/man/man\2/\1|'
		find . -path './include/*.h' -printf '%P\n'
	} | sort)
	diff <(nm --dynamic --defined-only --just-symbols "$plugin") <(echo fi_prov_ini)

	"$1/bin/weft_run" fi_info | grep -x 'provider: weft'
	[[ $("$1/bin/weft_run" printenv FI_PROVIDER_PATH) -ef $1/lib/libfabric ]]
}

# Both builds leave the optimiser out: it is most of their time, and no part of what they test.
installs_in_tree() {
	tar -C "$scratch" -xf "$archive"
	cd "$scratch/weft" || return
	rm -r aclocal.m4 build-aux config.h.in configure Makefile.in
	./autogen.sh
	./configure --prefix="$scratch/prefix" CFLAGS=-O0
	make -j "$jobs"
	make install
	make distclean
	check_installation "$scratch/prefix"
}

installs_out_of_tree() {
	local staged=$scratch/stage/opt/weft
	tar -C "$scratch" -xf "$archive"
	mkdir "$scratch/objects"
	env -C "$scratch/objects" ../weft/configure --prefix=/opt/weft CFLAGS=-O0
	make -C "$scratch/objects" -j "$jobs" install DESTDIR="$scratch/stage"
	check_installation "$staged"

	make -C "$scratch/objects" uninstall DESTDIR="$scratch/stage"
	diff <(find "$scratch/stage" ! -type d) /dev/null
}

need_build werror
need "make dist" make_archive
check "the archive has every tracked file" archive_is_whole
check "in tree, with a prefix" installs_in_tree
check "out of tree, with DESTDIR" installs_out_of_tree
