# shellcheck shell=bash disable=SC2154
# The plugin and the tools cross-compile and link for aarch64 without a warning.
# packages: gcc-aarch64-linux-gnu libc6-dev-arm64-cross
# seconds: 30

. util/lib/apt.sh

libraries=(libfabric1 libfabric-dev libsodium23 libsodium-dev libibverbs1 libibverbs-dev)

# The headers are the same for every architecture, so only the libraries are needed.
unpack_libraries() (
	local package
	mkdir "$scratch/apt"
	cd "$scratch/apt" || return
	private_apt deb arm64 download "${libraries[@]}"
	for package in *.deb; do
		dpkg-deb --extract "$package" "$scratch/root"
	done
)

cross_compiles() {
	local top=$PWD
	unpack_libraries
	cd "$scratch" || return
	"$top/configure" --host=aarch64-linux-gnu --enable-werror CFLAGS=-O0 \
		LDFLAGS="-L$scratch/root/usr/lib/aarch64-linux-gnu -Wl,--allow-shlib-undefined,-z,defs"
	nice make -j "$jobs"
	readelf --file-header prov/.libs/libweft-fi.so | grep 'Machine: *AArch64'
}

check "configure --host=aarch64-linux-gnu" cross_compiles
