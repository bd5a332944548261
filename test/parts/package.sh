# shellcheck shell=bash disable=SC2154
# The Debian package builds, and works with no path set.
# packages: build-essential debhelper fakeroot openmpi-bin libopenmpi-dev
# seconds: 40

. util/lib/release.sh

package_dir=$build_root/package
# Shows the package's files in /usr to a command, and to nothing else on the machine.
# shellcheck disable=SC2016 # The inner shell expands these.
installed=(test/isolate sh -ec 'mount -t overlay -o "lowerdir=$0/usr:/usr" none /usr; exec "$@"'
	"$package_dir/root")

build_package() {
	rm -rf "$package_dir"
	mkdir -p "$package_dir"
	unpack_archive "$package_dir"
	cd "$package_dir/weft" || return
	DEB_BUILD_OPTIONS="nocheck noopt" nice dpkg-buildpackage --build=binary --no-sign
	[[ $(dpkg-parsechangelog -S Version) == $(./configure --version | awk '{ print $NF; exit }') ]]
	dpkg-deb --field ../weft_*.deb Depends | grep libfabric1
	dpkg-deb --extract ../weft_*.deb ../root
}

found_without_path() {
	"${installed[@]}" fi_info -p weft | grep -x 'provider: weft'
}

# Debian's configuration of Open MPI excludes libfabric, so installing Weft changes no job.
unused_unless_chosen() {
	expect_failure 1 '0 processes reported' run_ring "${installed[@]}"
	grep 'payload bytes checked' "$scratch/output"
}

need_archive
need dpkg-buildpackage build_package
need_namespaces
check "fi_info finds it" found_without_path
check "pkg-config finds its header" extension_header_compiles "${installed[@]}"
check "weft_run runs an MPI job" run_ring "${installed[@]}" weft_run
check "Open MPI ignores it without weft_run" unused_unless_chosen
